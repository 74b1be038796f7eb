import type { Command } from 'commander';

export function define(command: Command): void {
  command.description('Commands that may still change.');
}
