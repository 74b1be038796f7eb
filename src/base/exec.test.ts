import { expect, test } from 'vitest';
import { exec } from './exec.ts';

test('arguments and input reach the program as they are, and a failure is a result', async () => {
  const result = await exec('sh', ['-c', 'cat; printf %s "$1" >&2; exit 3', 'sh', '$HOME *'], { input: 'größe' });
  expect(result).toEqual({ code: 3, stdout: 'größe', stderr: '$HOME *' });
});

test('a program may leave its input unread', async () => {
  expect((await exec('true', [], { input: Buffer.alloc(1 << 20) })).code).toBe(0);
});

test('a missing program is one clear error', async () => {
  await expect(exec('no-such-program', [])).rejects.toMatchObject({ code: 'program/cannot-run' });
});

test("aborting ends the program, with the signal's reason", async () => {
  const stop = new AbortController();
  const running = exec('sleep', ['600'], { signal: stop.signal });
  stop.abort(new Error('enough'));
  await expect(running).rejects.toThrow('enough');
});
