import type { Result } from '../validate/findings.ts';

/** Prints findings for people. A result without any prints nothing. */
export function printFindings(result: Result, stream: NodeJS.WriteStream = process.stderr): void {
  for (const { severity, rule, message, file, line, fix } of result.findings) {
    stream.write(`${file}:${line}: ${severity} ${rule}: ${message}\n  fix: ${fix}\n`);
  }
}
