import { UserError } from '../base/errors.ts';
import { withDeadline } from '../base/time.ts';
import { parseYamlDocuments } from '../base/yaml.ts';
import { describe, isKubeObject, type KubeObject, type ObjectRef, refOf } from '../kube/objects.ts';
import { isCustom, whyNot, whyNotReady } from '../kube/readiness.ts';
import { waitFor } from '../kube/wait.ts';
import type { Sandbox } from '../sandbox/sandbox.ts';
import { SandboxedOperator } from './sandboxed-operator.ts';
import type { Target, TestCluster, TestObject, WaitOptions } from './test-types.ts';

const DEFAULT_TIMEOUT_MS = 60_000;

const refOfTarget = (target: Target): ObjectRef => ('metadata' in target ? refOf({ ...target }) : target);

/** The public face of a sandbox. `release` is called last by `stop`. */
export function testCluster(sandbox: Sandbox, release: () => Promise<void>): TestCluster {
  const { client } = sandbox;
  const operators: SandboxedOperator[] = [];

  /** Waits until `obstacle` has nothing to say. A timeout tells its last words, and the operators'. */
  async function until(
    target: Target,
    goal: string,
    obstacle: (object: KubeObject | undefined) => string | undefined,
    { timeout: ms = DEFAULT_TIMEOUT_MS }: WaitOptions = {},
  ): Promise<KubeObject | undefined> {
    const ref = refOfTarget(target);
    let last: string | undefined = 'the cluster did not answer';
    const reason = () => {
      const logs = operators.flatMap((operator) => operator.logs.filter((line) => line.includes(ref.name)).slice(-5));
      const message = [`${describe(ref)} did not ${goal} within ${ms / 1000} s: ${last}`, ...logs].join('\n');
      return new UserError({ code: 'testing/timeout', message, fix: 'Mend the cause, or pass a longer `timeout`.' });
    };
    const check = (object: KubeObject | undefined) => (last = obstacle(object)) === undefined && { object };
    return (await withDeadline({ ms, reason }, (signal) => waitFor(client, ref, check, signal))).object;
  }

  return {
    kubeconfig: sandbox.kubeconfig,
    createNamespace: (prefix) => sandbox.createNamespace(prefix),
    simulatePods: (behavior, match = {}) => sandbox.simulate(behavior, match),

    async runOperator(folder = '.', options) {
      const operator = await SandboxedOperator.install(sandbox, folder, options);
      operators.push(operator);
      await Promise.all([operator.restart(), sandbox.restartControllers()]);
      return operator;
    },

    async apply(manifest, { namespace } = {}) {
      const [object, ...more] =
        typeof manifest === 'string' ? parseYamlDocuments(manifest, 'The manifest') : [manifest];
      if (!isKubeObject(object) || more.length > 0) {
        throw new UserError({
          code: 'testing/not-an-object',
          message: 'apply() takes one object with apiVersion, kind and metadata.name, or its YAML text.',
          fix: 'Read a file with readFileSync(path, "utf8") first, and apply several documents one by one.',
        });
      }
      const metadata = { ...object.metadata, namespace: namespace ?? object.metadata.namespace };
      return client.apply({ ...object, metadata }, { fieldManager: 'opwright-test' });
    },
    patch: (target, changes) => client.patch(refOfTarget(target), changes, { fieldManager: 'opwright-test' }),
    get: (target) => client.find(refOfTarget(target)),
    list: ({ apiVersion, kind, namespace, labelSelector }) =>
      client.list({ apiVersion, kind }, { namespace, labelSelector }),

    async delete(target, options) {
      const uid = (await client.find(refOfTarget(target)))?.metadata.uid;
      await client.delete(refOfTarget(target));
      // An operator may make it again at once.
      const lingers = (object?: KubeObject) => (object && object.metadata.uid === uid ? whyItStays(object) : undefined);
      await until(target, 'go away', lingers, options);
    },

    async waitUntilGone(target, options) {
      await until(target, 'go away', (object) => object && whyItStays(object), options);
    },

    async waitFor(target, wanted = 'Ready', options) {
      const unmet = (object: KubeObject) => {
        if (typeof wanted !== 'string')
          return wanted(object) ? undefined : `its status is ${JSON.stringify(object.status)}`;
        return wanted === 'Ready' && !isCustom(object) ? whyNotReady(object) : whyNot(wanted, object);
      };
      const goal = typeof wanted === 'string' ? `become ${wanted}` : 'pass the check';
      return (await until(
        target,
        goal,
        (object) => (object ? unmet(object) : 'it does not exist'),
        options,
      )) as TestObject;
    },

    async stop() {
      await Promise.all(operators.splice(0).map((operator) => operator.stop()));
      await release();
    },
  };
}

function whyItStays({ metadata: { deletionTimestamp, finalizers = [] } }: KubeObject): string {
  if (!deletionTimestamp) return 'nothing has deleted it';
  return finalizers.length > 0 ? `it is held by ${finalizers.join(', ')}` : 'it is terminating';
}
