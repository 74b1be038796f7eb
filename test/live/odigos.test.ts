import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { refOf } from '../../src/kube/objects.ts';
import { conditionOf } from '../../src/kube/readiness.ts';
import { scratch } from '../support/cli.ts';
import {
  ensureOlm,
  eventuallyLive,
  lacksTestcluster,
  liveBaseImage,
  liveClient as client,
  liveNamespace,
  liveRegistry,
  mustRun,
  nodeImage,
} from '../support/live.ts';
import { odigos, odigosProject, REAL_CHART } from '../support/odigos.ts';
import { lacks } from '../support/optional.ts';

const SERVER = ['--stub', '/app', '--port', '8081', '--port', '3000', '--entrypoint', '/app', '--user', '1001'];
const STAND_INS = {
  autoscaler: SERVER,
  instrumentor: SERVER,
  scheduler: SERVER,
  ui: SERVER,
  cli: ['--entrypoint', '/bin/true', '--user', '1001'],
};

async function release(version) {
  const folder = odigosProject(scratch(), REAL_CHART, version);
  const source = join(folder, 'operator.ts');
  // The privileged DaemonSet mounts the node's root, so it is given no node to run on.
  const unplaced = "odiglet: { nodeSelector: { 'example.com/absent': 'true' } }, psp: {";
  writeFileSync(source, readFileSync(source, 'utf8').replace('psp: {', unplaced));
  for (const [name, options] of Object.entries(STAND_INS))
    await nodeImage(`docker.io/keyval/odigos-${name}:v${version}`, ...options);
  return [
    '-C',
    folder,
    '--push',
    '--image',
    `${liveRegistry}/odigos-${Date.now()}:${version}`,
    '--base',
    await liveBaseImage(),
    '--timeout',
    '8m',
  ];
}

describe.skipIf(lacksTestcluster() || lacks("Odigos' chart (ODIGOS_CHART)", REAL_CHART))('Odigos on real OLM', () => {
  test(
    'one resource installs it, `olm upgrade` alone upgrades it, and deleting the resource removes it',
    { timeout: 1_200_000 },
    async () => {
      await ensureOlm();
      const namespace = await liveNamespace();
      await mustRun(['olm', 'up', ...(await release('1.25.0')), '--detach', '-n', namespace]);
      const resource = refOf(await client.create(odigos(namespace, 'odigos')));
      await eventuallyLive(async () =>
        expect(conditionOf(await client.get(resource), 'Ready')).toMatchObject({ status: 'True' }),
      );
      const identity = async () =>
        (await client.get({ apiVersion: 'v1', kind: 'ConfigMap', name: 'odigos-deployment', namespace })).data[
          'odigos-deployment-id'
        ];
      const id = await identity();

      await mustRun(['olm', 'upgrade', ...(await release('1.26.0')), '-n', namespace]);
      expect((await client.get(resource)).status.deployedRelease).toMatchObject({ version: '1.26.0', revision: 2 });
      expect(await identity()).toBe(id);
      const pods = await client.list({ apiVersion: 'v1', kind: 'Pod' }, { namespace });
      const operators = pods.filter(({ metadata }) => metadata.labels['control-plane'] === 'controller-manager');
      expect(operators.map(({ status }) => status.containerStatuses[0].restartCount)).toContain(0);

      await client.delete(resource);
      await eventuallyLive(async () => expect(await client.find(resource)).toBeUndefined());
      const labelSelector = 'app.kubernetes.io/managed-by=Helm';
      expect(
        await client.list({ apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole' }, { labelSelector }),
      ).toEqual([]);
      await mustRun(['olm', 'down', '-n', namespace]);
    },
  );
});
