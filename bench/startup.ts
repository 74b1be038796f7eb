// How long the command takes to start: npx tsx bench/startup.ts [RUNS]
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { packageRoot } from '../src/base/package.ts';
import { cpuSeconds } from './support/processes.ts';

const runs = Number(process.argv[2] ?? 30);
const cli = join(packageRoot(), 'dist/cli.js');

// With this variable set, Node parses those certificates before it runs any script.
const env = { ...process.env, NODE_EXTRA_CA_CERTS: undefined };

function row(title: string, args: string[]): void {
  const cpu = cpuSeconds(process.pid);
  const times = Array.from({ length: runs }, () => {
    const began = performance.now();
    execFileSync(process.execPath, args, { stdio: 'ignore', env });
    return performance.now() - began;
  }).sort((a, b) => a - b);
  const meanCpu = ((cpuSeconds(process.pid) - cpu) * 1000) / runs;
  console.log(`| ${title} | ${times[runs >> 1]?.toFixed(0)} ms | ${meanCpu.toFixed(0)} ms |`);
}

console.log('| Command | Elapsed, median | CPU, mean |\n| --- | --- | --- |');
row('Node with an empty module', ['--input-type=module', '--eval', '']);
for (const line of ['--help', 'validate --help', 'bundle --help'])
  row(`\`opwright ${line}\``, [cli, ...line.split(' ')]);
