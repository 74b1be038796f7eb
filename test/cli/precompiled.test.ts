import { cpSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { exec } from '../../src/base/exec.ts';
import { packageRoot } from '../../src/base/package.ts';
import { CLI, scratch } from '../support/cli.ts';

test("the build's bytecode fits the Node that made it", async () => {
  const spy = `
    const vm = require('node:vm');
    vm.Script = class extends vm.Script {
      constructor(...args) { super(...args); console.error('rejected:', this.cachedDataRejected); }
    };`;
  const preload = join(scratch({ 'spy.cjs': spy }), 'spy.cjs');
  const { stderr } = await exec(process.execPath, ['--require', preload, CLI, '--version']);
  expect(stderr).toBe('rejected: false\n');
});

test.each([
  ['is missing', (path) => rmSync(path)],
  ['does not fit', (path) => writeFileSync(path, 'from another V8'.repeat(100))],
])('validate runs when the bytecode %s, and its errors keep their fix', async (_title, spoil) => {
  const copy = scratch({ 'empty/README': '' });
  for (const name of ['package.json', 'dist']) cpSync(join(packageRoot(), name), join(copy, name), { recursive: true });
  const bytecode = readdirSync(join(copy, 'dist')).find((name) => name.endsWith('.bin'));
  spoil(join(copy, 'dist', bytecode));
  const { code, stderr } = await exec(process.execPath, ['dist/cli.js', 'validate', 'empty'], { cwd: copy });
  expect(stderr).toMatch(/^error: .*empty.*\nfix: /);
  expect(code).not.toBe(0);
});
