import type { HelmApi } from '../../definition/helm-api.ts';
import { rollUpReadiness } from '../../runtime/objects/roll-up.ts';
import type { Reconciler } from '../../runtime/reconciler.ts';
import type { Runtime } from '../../runtime/runtime.ts';
import { Handlers } from './handlers.ts';

/** Runs a Helm API's TypeScript handlers around what `release` does. */
export function withHooks(runtime: Runtime, api: HelmApi, release: Reconciler): Reconciler {
  if (!api.beforeRelease && !api.afterRelease && !api.finalize) return release;
  const handlers = new Handlers(runtime, api);
  return {
    formerFinalizers: release.formerFinalizers,
    start: release.start?.bind(release),
    maintain: release.maintain?.bind(release),
    failed: release.failed?.bind(release),

    reconcile: (pass) =>
      handlers.during(pass, async (turn) => {
        await handlers.secure(pass);
        await turn.call('beforeRelease', (context) => api.beforeRelease?.(turn.resource, context));
        await release.reconcile(pass);
        if (api.afterRelease && pass.status.condition('Ready')?.status !== 'True') return;
        await turn.call('afterRelease', (context) => api.afterRelease?.(turn.resource, context));
        await handlers.objects.prune(pass, turn.applied);
        if (pass.status.condition('Ready')?.status === 'True')
          rollUpReadiness(runtime, pass, [...turn.applied.values()]);
      }),

    async finalize(pass) {
      await handlers.finalize(pass);
      return release.finalize(pass);
    },

    forget(resource) {
      handlers.forget(resource);
      return release.forget(resource);
    },
  };
}
