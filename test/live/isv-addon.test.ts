import { execFileSync } from 'node:child_process';
import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { readBundle } from '../../src/bundle/read.ts';
import { catalogSource } from '../../src/catalog/source.ts';
import { pushArtifact } from '../../src/oci/push.ts';
import { RegistryClient } from '../../src/oci/registry.ts';
import { buildBundleImage } from '../../src/project/image-olm.ts';
import { ADDON_EXAMPLE, communityArchive, PROMETHEUS_BUNDLE, startExample } from '../support/addon.ts';
import { scratch } from '../support/cli.ts';
import {
  ensureOlm,
  eventuallyLive,
  kubectlLive,
  lacksTestcluster,
  liveBaseImage,
  liveClient,
  liveNamespace,
  liveOpmImage,
  liveRegistry,
  mustRun,
  nodeImage,
} from '../support/live.ts';
import { lacks } from '../support/optional.ts';

/** The published bundle of the Prometheus operator, with a stand-in for its program. */
async function pushPrometheus(repository) {
  const root = scratch();
  execFileSync('tar', ['-xf', communityArchive, '-C', root, PROMETHEUS_BUNDLE]);
  const folder = join(root, PROMETHEUS_BUNDLE);
  const program = ['--entrypoint', '/bin/sh,-c,sleep 3600,sh'];
  await nodeImage('quay.io/prometheus-operator/prometheus-operator:v0.56.3', ...program);
  const { annotations } = readBundle(folder);
  const paths = readdirSync(folder, { recursive: true, encoding: 'utf8' }).filter((path) => path.endsWith('.yaml'));
  const files = new Map(paths.map((path) => [path, readFileSync(join(folder, path))]));
  const image = await buildBundleImage(files, annotations);
  return (await pushArtifact(new RegistryClient(), image, `${repository}/prometheus-bundle`)).pinned;
}

/** Publishes the example as its README says, and gives the catalog image. */
async function publishExample() {
  const repository = `${liveRegistry}/addon-${Date.now()}`;
  const cwd = scratch();
  cpSync(ADDON_EXAMPLE, cwd, { recursive: true });
  const flags = ['--push', '--base', await liveBaseImage(), '--opm-image', liveOpmImage];
  await mustRun(['release', '-C', 'vendor', '--repository', `${repository}/vendor`, ...flags], { cwd });
  await mustRun(
    ['catalog', 'add', '--overwrite', `${repository}/vendor-bundle:v1.0.0`, await pushPrometheus(repository)],
    { cwd },
  );
  await mustRun(['release', '--repository', `${repository}/addon`, ...flags], { cwd });
  return `${repository}/addon-catalog:latest`;
}

describe.skipIf(lacksTestcluster() || lacks('the Prometheus bundle in ../shared', communityArchive))(
  'the add-on example under OLM',
  () => {
    test('is pulled in by one Subscription, guards the product, and leaves', { timeout: 1_500_000 }, async () => {
      const [image] = await Promise.all([publishExample(), ensureOlm()]);
      const namespace = await liveNamespace();
      const inNamespace = (...args) => kubectlLive('-n', namespace, ...args);
      onTestFinished(async () => {
        const crds = (await kubectlLive('get', 'crd', '-o', 'name')).split('\n');
        const ours = crds.filter((name) =>
          /\.(?:monitoring\.coreos|addons\.example|warehouse\.example)\.com$/.test(name),
        );
        await kubectlLive('delete', '--wait=false', ...ours);
      }, 120_000);

      const metadata = { name: 'addon', namespace };
      const olm = (version, kind, spec) => ({ apiVersion: `operators.coreos.com/${version}`, kind, metadata, spec });
      await liveClient.create(catalogSource({ ...metadata, image }));
      await liveClient.create(olm('v1', 'OperatorGroup', { targetNamespaces: [namespace] }));
      await liveClient.create(
        olm('v1alpha1', 'Subscription', { name: 'warehouse-addon', source: 'addon', sourceNamespace: namespace }),
      );
      const installed = async () => {
        const kind = { apiVersion: 'operators.coreos.com/v1alpha1', kind: 'ClusterServiceVersion' };
        return (await liveClient.list(kind, { namespace })).map((csv) => `${csv.metadata.name} ${csv.status?.phase}`);
      };
      const dependencies = ['prometheusoperator.0.56.3 Succeeded', 'warehouse-operator.v1.0.0 Succeeded'];
      const all = [...dependencies, 'warehouse-addon.v1.0.0 Succeeded'].sort();
      await eventuallyLive(async () => expect(await installed()).toEqual(all), 900_000);

      const { addon, warehouse } = await startExample(liveClient, namespace, eventuallyLive);
      const deleting = (user) =>
        inNamespace(
          'delete',
          'warehouse',
          warehouse.name,
          '--dry-run=server',
          `--as=${user}`,
          '--as-group=system:masters',
        );
      await expect(deleting('system:serviceaccount:default:warehouse-addon-operator')).rejects.toThrow(
        'may not delete it',
      );
      await deleting('system:serviceaccount:kube-system:namespace-controller');

      // In the foreground, so that the garbage collector's own requests pass the guard too.
      await liveClient.delete(addon, { propagationPolicy: 'Foreground' });
      await eventuallyLive(async () => expect(await liveClient.find(addon)).toBeUndefined());
      expect(await liveClient.find(warehouse)).toBeUndefined();
      await eventuallyLive(async () => {
        expect(await inNamespace('get', 'prometheuses,servicemonitors,prometheusrules', '-o', 'name')).toBe('');
        expect(await installed()).toEqual(dependencies);
        expect(await kubectlLive('get', 'validatingwebhookconfigurations', '-o', 'name')).not.toContain('warehouse');
      });
      expect(await inNamespace('get', 'subscriptions', '-o', 'jsonpath={.items[*].spec.name}')).toBe(
        'prometheus warehouse-operator',
      );
    });
  },
);
