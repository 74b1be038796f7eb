import { codeOf, messageOf, UserError } from '../base/errors.ts';
import { colorsFor } from './colors.ts';

/** Prints one clear error and returns the exit code. */
export function printFailure(error: unknown): number {
  const { red, bold } = colorsFor(process.stderr);
  const lines = [`${red(bold('error:'))} ${messageOf(error)}`];
  if (error instanceof UserError) lines.push(`${bold('fix:')} ${error.fix}`);
  else if (!codeOf(error) && !process.env.OPWRIGHT_DEBUG)
    lines.push('Set OPWRIGHT_DEBUG=1 to see where this happened.');
  if (process.env.OPWRIGHT_DEBUG) console.error(error);
  console.error(lines.join('\n'));
  return error instanceof UserError && error.code.startsWith('usage/') ? 2 : 1;
}
