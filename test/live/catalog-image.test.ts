// The test of OLM v1 needs its `catalogd` program in OPWRIGHT_LIVE_OLM_PROGRAMS.
import { chmodSync, existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { bundleFromFiles } from '../../src/bundle/read.ts';
import { declaredEntry, renderBundle, renderPackage } from '../../src/catalog/render.ts';
import { catalogSource, clusterCatalog } from '../../src/catalog/source.ts';
import { formatBlobs } from '../../src/catalog/write.ts';
import { bundleFiles } from '../../src/generate/bundle.ts';
import { pushArtifact } from '../../src/oci/push.ts';
import { RegistryClient } from '../../src/oci/registry.ts';
import { buildBundleImage, buildCatalogImage } from '../../src/project/image-olm.ts';
import { loadProject } from '../../src/project/load.ts';
import { scratch, writeFiles } from '../support/cli.ts';
import { demoProject } from '../support/images.ts';
import {
  ensureOlm,
  eventuallyLive,
  kubectlLive as kubectl,
  lacksTestcluster,
  liveBaseImage,
  liveClient,
  liveNamespace,
  liveOpmImage,
  liveRegistry,
  mustRun,
  nodeImage,
} from '../support/live.ts';
import { lacks, sharedPath } from '../support/optional.ts';
import { writeCertificate } from '../support/registry.ts';

const CATALOGD = join(process.env.OPWRIGHT_LIVE_OLM_PROGRAMS ?? '', 'catalogd');
const V1_CRDS = sharedPath('olm/v1-crds.yaml');
/** The test cluster's registry, as its pods know it. */
const INNER_REGISTRY = 'registry.test:5000';

describe.skipIf(lacksTestcluster())('a catalog image', () => {
  let catalogImage: string;
  beforeAll(async () => {
    await ensureOlm();
    const cwd = mkdtempSync(join(tmpdir(), 'opwright-live-'));
    writeFiles(cwd, demoProject('1.0.0', `repository: '${liveRegistry}/demo'`));
    const image = (await mustRun(['build', '--push', '--base', await liveBaseImage()], { cwd })).stdout.trim();

    const client = new RegistryClient();
    const files = bundleFiles(await loadProject(cwd), { image });
    const bundle = bundleFromFiles(files, 'bundle');
    const { pinned } = await pushArtifact(
      client,
      await buildBundleImage(files, bundle.annotations),
      `${liveRegistry}/demo-bundle`,
    );
    const channel = {
      schema: 'olm.channel',
      package: bundle.packageName,
      name: 'stable',
      entries: [declaredEntry(bundle)],
    };
    const blobs = [renderPackage(bundle, 'stable'), channel, renderBundle(bundle, { image: pinned })];
    const catalog = new Map([['demo/catalog.yaml', formatBlobs(blobs, 'yaml')]]);
    const { artifact } = await buildCatalogImage(client, catalog, { opmImage: liveOpmImage });
    catalogImage = (await pushArtifact(client, artifact, `${liveRegistry}/demo-catalog`)).pinned;
    return () => rmSync(cwd, { recursive: true });
  });

  test('is served to OLM v0, which unpacks the bundle image and runs the operator image', async () => {
    const namespace = await liveNamespace({ 'pod-security.kubernetes.io/enforce': 'restricted' });
    onTestFinished(() => kubectl('delete', 'crd', 'demos.images.example.com', '--ignore-not-found'));
    const metadata = { name: 'demo', namespace };
    const spec = { name: 'demo-operator', source: 'demo', sourceNamespace: namespace };
    await liveClient.create(catalogSource({ ...metadata, image: catalogImage }));
    await liveClient.create({
      apiVersion: 'operators.coreos.com/v1',
      kind: 'OperatorGroup',
      metadata,
      spec: { targetNamespaces: [namespace] },
    });
    await liveClient.create({ apiVersion: 'operators.coreos.com/v1alpha1', kind: 'Subscription', metadata, spec });

    const phase = () => kubectl('get', '-n', namespace, 'csv/demo-operator.v1.0.0', '-o=jsonpath={.status.phase}');
    await eventuallyLive(async () => expect(await phase()).toBe('Succeeded'));
    await liveClient.create({ apiVersion: 'images.example.com/v1', kind: 'Demo', metadata, spec: {} });
    await kubectl('wait', '-n', namespace, 'demos.images.example.com/demo', '--for=condition=Ready', '--timeout=2m');
    await kubectl('delete', '-n', namespace, 'demos.images.example.com/demo', '--timeout=2m');
  });

  test.skipIf(lacks("OLM v1's catalogd and CRDs", existsSync(CATALOGD) && V1_CRDS))(
    "is served by OLM v1's catalogd",
    async () => {
      const namespace = await liveNamespace();
      await kubectl('apply', '--server-side', '-f', V1_CRDS);
      await startCatalogd(namespace);
      const source = clusterCatalog({ name: namespace, image: catalogImage.replace(liveRegistry, INNER_REGISTRY) });
      await liveClient.create(source);
      onTestFinished(() => kubectl('delete', 'clustercatalog', namespace, '--timeout=1m'), 90_000);

      await kubectl('wait', `clustercatalog/${namespace}`, '--for=condition=Serving', '--timeout=3m');
      const pod = `/api/v1/namespaces/${namespace}/pods/https:catalogd:8443/proxy`;
      const served = (await kubectl('get', '--raw', `${pod}/catalogs/${namespace}/api/v1/all`)).trim().split('\n');
      expect(served.map((line) => String(JSON.parse(line).name)).sort()).toEqual([
        'demo-operator',
        'demo-operator.v1.0.0',
        'stable',
      ]);
    },
  );
});

async function startCatalogd(namespace: string) {
  const root = scratch({
    'etc/containers/registries.conf': `[[registry]]\nlocation = "${INNER_REGISTRY}"\ninsecure = true\n`,
  });
  chmodSync(root, 0o755);
  writeCertificate(root);
  const image = await nodeImage(`${liveRegistry}/catalogd:live`, '--from', root, '--with', `${CATALOGD}:/bin/catalogd`);
  await kubectl(
    'create',
    'clusterrolebinding',
    namespace,
    '--clusterrole=cluster-admin',
    `--serviceaccount=${namespace}:default`,
  );
  onTestFinished(() => kubectl('delete', 'clusterrolebinding', namespace));
  const command = ['/bin/catalogd', '--tls-cert=/tls.crt', '--tls-key=/tls.key', '--cache-dir=/tmp/cache'];
  // Refused until the namespace has its ServiceAccount.
  await eventuallyLive(() =>
    kubectl('run', 'catalogd', '-n', namespace, `--image=${image}`, '--command', '--', ...command),
  );
}
