import type { PolicyRule } from 'kubernetes-types/rbac/v1.js';
import { RBAC_GROUP } from './kinds.ts';
import type { Needs, Scope } from './needs.ts';
import { at, hasGap, type Outline, partsOf, type Sighting, stringsAt, type Text, textsAt, UNKNOWN } from './outline.ts';
import { PROBE } from './render.ts';

/** The API server lets nobody create a role that grants more than they hold themselves. */
export function needsOfRole({ template, outline }: Sighting, kind: string, scope: Scope, needs: Needs): void {
  const rules = at(outline, 'rules');
  for (const [index, item] of rules.items.entries()) {
    // Branches that differ only in a rule's first line share the lines that follow.
    const sharer = rules.items.slice(index).find(({ fields }) => fields.has('verbs')) ?? item;
    const shared = item.fields.has('verbs') ? [] : [...sharer.fields];
    const whole = { ...item, fields: new Map([...shared, ...item.fields]) };
    for (const rule of rulesOf(whole)) needs.grant(rule, scope, template, `its ${kind} grants this`);
  }
  const given = [...partsOf(rules)].flatMap(([part, keys]) => {
    if (keys.includes('resourceNames')) return [];
    return [...part.inserts, ...part.texts.filter(hasGap).flatMap(({ sources }) => sources)];
  });
  const isUnknown = [...partsOf(rules)].some(
    ([{ texts }, keys]) => keys[0] !== 'resourceNames' && texts.some(({ text }) => text.includes(UNKNOWN)),
  );
  if (given.length > 0 || isUnknown) needs.doubt(template, 'rules', given);
  const aggregation = [...partsOf(at(outline, 'aggregationRule'))].map(([part]) => part);
  // `escalate` is as good as cluster-admin, so selectors that a value might one day hold do not earn it.
  if (!aggregation.some(({ items }) => items.length > 0)) {
    const selectors = aggregation.flatMap(({ inserts }) => inserts);
    if (selectors.length > 0) needs.doubt(template, 'rules', selectors);
  } else {
    const rule = { apiGroups: [RBAC_GROUP], resources: ['clusterroles'], verbs: ['escalate'] };
    needs.grant(rule, 'cluster', template, 'its ClusterRole aggregates others, which takes this');
  }
}

function rulesOf(item: Outline): PolicyRule[] {
  const words = (key: string) => wordsOf(textsAt(item, key));
  const [verbs, resources, urls] = [words('verbs'), words('resources'), words('nonResourceURLs')].map((all) =>
    all.filter(Boolean),
  );
  const apiGroups = words('apiGroups');
  if (!verbs?.length) return [];
  const names = textsAt(item, 'resourceNames');
  // Names that differ from release to release cannot be listed, so the operator needs the rule for all names.
  const arePinned =
    at(item, 'resourceNames').inserts.length === 0 &&
    names.every((name) => name.sources.length === 0 && !dependsOnRelease(name));
  const resourceNames = arePinned && names.length > 0 ? { resourceNames: wordsOf(names) } : {};
  return [
    ...(resources?.length && apiGroups.length > 0 ? [{ apiGroups, resources, ...resourceNames, verbs }] : []),
    ...(urls?.length ? [{ nonResourceURLs: urls, verbs }] : []),
  ];
}

/** The words of a list, also of one in brackets that runs over several lines. */
function wordsOf(texts: Text[]): string[] {
  const words = texts.flatMap((each) => {
    if (each.text.includes(UNKNOWN) || (hasGap(each) && /^(?:|null)$/.test(each.text))) return [];
    if (!/[[\],"']/.test(each.text)) return [each.text];
    return [...each.text.matchAll(/"([^"]*)"|'([^']*)'|[^\s[\],]+/g)].map(
      ([bare, double, single]) => double ?? single ?? bare,
    );
  });
  return [...new Set(words)].sort();
}

export function dependsOnRelease({ text }: Text): boolean {
  return text.toLowerCase().includes(PROBE.name) || text.includes(UNKNOWN);
}

/** The names of the roles whose rules are all in the chart, and which the operator may thus bind as it is. */
export function ownRoles(sightings: readonly Sighting[]): Set<string> {
  const roles = sightings.filter(({ outline }) =>
    stringsAt(outline, 'kind').some((kind) => /^(?:Cluster)?Role$/.test(kind)),
  );
  return new Set(roles.flatMap(({ outline }) => stringsAt(outline, 'metadata', 'name')));
}

/** To bind a role that the chart does not define takes `bind`, which is given for that one name. */
export function needsOfBinding(binding: Sighting, scope: Scope, own: Set<string>, needs: Needs): void {
  const { template, outline } = binding;
  const kinds = stringsAt(outline, 'roleRef', 'kind').filter((kind) => /^(?:Cluster)?Role$/.test(kind));
  for (const name of textsAt(outline, 'roleRef', 'name').filter(({ text }) => !own.has(text) || text === '')) {
    const isWholeValue = at(outline, 'roleRef', 'name').inserts.some((value) => name.sources.includes(value));
    if (hasGap(name) || dependsOnRelease(name)) {
      // A name that is merely built from an override is that of the chart's own role.
      if (isWholeValue && !name.sources.some((value) => /nameOverride$/i.test(value.name))) {
        needs.doubt(template, 'the role that it binds', name.sources);
      }
      continue;
    }
    for (const kind of name.text ? kinds : []) {
      const rule = {
        apiGroups: [RBAC_GROUP],
        resources: [`${kind.toLowerCase()}s`],
        resourceNames: [name.text],
        verbs: ['bind'],
      };
      needs.grant(rule, scope, template, `binds the ${kind} ${name.text}, which is not the chart's`);
    }
  }
}
