import { type Command, InvalidArgumentError, Option } from 'commander';
import { parseDuration } from '../base/time.ts';

export interface ClusterFlags {
  kubeconfig?: string;
  context?: string;
  namespace?: string;
}

export function withClusterFlags(command: Command, namespaceHelp = "namespace (default: the context's)"): Command {
  return command
    .option('--kubeconfig <file>', 'kubeconfig file (default: $KUBECONFIG or ~/.kube/config)')
    .option('--context <name>', 'kubeconfig context')
    .option('-n, --namespace <name>', namespaceHelp);
}

export function withExample(command: Command, ...lines: string[]): Command {
  return command.addHelpText('after', `\nExample:\n${lines.map((line) => `  ${line}`).join('\n')}`);
}

/** A flag whose value is a Go duration, parsed to milliseconds. */
export function durationOption(flags: string, description: string, fallback: string): Option {
  return new Option(flags, description).default(parseDuration(fallback), fallback).argParser((text) => {
    const ms = parseDuration(text);
    if (!ms) throw new InvalidArgumentError('Give a duration such as 90s, 2m or 1h30m.');
    return ms;
  });
}

export function targetOption(description: string): Option {
  return new Option('--target <olm>', description).choices(['olm-v0', 'olm-v1']).default('olm-v0');
}

/** Collects a flag that may be repeated. */
export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}
