import { messageOf, UserError } from '../base/errors.ts';
import { sleep } from '../base/time.ts';
import { KubeClient } from '../kube/client.ts';
import { loadClusterConfig } from '../kube/config.ts';
import type { Controller } from './controller.ts';
import { serveEndpoints } from './endpoints.ts';
import { Election } from './leader.ts';
import { parseOptions } from './options.ts';
import { createRuntime, type Runtime } from './runtime.ts';

export interface Operator {
  name: string;
  version: string;
  leaseName: string;
  /** Runs on every replica. What it returns is called once this process may act. */
  prepare(runtime: Runtime): Promise<() => Controller[]>;
}

/** Within the 10 s that a pod is usually given. */
const STOP_GRACE_MS = 7000;

/** Runs an operator as this process, and ends the process when it stops. */
export async function runProcess(operator: Operator): Promise<never> {
  const stopping = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM'] as const)
    process.on(name, () => stopping.abort(new Error('The operator is stopping.')));
  let runtime: Runtime | undefined;
  try {
    const options = parseOptions(process.argv.slice(2), process.env);
    const client = new KubeClient(loadClusterConfig(options.cluster), `${operator.name}/${operator.version}`);
    runtime = createRuntime({
      name: operator.name,
      version: operator.version,
      options,
      client,
      signal: stopping.signal,
    });
    await operate(operator, runtime);
    runtime.log.info('operator stopped');
    process.exit(0);
  } catch (error) {
    const fix = error instanceof UserError ? error.fix : undefined;
    if (runtime) runtime.log.error(messageOf(error), { fix });
    else console.error(`error: ${messageOf(error)}${fix ? `\nfix: ${fix}` : ''}`);
    // After a lost lead nothing may finish, so nothing is waited for. Helm reaches the cluster only through us.
    process.exit(error instanceof UserError && error.code.startsWith('usage/') ? 2 : 1);
  }
}

async function operate(operator: Operator, runtime: Runtime): Promise<void> {
  const { client, log, metrics, options, signal } = runtime;
  process.on('unhandledRejection', (error) => log.error(`a promise was rejected and not awaited: ${messageOf(error)}`));
  metrics.buildInfo.set({ commit: '', version: operator.version }, 1);
  const createControllers = await operator.prepare(runtime);
  await serveEndpoints(runtime);

  const work = async () => {
    const controllers = createControllers();
    try {
      await Promise.all(controllers.map((controller) => controller.start()));
      log.info('operator started', {
        version: operator.version,
        watching: options.namespaces.join(',') || 'all namespaces',
      });
      await new Promise((resolve) => (signal.aborted ? resolve(undefined) : signal.addEventListener('abort', resolve)));
    } catch (error) {
      if (!signal.aborted) throw error;
    }
    const stopped = Promise.all(controllers.map((controller) => controller.stop()));
    return Promise.race([stopped.then(() => 'stopped' as const), sleep(STOP_GRACE_MS)]);
  };
  if (!options.election) {
    await work();
    return;
  }

  const lease = {
    name: options.election.name || operator.leaseName,
    namespace: options.election.namespace || client.namespace,
  };
  const election = new Election(client, log, lease);
  metrics.leader.set({ name: lease.name }, 0);
  await election.acquire(signal).catch(() => {});
  if (signal.aborted) return election.release();
  metrics.leader.set({ name: lease.name }, 1);
  const holding = new AbortController();
  const outcome = await Promise.race([work(), election.hold(holding.signal)]);
  holding.abort();
  if (outcome === 'stopped') await election.release();
}
