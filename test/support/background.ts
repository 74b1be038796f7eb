import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { expect, onTestFinished, vi } from 'vitest';
import { CLI } from './cli.ts';

/** Starts a command that keeps running, and kills it when the running test ends. */
export function inBackground(args: string[], { cli = CLI, env = {}, cwd = process.cwd() } = {}) {
  const child = spawn(process.execPath, [cli, ...args], { cwd, env: { ...process.env, ...env } });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) child[name].on('data', (chunk) => (output[name] += chunk));
  onTestFinished(() => void child.kill('SIGKILL'));
  return {
    child,
    output,
    exited: once(child, 'close').then(([code]) => code),
    /** Waits for text that has not been waited for yet. */
    prints: async (pattern: RegExp, stream = 'stderr') => {
      await vi.waitFor(() => child.exitCode !== null || expect(output[stream]).toMatch(pattern), 100_000);
      expect(output[stream]).toMatch(pattern);
      const match = pattern.exec(output[stream]);
      output[stream] = output[stream].slice(match.index + match[0].length);
      return match[0];
    },
  };
}
