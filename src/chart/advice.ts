import { dig, isRecord } from '../base/json.ts';
import { at, partsOf, type Sighting, stringsAt } from './outline.ts';
import type { Survey } from './survey.ts';

/** Warns of templates that render differently twice. */
export function unstableWarnings({ unstable, lookups }: Survey): string[] {
  return [...unstable].map(([template, functions]) => {
    const remedy = lookups.some((lookup) => lookup.template === template)
      ? 'Check that its lookup keeps what must last.'
      : 'To keep a generated secret, reuse it with lookup.';
    return `${template} renders differently each time (${functions.join(', ')}). That alone causes no upgrade, but each upgrade makes the value anew. ${remedy}`;
  });
}

/** Warns of what OpenShift's default policy, restricted-v2, refuses in the pods that the defaults make. */
export function checkForOpenShift(rendered: Sighting[], values: unknown): { warnings: string[]; fixedIds: string[][] } {
  const found = new Map<string, Set<string>>();
  const fixedIds = new Map<string, string[]>();
  for (const { template, outline } of rendered) {
    if (stringsAt(outline, 'kind').includes('CustomResourceDefinition')) continue;
    for (const [part, keys] of partsOf(at(outline, 'spec'))) {
      const [parent, key = ''] = ['', '', ...keys].slice(-2);
      const text = part.texts[0]?.text;
      let problem: string | undefined;
      if (parent === 'securityContext' && /^(?:runAsUser|fsGroup)$/.test(key) && text) {
        problem = `${key}: ${text}`;
        for (const path of pathsTo(values, key, Number(text))) fixedIds.set(path.join('.'), path);
      } else if (/^(?:privileged|allowPrivilegeEscalation|host(?:Network|PID|IPC))$/.test(key) && text === 'true')
        problem = key;
      else if (`${parent}.${key}` === 'volumes.hostPath' && part.fields.size > 0) problem = key;
      else if (`${parent}.${key}` === 'ports.hostPort' && Number(text) > 0) problem = key;
      else if (`${parent}.${key}` === 'capabilities.add' && text && text !== 'NET_BIND_SERVICE')
        problem = `capability ${text}`;
      if (problem) found.set(template, (found.get(template) ?? new Set<string>()).add(problem));
    }
  }
  if (found.size === 0) return { warnings: [], fixedIds: [] };
  const pods = [...found].map(([template, problems]) => `${template} (${[...problems].join(', ')})`);
  const paths = [...fixedIds.keys()];
  const remedy =
    paths.length > 0
      ? `Set ${paths.slice(0, 4).join(', ')}${paths.length > 4 ? ' and the like' : ''} to null there, or give`
      : 'Give';
  const warning = `OpenShift's restricted policy refuses the pods of ${pods.join(', ')}. ${remedy} their ServiceAccount another SecurityContextConstraints.`;
  return { warnings: [warning], fixedIds: [...fixedIds.values()] };
}

function pathsTo(values: unknown, key: string, wanted: number, path: string[] = []): string[][] {
  if (!isRecord(values)) return [];
  const below = Object.entries(values).flatMap(([name, inner]) => pathsTo(inner, key, wanted, [...path, name]));
  return dig(values, key) === wanted ? [[...path, key], ...below] : below;
}
