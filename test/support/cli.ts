import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { exec, type ExecOptions } from '../../src/base/exec.ts';
import { packageRoot } from '../../src/base/package.ts';

export const CLI = join(packageRoot(), 'dist/cli.js');

/** Runs the built command. */
export function opwright(args: string[], options: ExecOptions = {}) {
  return exec(process.execPath, [CLI, ...args], { ...options, env: { ...process.env, ...options.env } });
}

export function writeFiles(folder: string, files: Record<string, string | Uint8Array>) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
}

/** A folder with these files that goes away when the running test ends. */
export function scratch(files: Record<string, string | Uint8Array> = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'opwright-test-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  writeFiles(folder, files);
  return folder;
}
