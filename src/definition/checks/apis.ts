import * as z from 'zod';
import { helmApiCheck } from './helm-api.ts';
import { typedApiCheck } from './typed-api.ts';

/** One entry for each kind of API, told apart by the `type` that its function sets. */
export const apiCheck = z.discriminatedUnion('type', [helmApiCheck, typedApiCheck], {
  error: () => 'must be made by one of the functions that opwright exports for APIs, such as helmApi({ … })',
});
