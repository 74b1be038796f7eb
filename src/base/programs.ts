import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { UserError } from './errors.ts';
import type { Progress } from './progress.ts';

export type ProgramName = 'helm' | 'etcd' | 'kube-apiserver' | 'kube-controller-manager' | 'kubectl';

/** The path of an outside program. */
export async function findProgram(name: ProgramName, _progress?: Progress, _signal?: AbortSignal): Promise<string> {
  const variable = `OPWRIGHT_${name.toUpperCase().replaceAll('-', '_')}`;
  const onPath = (process.env.PATH ?? '').split(delimiter).map((folder) => join(folder, name));
  const found = process.env[variable] ?? onPath.find((path) => existsSync(path));
  if (found) return found;
  throw new UserError({
    code: 'program/missing',
    message: `${name} was not found.`,
    fix: `Install it, or set ${variable}.`,
  });
}
