import type { Command } from 'commander';

/** What may stand for a value: one of some words, a path, or text that no shell can guess. */
export type Value = readonly string[] | 'folder' | 'file' | 'text';

export interface Flag {
  /** Such as `-n` and `--namespace`. */
  names: string[];
  about: string;
  value?: Value;
}

/** What can be typed after a command. */
export interface Place {
  /** Such as `opwright olm up`. An alias is a place of its own. */
  path: string;
  commands: { name: string; about: string }[];
  flags: Flag[];
  operand?: Value;
}

export function placesIn(command: Command, path = command.name()): Place[] {
  const below = command.commands.flatMap((each) => [each.name(), ...each.aliases()].map((name) => ({ name, each })));
  const flags = command
    .createHelp()
    .visibleOptions(command)
    .map(({ short, long, description, required, argChoices, flags: usage }) => ({
      names: [short, long].filter((name) => name !== undefined),
      about: description.replace(/ \(.*/, ''),
      value: required ? (argChoices ?? valueNamed(usage.slice(usage.indexOf('<')))) : undefined,
    }));
  const [first] = command.registeredArguments;
  return [
    {
      path,
      commands: below.map(({ name, each }) => ({ name, about: each.summary() || each.description() })),
      flags,
      operand: first && (first.argChoices ?? valueNamed(first.name())),
    },
    ...below.flatMap(({ name, each }) => placesIn(each, `${path} ${name}`)),
  ];
}

function valueNamed(placeholder: string): Value {
  if (/dir/.test(placeholder)) return 'folder';
  return /file|path|chart|bundle|catalog|command/.test(placeholder) ? 'file' : 'text';
}

/** For bash and zsh. */
export function quoted(text: string): string {
  return `'${text.replaceAll("'", String.raw`'\''`)}'`;
}
