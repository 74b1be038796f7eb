import { expect, test } from 'vitest';
import { bundleFromFiles } from '../../src/bundle/read.ts';
import { extensionObjects } from '../../src/catalog/extension.ts';
import { connect } from '../../src/kube/client.ts';
import { client, eventually, freshNamespace, sandbox } from '../support/cluster.ts';
import { plainBundle } from '../support/plain-bundle.ts';

test("OLM v1's installer account may grant what the bundle asks for, and no more", async () => {
  const namespace = await freshNamespace();
  const rules = [{ apiGroups: ['batch'], resources: ['jobs'], verbs: ['create', 'get'] }];
  const install = { strategy: 'deployment', spec: { permissions: [{ serviceAccountName: 'etcd', rules }] } };
  const bundle = bundleFromFiles(new Map(Object.entries(plainBundle('1.0.0', { spec: { install } }))), 'etcd');
  const objects = extensionObjects(
    { ...bundle, packageName: namespace },
    { catalog: 'etcd', channel: 'stable', namespace },
  );
  for (const object of objects.filter(({ kind }) => !['Namespace', 'ClusterExtension'].includes(kind)))
    await client.create(object);

  const installer = connect({
    kubeconfig: await sandbox.kubeconfigFor(namespace, objects.at(-1).spec.serviceAccount.name),
  });
  const grant = (name, granted) =>
    installer.create({
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'ClusterRole',
      metadata: { name: `${namespace}-${name}` },
      rules: granted,
    });
  expect(await eventually(() => grant('asked', rules))).toMatchObject({ rules });
  await expect(grant('more', [{ apiGroups: [''], resources: ['secrets'], verbs: ['get'] }])).rejects.toThrow(
    'not currently held',
  );
});
