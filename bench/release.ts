// What `release --push` of the JITServer example costs on a local registry, as its history grows.
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { packageRoot } from '../src/base/package.ts';
import { opwright } from '../test/support/cli.ts';
import { pushStandIn, STAND_INS } from '../test/support/images.ts';
import { startRegistry } from '../test/support/registry.ts';
import { cpuSeconds } from './support/processes.ts';

const RELEASES = Number(process.argv[2] ?? 10);
const TARGET_SECONDS = 5;

const registry = await startRegistry({ auth: 'basic' });
const cwd = mkdtempSync(join(tmpdir(), 'opwright-bench-'));

function replaceIn(path: string, pattern: RegExp, text: string): void {
  writeFileSync(join(cwd, path), readFileSync(join(cwd, path), 'utf8').replace(pattern, text));
}

async function measure(args: string[]) {
  const [started, cpuBefore] = [performance.now(), cpuSeconds(process.pid)];
  const { code, stderr } = await opwright(args, { cwd, env: registry.env });
  if (code !== 0) throw new Error(stderr);
  return { seconds: (performance.now() - started) / 1000, cpu: cpuSeconds(process.pid) - cpuBefore };
}

try {
  cpSync(join(packageRoot(), 'examples/jitserver'), cwd, { recursive: true });
  const product = await pushStandIn(registry, 'product:1', ['bin/jitserver']);
  replaceIn('chart/values.yaml', /repository: .*\n {2}tag: .*/, `repository: ${product.slice(0, -2)}\n  tag: '1'`);
  const base = await pushStandIn(registry, 'node:1', STAND_INS.node);
  const opm = await pushStandIn(registry, 'opm:1', STAND_INS.opm);
  const push = ['release', '--push', '--repository', `${registry.host}/jitserver`, '--base', base, '--opm-image', opm];

  const runs = [];
  for (let minor = 0; minor < RELEASES; minor++) {
    replaceIn('package.json', /"version": ".*"/, `"version": "1.${minor}.0"`);
    replaceIn('chart/Chart.yaml', /^version: .*/m, `version: 1.${minor}.0`);
    runs.push(await measure(push));
  }
  const repeats = runs.slice(1).sort((a, b) => a.seconds - b.seconds);
  const median = repeats[Math.floor(repeats.length / 2)];
  const rows = [
    ['First release, empty cache and registry', runs[0]],
    [`New chart version, median of ${repeats.length}`, median],
    [`New chart version, release number ${RELEASES}`, runs.at(-1)],
    ['The same version again', await measure(push)],
    ['`--catalog-only`', await measure([...push, '--catalog-only'])],
  ] as const;
  console.log('| `release --push` | Time | CPU |\n|---|---|---|');
  for (const [name, run] of rows) console.log(`| ${name} | ${run?.seconds.toFixed(1)} s | ${run?.cpu.toFixed(1)} s |`);
  const verdict = (median?.seconds ?? Infinity) < TARGET_SECONDS ? 'met' : 'missed';
  console.log(`\nThe target, a new version in under ${TARGET_SECONDS} s, is ${verdict}.`);
} finally {
  await registry.stop();
  rmSync(cwd, { recursive: true, force: true });
}
