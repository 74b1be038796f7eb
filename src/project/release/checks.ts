import { edgesOf, versionOf } from '../../catalog/graph.ts';
import type { CatalogPackage } from '../../catalog/types.ts';
import { validateBundle, type ValidateOptions } from '../../validate/bundle.ts';
import type { Finding, Result } from '../../validate/findings.ts';
import { nameOf } from './catalog.ts';
import type { Release } from './store.ts';

/** Validates a release, and each upgrade that the catalog offers into it or, for a patch to an older line, out of it. */
export async function checkRelease(
  current: Release,
  releases: readonly Release[],
  content: CatalogPackage,
  options: ValidateOptions,
): Promise<Result> {
  const versions = new Map(content.bundles.map((blob) => [blob.name, versionOf(blob)]));
  const edges = content.channels.flatMap(({ entries }) => edgesOf(entries, versions));
  const upgrades = (from: Release, to: Release) =>
    edges.some((edge) => edge.from === nameOf(from) && edge.to === nameOf(to));
  const alone = await validateBundle(current.bundle, options);
  const results = [alone];
  for (const other of releases.toReversed()) {
    if (upgrades(other, current))
      results.push(await validateBundle(current.bundle, { ...options, against: other.bundle }));
    if (!upgrades(current, other)) continue;
    // The later release is frozen, so only what this one adds to its faults counts.
    const known = new Set((await validateBundle(other.bundle, options)).findings.map(keyOf));
    const { findings, path } = await validateBundle(other.bundle, { ...options, against: current.bundle });
    const added = findings
      .filter((finding) => !known.has(keyOf(finding)))
      .map((finding) => ({
        ...finding,
        message: `On the upgrade from ${current.version} to ${other.version}: ${finding.message}`,
      }));
    results.push({
      path,
      findings: added,
      passed: added.every(({ severity }) => severity !== 'error' && !options.strict),
    });
  }
  const findings = new Map(results.flatMap((result) => result.findings).map((finding) => [keyOf(finding), finding]));
  return { path: alone.path, passed: results.every(({ passed }) => passed), findings: [...findings.values()] };
}

function keyOf({ rule, file, message }: Finding): string {
  return [rule, file, message].join('\n');
}
