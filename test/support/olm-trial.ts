import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from 'vitest';
import { connect } from '../../src/kube/client.ts';
import * as kinds from '../../src/olm/kinds.ts';
import { removeOperator } from '../../src/olm/run/down.ts';
import { runOperator } from '../../src/olm/run/up.ts';
import { upgradeOperator } from '../../src/olm/run/upgrade.ts';
import { withTimeout } from '../../src/olm/stages.ts';
import { writeFiles } from './cli.ts';
import { client, eventually, freshNamespace, sandbox } from './cluster.ts';
import { trialOperator } from './olm-bundles.ts';
import { olmRelease, startOlmDouble } from './olm-double.ts';

export const OPM = 'registry.example.com/opm:1';

let root: string;

/** Puts the double on the shared sandbox, and returns the function that stops it. */
export async function startOlm() {
  root = mkdtempSync(join(tmpdir(), 'opwright-test-'));
  const { crds, objects } = olmRelease();
  for (const object of [...crds, ...objects]) await eventually(() => client.apply(object));
  await eventually(async () =>
    expect(
      (await client.list(kinds.DEPLOYMENT, { namespace: 'olm' })).filter(({ status }) => status.availableReplicas)
        .length,
    ).toBeGreaterThan(1),
  );
  const stopDouble = startOlmDouble(client);
  return async () => {
    await stopDouble();
    rmSync(root, { recursive: true });
  };
}

export function bundleOf(operator, options = {}) {
  const folder = mkdtempSync(join(root, 'bundle-'));
  writeFiles(folder, operator.files(options));
  return folder;
}

/** A namespace and an operator of a test's own, and the three commands for them. */
export async function trial() {
  const namespace = await freshNamespace();
  const operator = trialOperator();
  const session = recordingSession(connect({ kubeconfig: sandbox.kubeconfig, namespace }));
  const defaults = {
    dependencies: [],
    opmImage: OPM,
    contextNamespace: 'default',
    timeoutMs: 280_000,
    globalCatalogs: true,
    keepCrds: false,
  };
  const inNamespace = [
    kinds.CONFIG_MAP,
    kinds.SERVICE,
    kinds.DEPLOYMENT,
    kinds.CATALOG_SOURCE,
    kinds.OPERATOR_GROUP,
    kinds.SUBSCRIPTION,
    kinds.INSTALL_PLAN,
    kinds.CSV,
  ];
  const clusterWide = [kinds.CRD, kinds.CLUSTER_ROLE, kinds.VALIDATING_WEBHOOKS];
  return {
    namespace,
    operator,
    said: () => session.lines.join('\n'),
    up: (options = {}, more = {}) =>
      runOperator({ ...session, ...more }, { ...defaults, bundle: bundleOf(operator, options.with), ...options }),
    upgrade: (version, options = {}, ms = 280_000) =>
      withTimeout(session, ms, (bounded) =>
        upgradeOperator(bounded, { ...defaults, bundle: bundleOf(operator, version), ...options }),
      ),
    down: (options = {}) => withTimeout(session, 280_000, (bounded) => removeOperator(bounded, options)),
    /** What is in the namespace, and what is cluster-wide and named after these operators. */
    left: async (...operators) => {
      const lists = await Promise.all(
        [...inNamespace, ...clusterWide].map((kind) => client.list(kind, { namespace, metadataOnly: true })),
      );
      return lists
        .flat()
        .filter(({ metadata }) =>
          metadata.namespace
            ? metadata.name !== 'kube-root-ca.crt'
            : [operator, ...operators].some(({ name }) => metadata.name.includes(name)),
        )
        .map(({ kind }) => kind);
    },
  };
}

/** A session whose progress is kept in `lines`. */
function recordingSession(connection) {
  const lines: string[] = [];
  const note = (line: string) => void lines.push(line);
  const step = (title, work) => (note(title), work(() => {}));
  return {
    client: connection,
    signal: new AbortController().signal,
    lines,
    progress: { step, info: note, warn: note },
  };
}
