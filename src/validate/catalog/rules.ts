import { error, warning } from '../rule.ts';

export const catalogRules = {
  'catalog/document': error(
    'A document that is no object, has no `schema`, or has keys that differ only by case.',
    'Give each document a schema, or exclude the file in .indexignore.',
  ),
  'catalog/package': error(
    'A package with a bad name or no channel, or a package that is used and not defined.',
    'Give each package one olm.package document and at least one channel.',
  ),
  'catalog/default-channel': error(
    'A default channel that is not set or does not exist.',
    "Set defaultChannel to one of the package's channels.",
  ),
  'catalog/duplicate': error(
    'A package, channel, bundle, version or deprecations document that is there twice.',
    'Remove one of the two.',
  ),
  'catalog/channel': error('A channel without a name or without entries.', 'Give it a name and at least one entry.'),
  'catalog/entry': error(
    'An entry that is repeated, has no bundle, skips an empty name or has a bad `skipRange`.',
    'Correct the entry, or add its olm.bundle document.',
  ),
  'catalog/bundle': error(
    'A bundle with a bad name, image, version, release, property or inline object.',
    'Render the bundle again, as `opwright catalog add` does.',
  ),
  'catalog/no-channel': error('A bundle that is in no channel.', 'Add it to the entries of a channel, or remove it.'),
  'catalog/heads': error(
    'A channel with several heads, or none. A `skipRange` alone does not join entries.',
    'Make each entry but the newest replaced or skipped by another.',
  ),
  'catalog/cycle': error('Entries that replace each other in a circle.', 'Make each entry replace an older one.'),
  'catalog/stranded': error(
    'Entries that are neither on the `replaces` chain from the head nor skipped.',
    'Skip them from an entry on the chain.',
  ),
  'catalog/deprecation': error(
    'A deprecation of something that does not exist, twice, or without a message.',
    'Refer once to the package, or by name to a channel or bundle, and give a message.',
  ),
  'catalog/cannot-upgrade': warning(
    'An entry from which the head cannot be reached: no entry that OLM offers upgrades it.',
    'Skip it from a newer entry on the replaces chain.',
  ),
  'catalog/downgrade': warning(
    'An edge that leads to a lower version.',
    'Let edges lead from older versions to newer ones.',
  ),
  'catalog/unresolved': warning(
    'A dependency that no bundle in the catalog satisfies, or whose range does not parse.',
    'Add what it needs, unless another catalog on the cluster has it.',
  ),
  'catalog/olm-v1': error(
    'A bundle that OLM v1 refuses: it has dependencies, no AllNamespaces mode, an API service or no image.',
    'Validate the bundle itself with --target olm-v1 for the details.',
    { onlyWith: 'olm-v1' },
  ),
  'catalog/olm-v1-image': warning(
    'A bundle image whose name OLM v1 cannot read: without a registry, or with both or neither of a tag and a digest.',
    'Name the registry, and either a tag or a digest.',
    { onlyWith: 'olm-v1' },
  ),
};
