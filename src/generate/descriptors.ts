import type { Descriptor } from '../definition/listing.ts';

export const CONDITIONS_DESCRIPTOR: Descriptor = {
  path: 'conditions',
  displayName: 'Conditions',
  'x-descriptors': ['urn:alm:descriptor:io.kubernetes.conditions'],
};

/** `replicaCount` or `my-operator` as words with capitals. */
export function titleOf(name: string): string {
  const words = name.replace(/([a-z\d])([A-Z])/g, '$1 $2').split(/[\s_.-]+/);
  return words
    .map((word) => word.charAt(0).toUpperCase() + word.slice(1))
    .join(' ')
    .trim();
}
