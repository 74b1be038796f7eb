import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scratch } from '../../test/support/cli.ts';
import { kubeconfig } from '../../test/support/fake-api.ts';
import { loadClusterConfig } from './config.ts';

/** Loads with KUBECONFIG naming these files in order. */
function load(files, options = {}) {
  const folder = scratch(files);
  const KUBECONFIG = ['missing', ...Object.keys(files).filter((name) => name.endsWith('config'))]
    .map((name) => join(folder, name))
    .join(':');
  return loadClusterConfig(options, { KUBECONFIG }, folder);
}

const at = (port) => ({ server: `https://127.0.0.1:${port}` });

test('the first file to name a thing wins, and each path starts at its own file', async () => {
  const config = load({
    'empty/config': '',
    'a/config': 'current-context: one\ncontexts: [{name: one, context: {cluster: test, user: test, namespace: shop}}]',
    'b/config': kubeconfig({ ...at(1), 'certificate-authority': 'ca.crt' }, { tokenFile: 'token' }),
    'b/ca.crt': 'authority',
    'b/token': 'secret\n',
    'c/config': kubeconfig(at(2), { token: 'other' }),
  });
  expect(config).toMatchObject({ context: 'one', namespace: 'shop', server: { port: '1' }, tls: { ca: 'authority' } });
  expect((await config.credentials(false)).headers).toEqual({ Authorization: 'Bearer secret' });
});

test('flags choose the context and the namespace', () => {
  const files = { 'a/config': kubeconfig(at(1)), 'b/config': kubeconfig(at(2), {}, 'other') };
  expect(load(files)).toMatchObject({ server: { port: '1' }, namespace: 'default' });
  expect(load(files, { context: 'other', namespace: 'b' })).toMatchObject({ server: { port: '2' }, namespace: 'b' });
});

test.each([
  { user: { username: 'a', password: 'b' }, headers: { Authorization: 'Basic YTpi' } },
  { user: { as: 'dev', 'as-groups': ['x'] }, headers: { 'Impersonate-User': 'dev', 'Impersonate-Group': ['x'] } },
])('$user sends $headers', async ({ user, headers }) => {
  expect((await load({ config: kubeconfig(at(1), user) }).credentials(false)).headers).toEqual(headers);
});

test.each([
  { cluster: { server: 'localhost:8080' }, origin: 'http://localhost:8080' },
  { cluster: { server: '127.0.0.1:6443', 'insecure-skip-tls-verify': true }, origin: 'https://127.0.0.1:6443' },
  { cluster: { server: 'localhost', 'certificate-authority-data': 'eA==' }, origin: 'https://localhost' },
])('a server without a scheme is $origin, as for kubectl', ({ cluster, origin }) => {
  expect(load({ config: kubeconfig(cluster) }).server.origin).toBe(origin);
});

test.each([
  { files: {}, error: /^No cluster is configured/ },
  { files: { config: '' }, error: /^No current context is set/ },
  { files: { config: 'a: [' }, error: /config:\d+: / },
  { files: { config: kubeconfig(at(1)) }, options: { context: 'nope' }, error: /^There is no context "nope"/ },
  { files: { config: kubeconfig({}) }, error: /names no cluster with a server URL/ },
  { files: { config: kubeconfig({ server: 'ftp://localhost' }) }, error: /names no cluster with a server URL/ },
  { files: { config: kubeconfig({ ...at(1), 'proxy-url': 'socks5://localhost:1' }) }, error: /proxy-url/ },
  { files: { config: kubeconfig({ ...at(1), 'certificate-authority': 'gone' }) }, error: /gone does not exist/ },
  { files: {}, options: { kubeconfig: '/no/such/file' }, error: /^\/no\/such\/file does not exist/ },
])('refuses with $error', ({ files, options, error }) => {
  expect(() => load(files, options)).toThrow(
    expect.objectContaining({ fix: expect.any(String), message: expect.stringMatching(error) }),
  );
});

test("in a pod it uses the service account's files", async () => {
  const folder = scratch({ token: 'secret', namespace: 'shop\n', 'ca.crt': 'authority' });
  const config = loadClusterConfig(
    {},
    { HOME: folder, KUBERNETES_SERVICE_HOST: '::1', KUBERNETES_SERVICE_PORT: '6443' },
    folder,
  );
  expect(config).toMatchObject({
    namespace: 'shop',
    server: { origin: 'https://[::1]:6443' },
    tls: { ca: 'authority' },
  });
  expect((await config.credentials(false)).headers).toEqual({ Authorization: 'Bearer secret' });
});
