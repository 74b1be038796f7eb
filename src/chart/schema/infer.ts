import { isRecord } from '../../base/json.ts';
import type { CrdSchema } from '../../bundle/crd.ts';
import { isEmpty, type Use, type ValueUsage } from '../usage.ts';
import { conventionFor, fieldType } from './fields.ts';
import { ANYTHING, INT_OR_STRING, ofType, SCALAR, typeOf, withProperties } from './shapes.ts';

/** A value, and what reaches it from the maps that it is in. */
export interface Place {
  path: readonly string[];
  /** Its own usage, and that of each `*` that stands for it. */
  usages: readonly ValueUsage[];
  /** The fields that it ends up in because a map around it is written whole. */
  fields: readonly string[];
  inherited: ReadonlySet<Use>;
}

export const MAX_DEPTH = 12;

export function placeOf(usage: ValueUsage): Place {
  return { path: [], usages: [usage], fields: [], inherited: new Set() };
}

export function within({ path, usages, fields, inherited }: Place, key: string): Place {
  const own = usages.flatMap(({ destinations }) => [...destinations.values()].map(({ field }) => field));
  const handedOn = usages.flatMap(({ uses }) => [...uses].filter((use) => use === 'dumped' || use === 'templated'));
  return {
    path: [...path, key],
    usages: usages.flatMap(({ children }) => [key, '*'].flatMap((name) => children.get(name) ?? [])),
    fields: [...fields, ...own].map((field) => `${field}.${key}`),
    inherited: new Set([...inherited, ...handedOn]),
  };
}

/** A schema for a default. A type is given only where the default and what the templates do with it agree on one. */
export function inferSchema(data: unknown, place: Place): CrdSchema {
  const shape = shapeOf(data, place);
  if (!isRecord(data) || place.path.length >= MAX_DEPTH) return shape;
  return withProperties(
    shape,
    Object.entries(data).map(([key, inner]) => [key, inferSchema(inner, within(place, key))]),
  );
}

function shapeOf(data: unknown, place: Place): CrdSchema {
  const { path, usages, inherited } = place;
  const uses = new Set(usages.flatMap((usage) => [...usage.uses]));
  if (uses.has('inspected')) return ANYTHING;
  const own = typeOf(data);
  const destinations = usages.flatMap((usage) => [...usage.destinations.values()]);
  // What is written in quotes is a string to Kubernetes, whatever it was before.
  const unquoted = [...place.fields, ...destinations.filter(({ quoted }) => !quoted).map(({ field }) => field)];
  const demanded = new Set(unquoted.flatMap((field) => fieldType(field) ?? []));
  const proven = (type: string) => demanded.size === 1 && demanded.has(type);
  const hasParts = usages.some(({ children }) => [...children.keys()].some((key) => key !== '*'));

  if (own === 'object' || own === 'array') {
    // Charts often give `{}` for a list, `[]` for a map, and either for a template.
    if (uses.has('string') || (demanded.size > 0 && !demanded.has(own))) return ANYTHING;
    const isRead = own === 'object' ? hasParts : uses.has('ranged') && !isEmpty(data);
    const isOnlyDumped = uses.has('dumped') || inherited.has('dumped');
    return proven(own) || isRead || (!isEmpty(data) && !isOnlyDumped) ? ofType(own) : ANYTHING;
  }

  const mayBeMore = hasParts || (['dumped', 'ranged', 'passed'] as const).some((use) => uses.has(use));
  if (own === undefined) {
    const [type] = demanded;
    if (type && proven(type) && type !== 'string' && !uses.has('templated')) return ofType(type);
    return ANYTHING;
  }
  const conventional = demanded.size === 0 && !inherited.has('dumped') ? conventionFor(path).type : undefined;
  const isTemplated = uses.has('templated') || (inherited.has('templated') && usages.length === 0 && !proven(own));
  if (own === 'string') {
    if (hasParts || uses.has('ranged') || (uses.has('dumped') && !proven('string'))) return ANYTHING;
    if (uses.has('string') && (!isEmpty(data) || !uses.has('passed'))) return ofType('string');
    if (proven('string') || conventional === 'string') return ofType('string');
  } else if (!isTemplated && !uses.has('string') && usages.every(({ literals }) => literals.size === 0)) {
    if (!hasParts && !uses.has('ranged') && (proven(own) || (conventional === own && !uses.has('dumped'))))
      return ofType(own);
    const isSwitch = own === 'boolean' && !mayBeMore && !uses.has('printed') && !inherited.has('dumped');
    if (isSwitch) return ofType('boolean');
    if (
      own === 'integer' &&
      !inherited.has('dumped') &&
      /(?:^p|[a-z]P)ort$|Count$|Replicas$/.test(path.at(-1) ?? '') &&
      !/target|service|container|health|probe/i.test(path.at(-1) ?? '') &&
      destinations.every(({ field }) => !/[pP]ort$/.test(field))
    ) {
      return { nullable: true, [INT_OR_STRING]: true, pattern: '^-?[0-9]*$' };
    }
  }
  const isQuantity = /^(?:limits|requests)$/.test(path.at(-2) ?? '');
  const isText = uses.has('printed') && !mayBeMore && !inherited.has('dumped');
  return isQuantity || (isText && !(isEmpty(data) && destinations.some(({ quoted }) => !quoted) && demanded.size === 0))
    ? SCALAR
    : ANYTHING;
}
