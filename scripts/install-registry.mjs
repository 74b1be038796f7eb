// Obtains the registry that the tests push to, and crane, which checks what they pushed. Tests skip without them.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';

const folder = resolve('node_modules/.cache/test-tools');
const searched = [...(process.env.PATH ?? '').split(delimiter), join(folder, 'usr/bin'), join(folder, 'conda/bin')];
const has = (program) => searched.some((path) => existsSync(join(path, program)));
const run = (program, ...args) => spawnSync(program, args, { cwd: folder, timeout: 180_000 }).status === 0;

mkdirSync(folder, { recursive: true });
if (!has('docker-registry') && has('apt-get')) {
  // Unpacked here and not installed, which would need root and start a registry for the whole machine.
  const download = () => run('apt-get', 'download', 'docker-registry');
  if (download() || (run('apt-get', 'update') && download())) {
    for (const name of readdirSync(folder)) if (name.endsWith('.deb')) run('dpkg-deb', '--extract', name, '.');
  }
}
if (!has('crane') && has('micromamba'))
  run('micromamba', 'create', '-qy', '-p', join(folder, 'conda'), '-c', 'conda-forge', 'crane');

for (const program of ['docker-registry', 'crane']) {
  if (!has(program)) console.error(`notice: could not obtain ${program}; the tests that need it will be skipped`);
}
