import { helmTemplate } from './helm-template.ts';
import type { Template } from './template.ts';

/** By the name that `init --template` takes. */
export const TEMPLATES = {
  helm: helmTemplate,
} satisfies Record<string, Template>;
