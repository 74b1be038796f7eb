import { join } from 'node:path';
import { exec } from '../../src/base/exec.ts';
import { scratch } from './cli.ts';
import { webChart } from './web-project.ts';

/** The project `shop` of kind WebShop with its bundle 0.3.0, as the real operator-sdk makes them with no cluster. */
export async function sdkProject(image: string) {
  const [cwd, chart] = [scratch(), join(scratch(webChart()), 'chart')];
  const run = async (line: string, ...more: string[]) => {
    const [program, ...args] = line.split(' ');
    const env = { ...process.env, KUBECONFIG: '/dev/null' };
    const { code, stdout, stderr } = await exec(program, [...args, ...more], { cwd, env });
    if (code !== 0) throw new Error(`${line}: ${stderr}`);
    return stdout;
  };
  await run('operator-sdk init --plugins helm --domain example.com --project-name shop --helm-chart', chart);
  await run('operator-sdk generate kustomize manifests --quiet --interactive=false');
  const objects = (await run('kubectl kustomize config/manifests')).replace('controller:latest', image);
  await run('operator-sdk generate bundle --quiet --version 0.3.0 --input-dir', scratch({ 'all.yaml': objects }));
  return cwd;
}
