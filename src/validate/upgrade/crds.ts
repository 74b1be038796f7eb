import { type Crd, type CrdVersion, schemaOf, versionsOf } from '../../bundle/crd.ts';
import { error, type Report, warning } from '../rule.ts';
import { type SchemaChange, schemaChanges } from './schema-changes.ts';

const v1 = { errorWith: 'olm-v1' } as const;

export const crdUpgradeRules = {
  'upgrade/stored-version': error(
    'A version that the old release stored is gone.',
    'Keep the version in the CRD, with served: false if need be, until every cluster has migrated.',
  ),
  'upgrade/version-withdrawn': warning(
    'A version that is no longer served. Its clients break, and so does the upgrade if it was ever stored.',
    'Deprecate a version for some releases before it goes.',
  ),
  'upgrade/crd-identity': error(
    'A CRD whose scope or kind changed. Both are immutable.',
    'Undo the change, or add a CRD with another name.',
  ),
  'upgrade/crd-dropped': warning(
    'A CRD that is no longer in the bundle. It stays in the cluster with nobody to serve it.',
    'Tell users to delete its resources before they upgrade.',
  ),
  'upgrade/schema-tightened': error(
    'A new required field, a narrower type, bound, enum or pattern. OLM stops at the first resource that does not fit.',
    'Keep the schema as loose as it was, or put the change in a new version with a conversion webhook.',
  ),
  'upgrade/new-version-unfit': error(
    'A newly served version that existing resources do not fit, with nothing to convert them.',
    'Add a conversion webhook, or make the new schema take what the old one did.',
  ),
  'upgrade/field-removed': warning(
    'A field that left the schema. Its values are dropped from existing resources.',
    'Keep the field, and say in its description that it is deprecated.',
    v1,
  ),
  'upgrade/default-changed': warning(
    'A default that was added, changed or removed.',
    'Leave defaults as they were; apply new ones in the operator.',
    v1,
  ),
  'upgrade/schema-changed': warning(
    'Another change, such as to a pattern or a CEL rule, that cannot be shown to be safe.',
    'Make sure that existing resources still fit. OLM v1 refuses such changes unless its CRD check is turned off.',
    v1,
  ),
};

type Say = Report<typeof crdUpgradeRules>;

const RULE_OF = {
  tightened: 'upgrade/schema-tightened',
  removed: 'upgrade/field-removed',
  default: 'upgrade/default-changed',
  other: 'upgrade/schema-changed',
} as const;

/** `missing` is where a dropped CRD is reported. */
export function compareCrds(before: readonly Crd[], after: readonly Crd[], report: Say, missing: object): void {
  const byName = new Map(after.map((crd) => [crd.metadata.name, crd]));
  for (const old of before) {
    const crd = byName.get(old.metadata.name);
    if (crd) compareCrd(old, crd, report);
    else report('upgrade/crd-dropped', `the CRD ${old.metadata.name} is gone.`, missing, 'customresourcedefinitions');
  }
}

function compareCrd(old: Crd, crd: Crd, report: Say): void {
  const {
    metadata: { name },
    spec,
  } = crd;
  const [oldScope, scope] = [old, crd].map((one) => one.spec.scope || 'Namespaced');
  if (oldScope !== scope)
    report('upgrade/crd-identity', `the scope of ${name} changes from ${oldScope} to ${scope}.`, spec, 'scope');
  if (old.spec.names.kind !== spec.names.kind)
    report(
      'upgrade/crd-identity',
      `the kind of ${name} changes from ${old.spec.names.kind} to ${spec.names.kind}.`,
      spec.names,
      'kind',
    );

  const changesBetween = (from: CrdVersion, to: CrdVersion): SchemaChange[] => {
    const [before, after] = [schemaOf(old, from), schemaOf(crd, to)];
    return before && after ? schemaChanges(before, after) : [];
  };
  for (const was of versionsOf(old)) {
    const version = versionsOf(crd).find((one) => one.name === was.name);
    if (!version && was.storage)
      report(
        'upgrade/stored-version',
        `${name} drops ${was.name}, the version that its resources are stored in.`,
        spec,
        'versions',
      );
    else if (was.served && !version?.served)
      report(
        'upgrade/version-withdrawn',
        `${name} no longer serves ${was.name}.`,
        version ?? spec,
        version ? 'served' : 'versions',
      );
    else if (was.served && version) {
      for (const { effect, field, change, at, keyword } of changesBetween(was, version))
        report(RULE_OF[effect], `in ${name} ${was.name}, ${field} ${change}.`, at, keyword);
    }
  }

  const stored = versionsOf(old).find(({ storage }) => storage);
  if (!stored || spec.conversion?.strategy === 'Webhook') return;
  for (const version of versionsOf(crd).filter(
    (one) => one.served && !versionsOf(old).some((was) => was.name === one.name && was.served),
  )) {
    for (const { effect, field, change, at, keyword } of changesBetween(stored, version)) {
      const rule = effect === 'tightened' ? 'upgrade/new-version-unfit' : RULE_OF[effect];
      report(
        rule,
        `resources of ${name} ${stored.name} are served unconverted as ${version.name}, where ${field} ${change}.`,
        at,
        keyword,
      );
    }
  }
}
