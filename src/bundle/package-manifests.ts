import { readFolders } from './read.ts';
import { readDocument, type Reading } from './parse.ts';
import { conform } from './shape.ts';
import { packageFile } from './shapes-olm.ts';

/** The file that stands beside the version folders in the layout that came before bundles. */
export interface PackageManifest {
  packageName: string;
  defaultChannel?: string;
  channels: { name: string; currentCSV: string }[];
}

export function isPackageFile(name: string): boolean {
  return /(?:^|[.-])package\.ya?ml$/.test(name);
}

export function readPackageManifest(folder: string): Reading & { manifest?: PackageManifest } {
  const reading: Reading = { sources: [], faults: [] };
  const { files, faults } = readFolders(folder, [''], isPackageFile);
  reading.faults.push(...faults);
  const [first, second] = files;
  if (second) reading.faults.push({ rule: 'bundle/layout', message: 'The folder has a second package file.', at: second[0] });
  const document = first && readDocument(...first, reading, { scalarsAsText: true });
  if (document === undefined) return reading;
  const manifest = document ?? reading.sources[0]?.document ?? {};
  conform(manifest as Record<string, unknown>, packageFile, reading.faults);
  return { ...reading, manifest: manifest as PackageManifest };
}
