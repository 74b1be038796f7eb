import { Command, CommanderError } from 'commander';
import { packageVersion } from '../base/package.ts';
import { printFailure } from './failure.ts';

/** Each has a file in commands/, which is loaded only when the command is named. */
const COMMANDS = {
  init: 'Start an operator project from a Helm chart or a template',
  run: 'Run the operator from source',
  sandbox: 'Start a local control plane with simulated pods',
  manifests: 'Print the install without OLM',
  bundle: 'Write and validate the OLM bundle',
  validate: 'Check bundles and catalogs',
  permissions: 'Explain why the operator needs each permission',
  chart: 'Move to another version of the chart',
  build: 'Build the operator image',
  release: 'Freeze this version, rebuild the catalog and publish',
  catalog: 'Work with any file-based catalog',
  submit: 'Lay a release out for a community-operators pull request',
  preview: 'Write a page that shows a bundle as its users will see it',
  olm: 'Install OLM and run an operator through it',
  alpha: 'Commands that may still change',
  completion: 'Print a script for shell completion',
};

interface CommandModule {
  define(command: Command): void;
}

/** The command tree, with the flags and actions of those commands that `wanted` picks. */
export async function createProgram(wanted: (name: string) => boolean): Promise<Command> {
  const program = new Command('opwright')
    .description('From a Helm chart to a Kubernetes operator that installs and upgrades through OLM.')
    .version(packageVersion())
    .enablePositionalOptions()
    .exitOverride()
    .showHelpAfterError('(add --help for usage)')
    .addHelpText(
      'after',
      '\nExample:\n  opwright init my-operator --helm-chart ./chart\n  opwright -C my-operator run --sandbox',
    );
  for (const [name, summary] of Object.entries(COMMANDS)) {
    const command = program.command(name).summary(summary).description(`${summary}.`);
    if (wanted(name)) ((await import(`./commands/${name}.ts`)) as CommandModule).define(command);
  }
  acceptDirectory(program);
  return program;
}

export async function runProgram(args: readonly string[]): Promise<void> {
  try {
    const words = args.filter((word, index) => !word.startsWith('-') && args[index - 1] !== '-C');
    const named = words[0] === 'help' ? words[1] : words[0];
    const program = await createProgram((name) => name === named);
    await program.parseAsync(args, { from: 'user' });
  } catch (error) {
    if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : 2;
    else process.exitCode = printFailure(error);
  }
}

/** `-C` may stand before or after any command, and acts as in git: later paths are relative to it. */
function acceptDirectory(command: Command): void {
  command.option('-C <dir>', 'run as if started in this folder').on('option:C', (folder: string) => {
    try {
      process.chdir(folder);
    } catch {
      command.error(`error: -C ${folder}: no such folder.`);
    }
  });
  command.commands.forEach(acceptDirectory);
}
