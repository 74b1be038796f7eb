import { setTimeout as delay } from 'node:timers/promises';

/** Waits, or rejects with the signal's own reason. */
export async function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  try {
    await delay(ms, undefined, { signal });
  } catch (error) {
    signal?.throwIfAborted();
    throw error;
  }
}

/**
 * Runs `work` with a signal that aborts with `reason()` after `ms`, or when `parent` does.
 * A plain timer, because on Node 20 `AbortSignal.timeout()` inside `AbortSignal.any()` is lost to garbage collection.
 */
export async function withDeadline<T>(
  options: { ms: number; reason: () => Error; parent?: AbortSignal },
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const { ms, reason, parent } = options;
  parent?.throwIfAborted();
  const controller = new AbortController();
  const timer = setTimeout(() => controller.abort(reason()), Math.min(ms, 2 ** 31 - 1));
  const forward = () => controller.abort(parent?.reason);
  parent?.addEventListener('abort', forward);
  try {
    return await work(controller.signal);
  } finally {
    clearTimeout(timer);
    parent?.removeEventListener('abort', forward);
  }
}

const UNIT_MS: Record<string, number> = { ns: 1e-6, us: 1e-3, µs: 1e-3, ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
const DURATION_PART = /(\d+\.?\d*|\.\d+)(ns|us|µs|ms|s|m|h)/g;

/** Milliseconds in a Go duration such as `90s` or `1h30m`, or undefined if the text is none. */
export function parseDuration(text: string): number | undefined {
  if (text === '0') return 0;
  if (text === '' || text.replace(DURATION_PART, '') !== '') return undefined;
  return [...text.matchAll(DURATION_PART)].reduce(
    (ms, [, count, unit = '']) => ms + Number(count) * (UNIT_MS[unit] ?? 0),
    0,
  );
}

/** A Kubernetes timestamp, which has whole seconds. */
export function timestamp(date = new Date()): string {
  return date.toISOString().replace(/\.\d+Z$/, 'Z');
}
