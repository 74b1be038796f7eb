/** The name that a kind's resource has by convention: the English plural, in lower case. */
export function pluralOfKind(kind: string): string {
  const word = kind.toLowerCase();
  if (/(?:ss|us|x|z|ch|sh)$/.test(word)) return `${word}es`;
  if (/[^aeiou]y$/.test(word)) return `${word.slice(0, -1)}ies`;
  return word.endsWith('s') ? word : `${word}s`;
}
