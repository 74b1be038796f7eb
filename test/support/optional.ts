import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { packageRoot } from '../../src/base/package.ts';
import { onPath as allOnPath } from '../../src/base/programs/path.ts';

/** For `describe.skipIf`: true, with a notice, when something that these tests need is absent. */
export function lacks(what: string, found: unknown) {
  if (!found) process.stderr.write(`notice: skipping tests that need ${what}\n`);
  return !found;
}

/** A path in the outside test data beside the checkout, if it is there. */
export function sharedPath(path: string) {
  const full = join(packageRoot(), '../shared', path);
  return existsSync(full) ? full : undefined;
}

export function onPath(program: string) {
  return allOnPath(program)[0];
}
