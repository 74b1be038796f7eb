import { type Command, CommanderError } from 'commander';
import { createProgram } from '../../src/cli/program.ts';

/** Every command under its whole name, such as `opwright olm up`. None of them does anything, or prints. */
export const commands = new Map<string, Command>();
let chosen: { path: string; operands: string[]; flags: Record<string, unknown> };

function disarm(command: Command, path: string) {
  commands.set(path, command);
  command.configureOutput({ writeOut() {}, writeErr() {} }).removeAllListeners('option:C');
  if (command.commands.length === 0) {
    command.action(() => void (chosen = { path, operands: command.args, flags: command.opts() }));
  }
  for (const each of command.commands) disarm(each, `${path} ${each.name()}`);
}
disarm(await createProgram(() => true), 'opwright');

/** The command that these arguments would run, with its operands and flags; or the error that refuses them. */
export function parseArguments(args: string[]): Partial<typeof chosen> & { error?: CommanderError } {
  try {
    commands.get('opwright').parse(args, { from: 'user' });
    return chosen;
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    return error.exitCode === 0 ? {} : { error };
  }
}

/** The lines under "Example:" in a command's help. */
export function examplesOf(command: Command) {
  let help = '';
  command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
  return help.split('\nExample:\n')[1]?.trim().split('\n  ') ?? [];
}

const TOKEN = /#.*|>\s*\S+|[|&;\n]+|(?:'[^']*'|"[^"]*"|[^\s|&;])+/g;

/** The simple commands of a shell script as words, with its own variables filled in and no comments or redirections. */
export function shellCommands(script: string) {
  const variables = new Map([...script.matchAll(/^(\w+)=(\S+)$/gm)].map(([, name, value]) => [name, value]));
  const text = script.replaceAll('\\\n', ' ').replaceAll(/\$(\w+)/g, (use, name) => variables.get(name) ?? use);
  const lines: string[][] = [[]];
  for (const [token] of text.matchAll(TOKEN)) {
    if (/^[|&;\n]/.test(token)) lines.push([]);
    else if (!/^[#>]/.test(token)) lines.at(-1).push(token.replaceAll(/'([^']*)'|"([^"]*)"/g, '$1$2'));
  }
  return lines.filter((words) => words.length > 0);
}

/** The arguments, if these words start Opwright. */
export function opwrightArguments(words: string[]) {
  const start = ['opwright', 'npx opwright', 'node dist/cli.js']
    .map((spelling) => spelling.split(' '))
    .find((spelling) => spelling.every((word, index) => words[index] === word));
  return start && words.slice(start.length);
}
