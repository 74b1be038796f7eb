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

const FIXED_ID = [/^securityContext\.(?:runAsUser|fsGroup)$/, /\d/] as const;
/** Fields, as `parent.key`, and the values that are refused in them. */
const REFUSED = [
  FIXED_ID,
  [/\.(?:privileged|allowPrivilegeEscalation|hostNetwork|hostPID|hostIPC)$/, /^true$/],
  [/^hostPath\.path$/, /./],
  [/^ports\.hostPort$/, /^[1-9]/],
  [/^capabilities\.add$/, /^(?!NET_BIND_SERVICE$)./],
] as const;

/** Warns of what OpenShift's default policy, restricted-v2, refuses in the pods that the defaults make. */
export function checkForOpenShift(rendered: Sighting[], values: unknown): { warnings: string[]; fixedIds: string[][] } {
  const found = new Map<string, Set<string>>();
  const fixedIds = new Map<string, string[]>();
  for (const { template, outline } of rendered) {
    if (stringsAt(outline, 'kind').includes('CustomResourceDefinition')) continue;
    for (const [part, keys] of partsOf(at(outline, 'spec'))) {
      const [parent = '', key = ''] = ['', '', ...keys].slice(-2);
      const text = part.texts[0]?.text ?? '';
      const refused = REFUSED.find(([field, value]) => field.test(`${parent}.${key}`) && value.test(text));
      const problem = refused && `${/^(?:hostPath|capabilities)$/.test(parent) ? parent : key}: ${text}`;
      if (refused === FIXED_ID)
        for (const path of pathsTo(values, key, Number(text))) fixedIds.set(path.join('.'), path);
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
