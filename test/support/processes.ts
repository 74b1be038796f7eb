import { readdirSync, readFileSync } from 'node:fs';

/** Processes and their threads may end while they are looked at. */
export function unlessGone<T>(look: () => T): T | undefined {
  try {
    return look();
  } catch {
    return undefined;
  }
}

/** The process ids of a process's children, their children and so on. */
export function descendants(pid: number): number[] {
  return (unlessGone(() => readdirSync(`/proc/${pid}/task`)) ?? [])
    .flatMap((task) => unlessGone(() => readFileSync(`/proc/${pid}/task/${task}/children`, 'utf8').match(/\d+/g)) ?? [])
    .flatMap((child) => [Number(child), ...descendants(Number(child))]);
}

/** A process that has ended does not count, also while nobody has collected its exit code. */
export function isAlive(pid: number) {
  return /^State:\s+[^Z\s]/m.test(unlessGone(() => readFileSync(`/proc/${pid}/status`, 'utf8')) ?? '');
}
