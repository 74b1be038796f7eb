import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { type CrdSchema, schemaOf, versionsOf } from '../bundle/crd.ts';
import { readBundle } from '../bundle/read.ts';
import { compareVersions, parseVersion } from '../bundle/versions.ts';
import { crdNameOf, type ResourceConfig } from '../definition/resource.ts';
import type { ProjectSources } from './sources.ts';

/** The schema of an API's `spec` in the newest release before the project's version. */
export function releasedSpecSchema({ folder, version }: ProjectSources, api: ResourceConfig): CrdSchema | undefined {
  const root = join(folder, 'releases');
  const earlier = (existsSync(root) ? readdirSync(root) : []).filter(
    (name) => parseVersion(name) && compareVersions(name, version) < 0,
  );
  const newest = earlier.sort(compareVersions).at(-1);
  const crd = newest && readBundle(join(root, newest)).crds.find(({ metadata }) => metadata.name === crdNameOf(api));
  if (!crd) return undefined;
  const served = versionsOf(crd).find(({ name }) => name === api.version);
  return served && schemaOf(crd, served)?.properties?.spec;
}
