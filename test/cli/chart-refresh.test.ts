import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readBundle } from '../../src/bundle/read.ts';
import { opwright, scratch, writeFiles } from '../support/cli.ts';
import { webChart } from '../support/web-project.ts';

const NEXT_CHART = webChart('next', {
  'Chart.yaml': 'apiVersion: v2\nname: web-shop\nversion: 1.3.0\n',
  'values.yaml': 'replicaCount: 1\nimage: example.com/web:1\nsecurityContext: {}\nminAvailable: 1\n',
  'templates/budget.yaml':
    'apiVersion: policy/v1\nkind: PodDisruptionBudget\nmetadata: {name: web}\nspec:\n  minAvailable: {{ .Values.minAvailable }}\n',
});

const HAND_EDITS = `  permissions: { add: [{ apiGroups: [''], resources: ['nodes'], verbs: ['get'], scope: 'cluster' }] },
  listing: { description: 'Written by hand.',`;

test('H7: one command moves to the next chart, shows what changed and keeps the hand edits; a check finds stale files', async () => {
  const root = scratch({ ...webChart('first'), ...NEXT_CHART });
  const run = (...args) => opwright(['-C', 'shop', ...args], { cwd: root });
  const definition = join(root, 'shop/operator.ts');
  expect(await opwright(['init', 'shop', '--helm-chart', 'first'], { cwd: root })).toMatchObject({ code: 0 });
  const edited = readFileSync(definition, 'utf8').replace('  listing: {', HAND_EDITS);
  writeFiles(root, { 'shop/operator.ts': edited });

  const update = await run('chart', 'update', '--helm-chart', '../next');
  expect(update.code, update.stderr).toBe(0);
  expect(update.stdout).toMatch(/minAvailable[^]*poddisruptionbudgets/);
  expect(readFileSync(definition, 'utf8')).toBe(edited);

  const { csv, crds } = readBundle(join(root, 'shop/bundle'));
  const { permissions, clusterPermissions } = csv.spec.install.spec;
  expect(csv.spec).toMatchObject({ version: '1.3.0', description: 'Written by hand.' });
  expect(clusterPermissions[0].rules).toEqual([{ apiGroups: [''], resources: ['nodes'], verbs: ['get'] }]);
  expect(permissions[0].rules.flatMap(({ resources }) => resources)).toContain('poddisruptionbudgets');
  expect(crds[0].spec.versions[0].schema.openAPIV3Schema.properties.spec.properties).toHaveProperty('minAvailable');
  expect(await run('bundle', '--check')).toMatchObject({ code: 0 });

  writeFiles(root, { 'shop/chart/templates/more.yaml': 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: more}\n' });
  expect(await run('bundle', '--check')).toMatchObject({ code: 1, stdout: expect.stringContaining('configmaps') });
});
