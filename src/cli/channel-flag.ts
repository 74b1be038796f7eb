import { InvalidArgumentError } from 'commander';

/** Collects channels from a flag that may be repeated, or hold a comma list. */
export function channelList(text: string, earlier: string[] = []): string[] {
  const names = text.split(',').map((name) => name.trim());
  if (names.some((name) => !/^[A-Za-z\d][\w.-]*$/.test(name))) {
    throw new InvalidArgumentError('A channel\'s name has letters, digits, ".", "_" and "-", such as stable-v1.');
  }
  return [...new Set([...earlier, ...names])];
}
