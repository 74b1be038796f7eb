import { expect, test, vi } from 'vitest';
import { clientOf, listen } from '../../test/support/mock-registry.ts';
import { silent } from '../base/progress.ts';
import { sleep } from '../base/time.ts';
import { resolveDigest } from './pull.ts';

vi.mock(import('../base/time.ts'), async (original) => ({ ...(await original()), sleep: vi.fn(async () => {}) }));

test.each([
  { name: 'a failure', status: 503, pauses: [200, 600, 1800], warnings: 0 },
  { name: 'a rate limit', status: 429, pauses: [1000, 3000, 9000], warnings: 1 },
  { name: 'a limit by the minute', status: 429, after: '60', pauses: [60_000, 60_000, 60_000], warnings: 3 },
  { name: 'a limit by the hour', status: 429, after: '3600', pauses: [], warnings: 0 },
])('the pauses after $name are $pauses', async ({ status, after, pauses, warnings }) => {
  vi.mocked(sleep).mockClear();
  const { host } = await listen((_, response) =>
    response.writeHead(status, after ? { 'retry-after': after } : {}).end(),
  );
  const warn = vi.fn<(message: string) => void>();
  const client = clientOf({}, { progress: { ...silent, warn } });
  await expect(resolveDigest(client, `${host}/app`)).rejects.toThrow(`HTTP ${status}`);
  expect(vi.mocked(sleep).mock.calls.map(([ms]) => ms)).toEqual(pauses);
  expect(warn).toHaveBeenCalledTimes(warnings);
});
