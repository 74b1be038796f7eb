import { existsSync, readFileSync } from 'node:fs';
import { descendants } from '../../test/support/processes.ts';

const TICKS_PER_SECOND = 100;

/** The CPU time that a process has used, with that of the children that it has waited for. */
export function cpuSeconds(pid: number): number {
  const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  return fields.slice(11, 15).reduce((sum, ticks) => sum + Number(ticks), 0) / TICKS_PER_SECOND;
}

export const residentMiB = (pid: number) => memoryMiB(pid, 'VmRSS');
export const peakResidentMiB = (pid: number) => memoryMiB(pid, 'VmHWM');

function memoryMiB(pid: number, field: string): number {
  return Number(new RegExp(`^${field}:\\s+(\\d+)`, 'm').exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024;
}

/** Pages that processes share, such as those of a program, are counted for each of them. */
export function treeMiB(pid: number): number {
  try {
    return [pid, ...descendants(pid)].reduce((sum, one) => sum + (residentMiB(one) || 0), 0);
  } catch {
    return existsSync(`/proc/${pid}`) ? treeMiB(pid) : 0; // One of them ended while it was being read.
  }
}
