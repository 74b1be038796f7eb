import { dig, records } from '../base/json.ts';
import { parseRange, parseVersion } from '../bundle/versions.ts';
import type { BundleBlob, ChannelEntry } from './types.ts';

export interface Edge {
  from: string;
  to: string;
  kind: 'replaces' | 'skips' | 'skipRange';
}

/** The version in a bundle's `olm.package` property, or empty text. */
export function versionOf(bundle: BundleBlob): string {
  const property = records(bundle.properties).find(({ type }) => type === 'olm.package');
  const version = dig(property, 'value', 'version');
  return typeof version === 'string' ? version : '';
}

/**
 * Every upgrade that a channel offers, once for each pair of bundles. `versions` has the version, by name, of each
 * bundle that a `skipRange` should be tried on; they need not be in the channel.
 */
export function edgesOf(entries: readonly ChannelEntry[], versions: ReadonlyMap<string, string>): Edge[] {
  const parsed = [...versions].map(([name, version]) => ({ name, version: parseVersion(version) }));
  return entries.flatMap(({ name: to, replaces, skips = [], skipRange }) => {
    const range = skipRange ? parseRange(skipRange) : undefined;
    const kinds = new Map<string, Edge['kind']>();
    for (const { name, version } of range ? parsed : []) if (version && range?.(version)) kinds.set(name, 'skipRange');
    for (const name of skips) kinds.set(name, 'skips');
    if (replaces) kinds.set(replaces, 'replaces');
    kinds.delete(to);
    return [...kinds].map(([from, kind]) => ({ from, to, kind }));
  });
}
