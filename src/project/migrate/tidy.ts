import { UserError } from '../../base/errors.ts';
import { dig, isRecord, type JsonObject } from '../../base/json.ts';
import { findMistakes } from '../../definition/checks/operator.ts';

/** Fields in which an empty value has a meaning, such as `emptyDir: {}`, an empty override or the core API group. */
const VERBATIM =
  /^(?:specSchema|overrideValues|selector|volumes|env|affinity|sidecars|initContainers|add|properties|labels|annotations|podAnnotations|nodeSelector|nativeApis|dependencies|tolerations|topologySpreadConstraints)$/;

/** The definition without the fields that say nothing. */
export function withoutEmpty(value: unknown): unknown {
  const isEmpty = (item: unknown) =>
    item == null || item === '' || (typeof item === 'object' && Object.keys(item).length === 0);
  if (Array.isArray(value)) return value.map(withoutEmpty).filter((item) => !isEmpty(item));
  if (!isRecord(value)) return value;
  const entries = Object.entries(value).map(
    ([key, item]) => [key, VERBATIM.test(key) ? item : withoutEmpty(item)] as const,
  );
  return Object.fromEntries(entries.filter(([, item]) => !isEmpty(item)));
}

/** Drops, with a note, each part of the listing that `operator.ts` would refuse. Any other mistake stops the conversion. */
export function dropInvalidListing(definition: JsonObject, note: (message: string) => void): void {
  for (let [mistake] = findMistakes(definition); mistake; [mistake] = findMistakes(definition)) {
    const { field, path, problem } = mistake;
    if (path[0] !== 'listing' && field !== 'minKubeVersion') {
      throw new UserError({
        code: 'migrate/cannot-convert',
        message: `The old project gives an operator.ts in which ${field} ${problem}`,
        fix: 'Correct that setting in the old project, and convert it again.',
      });
    }
    // What is missing cannot be dropped, so the entry that lacks it goes.
    const target = dig(definition, ...path) === undefined ? path.slice(0, -1) : path;
    const [owner, key = ''] = [dig(definition, ...target.slice(0, -1)), target.at(-1)];
    if (Array.isArray(owner)) owner.splice(Number(key), 1);
    else Reflect.deleteProperty(owner as object, key);
    note(`${field} ${problem} It is left out.`);
  }
}
