import { cpSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { packageRoot } from '../../src/base/package.ts';

export const INSTALLER_CHART = join(packageRoot(), 'test/fixtures/installer');

/** The real chart, if `ODIGOS_CHART` names its folder. The example would take the variable too, so it is removed. */
export const REAL_CHART = process.env.ODIGOS_CHART;
delete process.env.ODIGOS_CHART;

/** A copy of examples/odigos at this version, with a copy of the chart that is stamped as upstream's build does. */
export function odigosProject(parent: string, chart: string, version = '1.25.0') {
  const folder = mkdtempSync(join(parent, 'odigos-'));
  cpSync(join(packageRoot(), 'examples/odigos'), folder, {
    recursive: true,
    filter: (path) => !path.includes('node_modules'),
  });
  cpSync(chart, join(folder, 'chart'), { recursive: true });
  const edit = (file: string, change: (text: string) => string) =>
    writeFileSync(join(folder, file), change(readFileSync(join(folder, file), 'utf8')));
  edit('operator.ts', (text) => text.replace('process.env.ODIGOS_CHART', "'./chart'"));
  edit('package.json', (text) => JSON.stringify({ ...JSON.parse(text), version }));
  edit('chart/Chart.yaml', (text) =>
    text.replace(/^version:.*/m, `version: ${version}`).replace(/^appVersion:.*/m, `appVersion: v${version}`),
  );
  return folder;
}

export function odigos(namespace: string, name: string, spec = {}, metadata = {}) {
  return {
    apiVersion: 'operator.odigos.io/v1alpha1',
    kind: 'Odigos',
    metadata: { name, namespace, ...metadata },
    spec,
  };
}
