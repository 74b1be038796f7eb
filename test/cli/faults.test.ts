import { expect, test } from 'vitest';
import { faultRun } from '../support/faults/run.ts';

test(
  'resources converge after crashes, an API server restart, compaction and a bad network',
  { timeout: 300_000 },
  async () => {
    const { problems, kills, restarts, leaders } = await faultRun({ seed: 1, resources: 4, kills: 4, slowShare: 0 });
    expect({ problems, kills, restarts }).toEqual({ problems: [], kills: 4, restarts: 1 });
    expect(leaders).toBeGreaterThan(1);
  },
);
