import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { packageRoot } from '../../src/base/package.ts';
import { serveRepository } from './charts.ts';
import { writeFiles } from './cli.ts';
import { textsIn } from './release.ts';

const STORED = join(packageRoot(), 'test/fixtures/stored');

/** The versions of Opwright whose output is kept. Those files stand for what users have, so never edit them. */
export const STORED_VERSIONS = readdirSync(STORED).sort();

export const storedPath = (version: string, path: string) => join(STORED, version, path);

/** Copies a stored project, and serves these versions of its chart from the repository that its lock names. */
export async function copyStoredProject(version: string, folder: string, chartVersions = ['1.0.0']) {
  cpSync(storedPath(version, 'project'), folder, { recursive: true });
  const repository = await serveRepository();
  onTestFinished(() => repository.stop());
  const chart = textsIn(join(folder, 'chart'));
  for (const each of chartVersions) {
    await repository.publish('web', each, { ...chart, 'Chart.yaml': chart['Chart.yaml'].replace('1.0.0', each) });
  }
  const lock = readFileSync(join(folder, 'opwright.lock'), 'utf8');
  writeFiles(folder, { 'opwright.lock': lock.replace(/http:\/\/127\.0\.0\.1:\d+/, repository.url) });
}
