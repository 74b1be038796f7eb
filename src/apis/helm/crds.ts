import { readFileSync } from 'node:fs';
import { messageOf } from '../../base/errors.ts';
import { withDeadline } from '../../base/time.ts';
import { ignoring } from '../../kube/errors.ts';
import { describe, type KubeObject, refOf } from '../../kube/objects.ts';
import { whyNotReady } from '../../kube/readiness.ts';
import { waitFor } from '../../kube/wait.ts';
import { Failure } from '../../runtime/failure.ts';
import type { Job } from './job.ts';

const ESTABLISH_MS = 60_000;

/**
 * Applies the chart's `crds/`, which Helm would create once and never update. They are the author's own files, so the
 * gate's policy does not apply. They belong to no release and are never deleted.
 */
export async function applyChartCrds({ api, chart, runtime, discovery, pass, site }: Job): Promise<void> {
  if (!chart.crdsFile || api.crds === 'skip') return;
  const { client, signal } = runtime;
  const objects = JSON.parse(readFileSync(chart.crdsFile, 'utf8')) as KubeObject[];
  const crds = objects.filter(({ kind }) => kind === 'CustomResourceDefinition');
  const write = async (crd: KubeObject) => {
    if (api.crds === 'create' && (await client.find(refOf(crd), { metadataOnly: true, signal }))) return;
    if (!whyNotReady(await client.apply(crd, { signal }))) return;
    let reason = '';
    await withDeadline({ ms: ESTABLISH_MS, parent: signal, reason: () => new Error(reason) }, (limit) =>
      waitFor(client, refOf(crd), (now) => now && !(reason = whyNotReady(now) ?? ''), limit),
    );
  };
  for (const crd of crds) {
    await write(crd).catch((error: unknown) => {
      throw new Failure('CrdError', `${describe(refOf(crd))} from the chart's crds/: ${messageOf(error)}`);
    });
  }
  discovery.unsettle();
  for (const other of objects.filter((object) => !crds.includes(object))) {
    await client
      .create({ ...other, metadata: { namespace: site.namespace, ...other.metadata } }, { signal })
      .catch(ignoring(409))
      .catch((error: unknown) =>
        pass.log.warn(`cannot create ${describe(refOf(other))} from the chart's crds/: ${messageOf(error)}`),
      );
  }
}
