import { expect, test } from 'vitest';
import { parseDuration, sleep, timestamp, withDeadline } from './time.ts';

test.each([
  ['0', 0],
  ['90s', 90_000],
  ['1h30m', 5_400_000],
  ['1.5m', 90_000],
  ['250ms', 250],
  ['', undefined],
  ['90', undefined],
  ['1d', undefined],
  ['-1s', undefined],
  ['1m 30s', undefined],
])('the duration "%s" is %s ms', (text, ms) => {
  expect(parseDuration(text)).toBe(ms);
});

test('a timestamp has whole seconds', () => {
  expect(timestamp(new Date(1999))).toBe('1970-01-01T00:00:01Z');
});

test("work ends with the deadline's reason, or with its parent's", async () => {
  const wait = (ms, parent) =>
    withDeadline({ ms, parent, reason: () => new Error('late') }, (signal) => sleep(60_000, signal));
  await expect(wait(1)).rejects.toThrow('late');
  const parent = new AbortController();
  const waiting = wait(Infinity, parent.signal);
  await sleep(5);
  parent.abort(new Error('stopped'));
  await expect(waiting).rejects.toThrow('stopped');
});
