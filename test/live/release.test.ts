import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import {
  ensureOlm,
  eventuallyLive,
  kubectlLive,
  lacksLiveCluster,
  liveBaseImage,
  liveOpmImage,
  liveRegistry,
  mustRun,
} from '../support/live.ts';
import { shopProject } from '../support/release.ts';

describe.skipIf(lacksLiveCluster())('a published release under OLM v0', () => {
  test(
    'installs from the files in deploy/, and upgrades from a patch to an older line',
    { timeout: 1_500_000 },
    async () => {
      await ensureOlm();
      const shop = shopProject({ repository: `${liveRegistry}/shop-${Date.now()}` });
      const flags = ['--base', await liveBaseImage(), '--opm-image', liveOpmImage];
      const release = (version, channels) => {
        shop.edit(version);
        return mustRun(['release', '--push', '--channel', channels, ...flags], { cwd: shop.folder });
      };
      await release('1.1.0', 'stable');
      await release('1.0.1', 'stable,stable-1.0');

      const [source, subscription] = ['catalog-source', 'subscription'].map((name) =>
        join(shop.folder, `deploy/${name}.yaml`),
      );
      const inNamespace = (...args) => kubectlLive('-n', 'shop-system', ...args);
      const follow = (channel) =>
        inNamespace('patch', 'subscription', 'shop', '--type=merge', '-p', JSON.stringify({ spec: { channel } }));
      const running = (name) =>
        eventuallyLive(async () => {
          expect(
            await inNamespace('get', 'csv', '-o', 'jsonpath={.items[*].metadata.name} {.items[*].status.phase}'),
          ).toBe(`${name} Succeeded`);
        }, 600_000);
      onTestFinished(async () => {
        await kubectlLive('delete', '--wait=false', '-f', subscription, '-f', source);
        await kubectlLive('delete', 'crd', 'shops.shop.example.com', '--ignore-not-found');
      }, 120_000);

      await kubectlLive('apply', '-f', subscription);
      await follow('stable-1.0');
      await kubectlLive('apply', '-f', source);
      await running('shop.v1.0.1');
      await follow('stable');
      await running('shop.v1.1.0');
    },
  );
});
