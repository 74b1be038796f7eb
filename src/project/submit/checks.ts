import { validateBundle } from '../../validate/bundle.ts';
import type { Result } from '../../validate/findings.ts';
import type { Release } from '../release/store.ts';
import type { Submission } from './plan.ts';

export function checkSubmission({ bundle }: Submission, _release: Release): Promise<Result> {
  return validateBundle(bundle, { optional: ['operatorhub', 'good-practices', 'community'] });
}
