import { describe } from '../../kube/objects.ts';
import { ignoring } from '../../kube/errors.ts';
import { Failure } from '../../runtime/failure.ts';
import type { Owned } from '../../runtime/objects/owned.ts';
import { removeOwned } from '../../runtime/objects/remove.ts';
import { annotationIsOn, ANNOTATIONS } from './annotations.ts';
import { callHelm } from './call.ts';
import { discard, loadRelease } from './deploy.ts';
import type { Job } from './job.ts';
import { placesOf, reachOf, trackReach } from './reach.ts';
import type { Revision } from './records/history.ts';
import { Redactor } from '../../runtime/redact.ts';

/** Removes a release whose resource is being deleted. `history` is empty if the release is not this resource's. */
export async function uninstall(job: Job, history: readonly Revision[]): Promise<'done' | 'waiting'> {
  const { pass, runtime } = job;
  const newest = history.at(-1);
  if (newest) {
    const redactor = new Redactor(pass.resource.spec);
    const release = await loadRelease(job, newest);
    const reach = release && (await reachOf(job, release));
    for (const { object } of [...(reach?.objects ?? []), ...(reach?.hooks ?? [])]) redactor.learn(object);
    if (reach) await trackReach(job, reach).catch(ignoring(403, 404));
    if (release) await runUninstall(job, redactor);
    await discard(job, history);
    pass.event({ type: 'Normal', reason: 'UninstallSuccessful', message: `Uninstalled release ${job.site.name}.` });
  }

  // The label finds what Helm leaves: hooks, and all that a lost record listed.
  for (const place of placesOf(job)) await runtime.owned.track(place).catch(ignoring(404));
  const left = runtime.owned.of(pass.resource.metadata.uid).filter(goesWithRelease);
  await removeOwned(runtime, left, pass.signal);
  pass.status.setCondition('Deployed', false, 'UninstallSuccessful');
  if (!left[0] || !annotationIsOn(pass.resource, ANNOTATIONS.uninstallWait)) return 'done';
  pass.status.setCondition('Ready', false, 'Deleting', `Waiting until ${describe(left[0])} is gone.`);
  return 'waiting';
}

/** A CRD made by a hook holds users' data, and Helm would leave it too. */
function goesWithRelease({ role, kind }: Owned): boolean {
  return role !== 'kept' && !(role === 'hook' && kind === 'CustomResourceDefinition');
}

async function runUninstall(job: Job, redactor: Redactor): Promise<void> {
  const { pass, site, slots } = job;
  const slot = await pass.idle(() => slots.acquire(pass.signal));
  const run = (...flags: string[]) =>
    callHelm(job, { command: 'uninstall', args: ['--ignore-not-found', ...flags, '--', site.name], slot });
  try {
    if (!annotationIsOn(pass.resource, ANNOTATIONS.skipHooks)) {
      const { failure, session } = await run();
      if (!failure) return;
      const message = redactor.redact(failure.message);
      if (session.hook && failure.cause !== 'terminating' && failure.cause !== 'policy') {
        throw new Failure(
          'UninstallError',
          `${message} To delete without hooks, annotate the resource with ${ANNOTATIONS.skipHooks}=true.`,
        );
      }
      if (!session.hook && failure.cause === 'other' && !/unable to build|failed to delete release/.test(message))
        throw new Failure('UninstallError', message);
      pass.event({ type: 'Warning', reason: 'HooksSkipped', message: `Deleting without hooks: ${message}` });
    }
    // If Helm cannot read the manifest any more, as when one of its kinds has gone, the label still finds the objects.
    const { failure } = await run('--no-hooks');
    if (failure) pass.log.warn(`helm uninstall failed: ${redactor.redact(failure.message)}`);
  } finally {
    slot.release();
  }
}
