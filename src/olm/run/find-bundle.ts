import { existsSync, readdirSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { UserError } from '../../base/errors.ts';
import type { Bundle } from '../../bundle/bundle.ts';
import { readBundle } from '../../bundle/read.ts';

const OLD_HOME = 'deploy/olm-catalog';

/** Where a folder that is no Opwright project keeps its bundle. */
export function conventionalFolder(root = '.'): string | undefined {
  if (existsSync(join(root, 'bundle'))) return join(root, 'bundle');
  const home = join(root, OLD_HOME);
  const names = existsSync(home)
    ? readdirSync(home, { withFileTypes: true }).filter((entry) => entry.isDirectory())
    : [];
  const own = names.length > 1 ? names.filter(({ name }) => name === basename(resolve(root))) : names;
  if (names.length > 1 && !own[0]) {
    throw new UserError({
      code: 'olm/which-bundle',
      message: `${home} holds several operators: ${names.map(({ name }) => name).join(', ')}.`,
      fix: 'Name one with --bundle-dir.',
    });
  }
  return own[0] && join(home, own[0].name);
}

export function readAnyBundle(folder: string): Bundle {
  return readBundle(folder);
}
