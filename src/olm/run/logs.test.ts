import { expect, test, vi } from 'vitest';
import { Readable } from 'node:stream';
import { silent } from '../../base/progress.ts';
import { followLogs } from './logs.ts';
import { Run } from './record.ts';

test('the log goes on after a broken stream and a restart, with no line twice, until the run is removed', async () => {
  const run = Run.begin('here', { package: 'shop', olm: 'v0', keepCrds: false, entries: [] });
  run.state.installed = { deployments: ['shop'] };
  const line = (second, text) => `2026-01-01T00:00:0${second}.000000000Z ${text}\n`;
  const looks = [
    { restartCount: 0, sends: [line(1, 'one'), line(2, 'two')] },
    { restartCount: 0, sends: [line(2, 'two'), line(3, 'three')] },
    { restartCount: 1, sends: [line(4, 'again')] },
  ];
  let look;
  vi.spyOn(Run, 'find').mockImplementation(async () => (look = looks.shift()) && run);
  const status = () => ({
    containerStatuses: [{ name: 'manager', restartCount: look.restartCount, state: { running: {} } }],
  });
  const client = {
    find: async () => ({ spec: { selector: { matchLabels: { app: 'shop' } } } }),
    list: async () => [{ metadata: { name: 'shop-1', uid: '1' }, status: status() }],
    objectPath: async () => '/log',
    stream: vi.fn(async () => Readable.from(look.sends, { objectMode: false })),
  };
  const printed = [];
  await followLogs({ client, progress: silent, signal: new AbortController().signal }, run, (text) =>
    printed.push(text),
  );
  vi.restoreAllMocks();
  expect(printed).toEqual(['one', 'two', 'three', 'again']);
  expect(client.stream.mock.calls.map((call) => call[2].query.sinceTime)).toEqual([
    undefined,
    '2026-01-01T00:00:02Z',
    undefined,
  ]);
});
