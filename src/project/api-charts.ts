import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { exec } from '../base/exec.ts';
import { sha256 } from '../base/json.ts';
import { findProgram } from '../base/programs.ts';
import type { Progress } from '../base/progress.ts';
import { parseYamlDocuments, readYaml } from '../base/yaml.ts';
import type { HelmApi } from '../definition/helm-api.ts';
import { crdNameOf, pluralOf } from '../definition/resource.ts';
import type { ChartNeeds } from '../generate/apis/helm.ts';
import { groupOf, isKubeObject, type KubeObject } from '../kube/objects.ts';
import type { ProjectSources } from './sources.ts';

type Metadata = { name: string; version: string; appVersion?: string };

export interface ApiChart {
  api: HelmApi;
  chart: { files: ReadonlyMap<string, Buffer>; metadata: Metadata; digest: string };
  analysis: { crds: KubeObject[]; facts: { readsKubeVersion: boolean; apiVersions: string[]; usesLookup: boolean } };
  needs: ChartNeeds;
}

export interface ChartOptions {
  progress?: Progress;
  signal?: AbortSignal;
}

/** Opens each vendored chart, and takes its needs from one render with its defaults. */
export async function openApiCharts(sources: ProjectSources, _options: ChartOptions): Promise<Map<string, ApiChart>> {
  const charts = new Map<string, ApiChart>();
  for (const api of sources.config.apis) {
    const folder = join(sources.folder, typeof api.chart === 'string' ? api.chart : api.chart.name);
    const paths = readdirSync(folder, { recursive: true, encoding: 'utf8' }).sort();
    const files = new Map(
      paths
        .filter((path) => statSync(join(folder, path)).isFile())
        .map((path) => [path, readFileSync(join(folder, path))]),
    );
    const { stdout } = await exec(await findProgram('helm'), ['template', '--skip-tests', folder]);
    const permissions = parseYamlDocuments(stdout, folder)
      .filter(isKubeObject)
      .map(({ apiVersion, kind }) => ({
        rule: {
          apiGroups: [groupOf(apiVersion)],
          resources: [pluralOf({ kind })],
          verbs: ['create', 'delete', 'get', 'list', 'patch', 'update', 'watch'],
        },
        scope: 'namespace' as const,
        reasons: [{ template: 'templates', why: kind }],
      }));
    const bytes = Buffer.concat([...files.values()]);
    charts.set(crdNameOf(api), {
      api,
      chart: { files, metadata: readYaml(join(folder, 'Chart.yaml')) as Metadata, digest: `sha256:${sha256(bytes)}` },
      analysis: {
        crds: [],
        facts: { readsKubeVersion: false, apiVersions: [], usesLookup: bytes.includes('lookup ') },
      },
      needs: {
        schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true },
        permissions,
        images: {},
        asksAboutApis: false,
        crdNames: [],
        bytes: bytes.length,
      },
    });
  }
  return charts;
}
