import { expect, test } from 'vitest';
import { inspectOlmV0 } from './olm-v0.ts';

test.each([
  { container: {}, catalogs: 'olm' },
  { container: { args: ['--namespace', 'flag'] }, catalogs: 'flag' },
  { container: { command: ['/bin/catalog', '--namespace=flag'] }, catalogs: 'flag' },
  {
    container: { args: ['--namespace', 'flag'], env: [{ name: 'GLOBAL_CATALOG_NAMESPACE', value: 'variable' }] },
    catalogs: 'variable',
  },
])('global catalogs are in $catalogs for a catalog controller with $container', async ({ container, catalogs }) => {
  const spec = { template: { spec: { containers: [container] } } };
  const client = {
    discovery: { resources: async () => [] },
    get: async ({ apiVersion, kind, name }) => ({ apiVersion, kind, metadata: { name, namespace: 'olm' }, spec }),
  };
  expect((await inspectOlmV0({ client }, 'kubernetes')).namespaces.catalogs).toBe(catalogs);
});
