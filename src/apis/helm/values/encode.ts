import type { JsonObject } from '../../../base/json.ts';
import { childrenOf } from '../../../runtime/objects/managed-fields.ts';
import { isSensitiveKey } from '../../../runtime/redact.ts';

/** JSON that Helm's YAML reader takes unchanged: it would refuse or fold some characters that JSON leaves bare. */
export function encodeValues(values: JsonObject): string {
  return JSON.stringify(values).replace(
    /[\u007F-\u009F\u2028\u2029\uFEFF\uFFFE\uFFFF]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/**
 * Helm reads every number in a values file as a float, which templates print as `1e+06` from a million on. Only `--set`
 * gives an integer, as helm-operator does. Arguments are public, so a number under a key such as `token` stays a float.
 */
export function integerArguments(value: unknown, path = ''): string[] {
  if (typeof value === 'number')
    return Number.isSafeInteger(value) && Math.abs(value) >= 1e6 ? [`--set=${path}=${value}`] : [];
  return childrenOf(value).flatMap(([key, child]) => {
    if (typeof key === 'number') return integerArguments(child, `${path}[${key}]`);
    return isSensitiveKey(key) || !/^[\w./-]+$/.test(key)
      ? []
      : integerArguments(child, `${path}${path && '.'}${key.replaceAll('.', '\\.')}`);
  });
}
