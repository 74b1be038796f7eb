import { UserError } from '../base/errors.ts';
import type { Project } from './load.ts';

/** Refuses a push that would go to a name that nobody chose. */
export function checkPushTarget({ config }: Project, image: string | undefined): void {
  if (image ?? config.repository) return;
  throw new UserError({
    code: 'image/no-repository',
    message: 'There is nowhere to push to: operator.ts has no repository.',
    fix: "Add one, such as `repository: 'quay.io/example/my-operator'`, or give --image.",
  });
}
