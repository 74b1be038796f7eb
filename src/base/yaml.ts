import { CORE_SCHEMA, dump, FAILSAFE_SCHEMA, loadAll, Type, YAMLException } from 'js-yaml';
import { UserError } from './errors.ts';
import { readText } from './files.ts';

const TRUE = /^(?:y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON)$/;
const FALSE = /^(?:n|N|no|No|NO|false|False|FALSE|off|Off|OFF)$/;
const INTEGER = /^([-+]?)(?:0[xX]([\da-fA-F]+)|0[oO]?([0-7]+)|0[bB]([01]+)|(0|[1-9]\d*))$/;
const FLOAT = /^[-+]?(?:\.\d+|\d+(?:\.\d*)?)(?:[eE][-+]?\d+)?$/;

function goNumber(text: string): number | undefined {
  if (!/^[-+.\d]/.test(text)) return undefined;
  const plain = text.replaceAll('_', '');
  const [, sign, hex, octal, binary, decimal] = INTEGER.exec(plain) ?? [];
  const digits = hex ?? octal ?? binary ?? decimal;
  if (digits) return (sign === '-' ? -1 : 1) * parseInt(digits, hex ? 16 : octal ? 8 : binary ? 2 : 10) || 0;
  return FLOAT.test(plain) && Number.isFinite(Number(plain)) ? Number(plain) : undefined;
}

const scalar = (tag: string, resolve: (text: string) => boolean, construct?: (text: string) => unknown) =>
  new Type(`tag:yaml.org,2002:${tag}`, {
    kind: 'scalar',
    resolve: (text: string | null) => resolve(text ?? ''),
    construct,
  });

const goScalars = [
  scalar(
    'null',
    (text) => /^(?:|~|null|Null|NULL)$/.test(text),
    () => null,
  ),
  scalar(
    'bool',
    (text) => TRUE.test(text) || FALSE.test(text),
    (text) => TRUE.test(text),
  ),
  scalar('int', (text) => goNumber(text) !== undefined, goNumber),
  scalar('float', (text) => goNumber(text) !== undefined, goNumber),
  scalar('merge', (text) => text === '<<'),
];
const READ_SCHEMA = FAILSAFE_SCHEMA.extend({ implicit: goScalars });

// The writer quotes any string that some implicit type would claim.
const WRITE_SCHEMA = CORE_SCHEMA.extend({
  implicit: [scalar('ambiguous', (text) => goNumber(text) !== undefined || /^(?:\d{4}-\d\d?-\d\d?|<<$|=$)/.test(text))],
});

/** Every non-empty document in the text, read as Kubernetes reads YAML. `source` names the text in errors. */
export function parseYamlDocuments(text: string, source: string): unknown[] {
  try {
    return loadAll(text, null, { schema: READ_SCHEMA, json: true }).filter((document) => document != null);
  } catch (cause) {
    if (!(cause instanceof YAMLException)) throw cause;
    const where = cause.mark ? `${source}:${cause.mark.line + 1}` : source;
    throw new UserError({
      code: 'yaml/invalid',
      message: `${where}: ${cause.reason}.`,
      fix: 'Correct the YAML there.',
      cause,
    });
  }
}

/** The first document, or undefined if there is none. */
export function parseYaml(text: string, source: string): unknown {
  return parseYamlDocuments(text, source)[0];
}

export function readYaml(path: string): unknown {
  return parseYaml(readText(path), path);
}

export function toYaml(value: unknown): string {
  return dump(value, { schema: WRITE_SCHEMA, lineWidth: -1, noRefs: true, skipInvalid: true });
}

export function toYamlStream(documents: readonly unknown[]): string {
  return documents.map(toYaml).join('---\n');
}
