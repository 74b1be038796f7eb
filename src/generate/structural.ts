import { RE2JS } from 're2js';
import { canonicalJson, dig, isRecord, type JsonObject, records } from '../base/json.ts';

/** Told of each rule that a CRD cannot hold, with the path of its field. */
export type OnLoss = (path: string, rule: string) => void;

const FREE = 'x-kubernetes-preserve-unknown-fields';
const ANNOTATIONS = /^(?:title|description|default|nullable|widget|x-descriptors|x-kubernetes-.*)$/;
const CONSTRAINTS = /^(?:type|enum|multipleOf|exclusiveM(?:in|ax)imum|m(?:in|ax)(?:imum|Length|Items|Properties))$/;
/** The formats that mean the same to Kubernetes. Its `duration`, for one, is Go's and not ISO's. */
const FORMATS = /^(?:date|date-time|email|hostname|ipv4|ipv6|cidr|uuid|byte|password|int32|int64|float|double)$/;

/**
 * An OpenAPI 3.0 schema in the structural form that a CRD demands: no references, no unions, one type to a node.
 * It accepts all that the original does. `widget` and `x-descriptors` stay, for the console.
 */
export function toStructural(root: JsonObject, rootPath: string, onLoss: OnLoss): JsonObject {
  const convert = (node: unknown, path: string, within: readonly string[]): JsonObject => {
    if (!isRecord(node)) return { [FREE]: true };
    const { $ref, allOf, anyOf, oneOf, ...own } = node;
    if (typeof $ref === 'string') {
      if (within.includes($ref)) return { [FREE]: true }; // A CRD cannot refer to itself.
      const steps = $ref.split('/').slice(1);
      const target = dig(root, ...steps.map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~')));
      return convert({ ...(target as JsonObject), ...own }, path, [...within, $ref]);
    }
    const parts = records(allOf).map((part) => convert(part, path, within));
    const forms = records(anyOf ?? oneOf).map((form) => convert(form, path, within));
    if (forms.length > 0) parts.push(union(forms));
    const converted = plain(own, path, (child, step) => convert(child, path + step, within), onLoss);
    const merged = [...parts, converted].reduce(intersection);
    return merged.type || merged['x-kubernetes-int-or-string'] ? merged : { ...annotationsOf(merged), [FREE]: true };
  };
  return convert(root, rootPath, ['#']);
}

/** A node without references and combinations. */
function plain(
  node: JsonObject,
  path: string,
  convert: (child: unknown, step: string) => JsonObject,
  onLoss: OnLoss,
): JsonObject {
  const { properties, additionalProperties: others, required, items, pattern, format } = node;
  const result = pick(node, (key) => ANNOTATIONS.test(key) || CONSTRAINTS.test(key));
  for (const bound of ['minimum', 'maximum']) {
    if (Math.abs(Number(result[bound])) >= Number.MAX_SAFE_INTEGER) delete result[bound];
  }
  if (typeof format === 'string' && FORMATS.test(format)) result.format = format;
  // The pattern that comes with a format changes with the schema library, and OLM v1 refuses a changed pattern.
  if (typeof pattern === 'string' && (!result.format || result.format === 'password')) {
    if (isRe2(pattern)) result.pattern = pattern;
    else onLoss(path, 'its pattern, which is not RE2');
  }
  if (node.type === 'array') result.items = convert(items, '[]');
  if (node.type !== 'object') return result;

  const fields = Object.entries(isRecord(properties) ? properties : {});
  if (fields.length > 0) {
    result.properties = Object.fromEntries(fields.map(([name, field]) => [name, convert(field, `.${name}`)]));
    if (Array.isArray(required) && required.length > 0) result.required = required;
  }
  if (others === true || isRecord(others)) {
    const values = convert(others, '.*');
    // A CRD has either named fields or a map.
    if (fields.length > 0 || (values[FREE] && !values.type)) result[FREE] = true;
    else result.additionalProperties = values;
  }
  return result;
}

/** What accepts each of the forms. */
function union(all: readonly JsonObject[]): JsonObject {
  const nullable = all.some((form) => form.nullable) ? { nullable: true } : {};
  const forms = all.filter((form) => canonicalJson(form.enum) !== '[null]');
  const [first = {}] = forms;
  const agreed = pick(first, (key) => forms.every((form) => canonicalJson(form[key]) === canonicalJson(first[key])));
  const shared = { ...annotationsOf(agreed), ...nullable };
  const types = [...new Set(forms.map(({ type }) => String(type)))].sort().join();
  if (types === 'integer,string') return { ...shared, 'x-kubernetes-int-or-string': true };
  if (types === 'integer,number') return { ...shared, type: 'number' };
  if (!agreed.type) return agreed['x-kubernetes-int-or-string'] ? shared : { ...shared, [FREE]: true };

  const result: JsonObject = { ...agreed, ...nullable };
  const each = (key: string) => forms.map((form) => form[key]);
  if (each('enum').every(Array.isArray)) result.enum = [...new Set(each('enum').flat())];
  if (agreed.type === 'array') result.items = union(records(each('items')));
  if (agreed.type !== 'object') return result;

  const maps = records(each('additionalProperties'));
  const names = [...new Set(records(each('properties')).flatMap(Object.keys))];
  if (forms.some((form) => form[FREE]) || (maps.length > 0 && names.length > 0)) result[FREE] = true;
  else if (maps.length > 0) result.additionalProperties = union(maps);
  const fields = names.map((name) => {
    const variants = records(forms.map((form) => dig(form, 'properties', name)));
    // One form's default would be added to the others too.
    const { default: _default, ...undefaulted } = union(variants);
    return [name, variants.length === forms.length ? union(variants) : undefaulted];
  });
  const required = names.filter((name) => each('required').every((list) => Array.isArray(list) && list.includes(name)));
  if (names.length > 0) result.properties = Object.fromEntries(fields);
  return required.length > 0 ? { ...result, required } : result;
}

/** Where both have a rule, the later one stays, which accepts no less than both together. */
function intersection(a: JsonObject, b: JsonObject): JsonObject {
  const merged = { ...a, ...b };
  if (isRecord(a.properties) && isRecord(b.properties)) merged.properties = { ...a.properties, ...b.properties };
  if (Array.isArray(a.required) && Array.isArray(b.required)) {
    merged.required = [...new Set([...a.required, ...b.required])];
  }
  if (!merged.properties || !merged.additionalProperties) return merged;
  return { ...pick(merged, (key) => key !== 'additionalProperties'), [FREE]: true };
}

/** A copy of a structural schema without these keywords at any depth. */
export function withoutKeywords(schema: JsonObject, keywords: readonly string[]): JsonObject {
  const result = pick(schema, (key) => !keywords.includes(key));
  for (const key of ['items', 'additionalProperties']) {
    if (isRecord(schema[key])) result[key] = withoutKeywords(schema[key], keywords);
  }
  if (!isRecord(schema.properties)) return result;
  const fields = Object.entries(schema.properties as Record<string, JsonObject>);
  return {
    ...result,
    properties: Object.fromEntries(fields.map(([name, field]) => [name, withoutKeywords(field, keywords)])),
  };
}

function annotationsOf(node: JsonObject): JsonObject {
  return pick(node, (key) => ANNOTATIONS.test(key));
}

function pick(node: JsonObject, keep: (key: string) => boolean): JsonObject {
  return Object.fromEntries(Object.entries(node).filter(([key, value]) => value !== undefined && keep(key)));
}

function isRe2(pattern: string): boolean {
  try {
    return Boolean(RE2JS.compile(pattern));
  } catch {
    return false;
  }
}
