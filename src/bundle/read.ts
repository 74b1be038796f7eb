import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { UserError } from '../base/errors.ts';
import { decodeText, type Files } from '../base/files.ts';
import { dig, records } from '../base/json.ts';
import { parseYaml } from '../base/yaml.ts';
import { isKubeObject } from '../kube/objects.ts';
import { ANNOTATIONS, type Bundle } from './bundle.ts';
import type { Crd } from './crd.ts';
import type { ClusterServiceVersion } from './csv.ts';

export function readBundle(folder: string): Bundle {
  const paths = ['manifests', 'metadata'].flatMap((part) =>
    readdirSync(join(folder, part)).map((name) => `${part}/${name}`),
  );
  return bundleFromFiles(new Map(paths.map((path) => [path, readFileSync(join(folder, path))])), folder);
}

export function bundleFromFiles(files: Files, path: string): Bundle {
  const under = (folder: string) =>
    [...files]
      .filter(([file]) => file.startsWith(folder))
      .map(([file, content]) => parseYaml(typeof content === 'string' ? content : decodeText(content, file), file));
  const [objects, metadata] = [under('manifests/').filter(isKubeObject), under('metadata/')];
  const csv = objects.find(({ kind }) => kind === 'ClusterServiceVersion') as ClusterServiceVersion | undefined;
  if (!csv)
    throw new UserError({ code: 'bundle/invalid', message: `${path} has no CSV.`, fix: 'Add one to manifests/.' });
  const crds = objects.filter(({ kind }) => kind === 'CustomResourceDefinition') as Crd[];
  const annotations = (metadata.map((file) => dig(file, 'annotations')).find(Boolean) ?? {}) as Record<string, string>;
  const list = (key: string) =>
    metadata.flatMap((file) => records(dig(file, key))).map(({ type, value }) => ({ type: String(type), value }));
  return {
    path,
    packageName: annotations[ANNOTATIONS.package] ?? '',
    channels: annotations[ANNOTATIONS.channels]?.split(',') ?? [],
    defaultChannel: annotations[ANNOTATIONS.defaultChannel],
    annotations,
    csv,
    crds,
    objects: objects.filter((object) => object !== csv && object.kind !== 'CustomResourceDefinition'),
    dependencies: list('dependencies'),
    properties: list('properties'),
    files,
  };
}
