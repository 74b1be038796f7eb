import { testCluster } from './local/test-cluster.ts';
import type { TestCluster } from './local/test-types.ts';
import { startSandbox } from './sandbox/start.ts';

export type { OperatorOptions, TestCluster, TestObject, TestOperator } from './local/test-types.ts';

/**
 * Starts a real control plane with simulated pods, for tests under any runner.
 *
 * ```ts
 * const cluster = await startCluster();
 * await cluster.runOperator('.');
 * await cluster.waitFor(await cluster.apply(resource), 'Ready');
 * await cluster.stop();
 * ```
 */
export async function startCluster(): Promise<TestCluster> {
  const sandbox = await startSandbox({ audit: true });
  return testCluster(sandbox, () => sandbox.stop());
}
