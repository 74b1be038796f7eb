// Each of these makes a change to the parts of the good bundle.
import { randomBytes } from 'node:crypto';
import { manifest } from './good-bundle.ts';

export const add =
  (apiVersion, kind, rest = {}) =>
  (b) =>
    b.objects.push(manifest(apiVersion, kind, rest));
export const file = (path, content) => (b) => (b.files[path] = content);
export const annotate = (key, value) => (b) => (b.annotations[key] = value);
export const depend = (type, value) => (b) => b.dependencies.push({ type, value });
export const grant =
  (group, resource, verb, rest = {}) =>
  (b) =>
    b.rules.push({ apiGroups: [group], resources: [resource], verbs: [verb], ...rest });
export const spec = (fields) => (b) => Object.assign(b.csv.spec, fields);
export const all =
  (...changes) =>
  (b) =>
    changes.forEach((change) => change(b));
export const padding = (count, text) => (b) => {
  for (let n = 0; n < count; n++) add('v1', 'ConfigMap', { metadata: { name: `pad-${n}` }, data: { a: text() } })(b);
};
export const noise = (bytes) => () => randomBytes(bytes).toString('base64');
export const suite = (name) => ({ optional: [name] });
