import { join } from 'node:path';
import { expect, test } from 'vitest';
import { isolateCaches } from '../support/charts.ts';
import { opwright, scratch } from '../support/cli.ts';
import { graphText, textsIn } from '../support/release.ts';
import { copyStoredProject, STORED_VERSIONS } from '../support/stored.ts';

test.each(STORED_VERSIONS)(
  'a project from Opwright %s takes a new chart and makes its next release',
  async (version) => {
    const cwd = scratch();
    isolateCaches();
    await copyStoredProject(version, cwd, ['1.0.0', '1.1.0']);
    const [releases, lock] = [textsIn(join(cwd, 'releases')), textsIn(cwd)['opwright.lock']];

    // A changed digest or stamp would make the chart or the bundle look edited.
    const update = await opwright(['chart', 'update'], { cwd });
    expect(update).toMatchObject({ code: 0, stdout: expect.stringContaining('Operator 1.0.1 → 1.1.0') });
    expect(update.stdout + update.stderr).not.toMatch(/edit/i);
    expect(await opwright(['release'], { cwd })).toMatchObject({ code: 0 });

    expect(textsIn(join(cwd, 'releases'))).toMatchObject(releases);
    expect(textsIn(cwd)['opwright.lock']).toContain(lock.slice(lock.indexOf('\nhelm:')));
    expect(graphText(join(cwd, 'catalog')).join('\n')).toMatch(
      /^1\.1\.0 replaces 1\.0\.1.*\n1\.0\.1 replaces 1\.0\.0/m,
    );
  },
);
