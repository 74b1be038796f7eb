import { afterEach, expect, test, vi } from 'vitest';
import { proxyEnv } from './proxy-env.ts';

afterEach(() => void vi.unstubAllEnvs());

test('proxyEnv gives the variables that are set, in both cases', () => {
  const env = { HTTP_PROXY: '', http_proxy: '', HTTPS_PROXY: 'http://proxy:3128', NO_PROXY: '', no_proxy: '.svc' };
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  expect(proxyEnv().map(({ name, value }) => `${name}=${value}`)).toEqual([
    'HTTPS_PROXY=http://proxy:3128',
    'https_proxy=http://proxy:3128',
    'NO_PROXY=.svc',
    'no_proxy=.svc',
  ]);
});
