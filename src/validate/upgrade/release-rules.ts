import { error, warning } from '../rule.ts';

export const releaseRules = {
  'releases/duplicate': warning(
    'Two bundles in one folder with the same CSV name.',
    'Give each release a version and a name of its own.',
  ),
  'releases/replaces-missing': warning(
    'A `replaces` that names none of the releases beside it.',
    'Name the previous release.',
  ),
  'releases/dead-end': warning(
    'A release that nothing upgrades, though a newer one is in its channel.',
    'Replace or skip it from a newer release.',
  ),
  'releases/package-file': error(
    'A `package.yaml` of the package-manifests layout with a bad name, channel or current CSV.',
    "Give packageName, and channels that each have a name and the currentCSV of one of the folder's releases.",
  ),
};
