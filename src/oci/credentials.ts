import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { UserError } from '../base/errors.ts';
import { exec } from '../base/exec.ts';
import { readText } from '../base/files.ts';
import { dig, isRecord, type JsonObject, tryParseJson } from '../base/json.ts';
import { withDeadline } from '../base/time.ts';
import { DOCKER_HUB, type Reference } from './reference.ts';

export interface Credentials {
  username: string;
  /** `identity` is exchanged for a token; `token` is sent to the registry as it is. */
  kind: 'password' | 'identity' | 'token';
  secret: string;
  /** The file or helper that gave them, for errors. */
  source: string;
}

const DOCKER_HUB_KEY = 'https://index.docker.io/v1/';
const HELPER_DEADLINE_MS = 60_000;

export function dockerFolder(env: NodeJS.ProcessEnv): string {
  return env.DOCKER_CONFIG || join(env.HOME || homedir(), '.docker');
}

/** Where `docker login`, `podman login` and `helm registry login` write. */
function configFiles(env: NodeJS.ProcessEnv): string[] {
  const config = env.XDG_CONFIG_HOME || join(env.HOME || homedir(), '.config');
  return [
    env.REGISTRY_AUTH_FILE,
    join(dockerFolder(env), 'config.json'),
    env.XDG_RUNTIME_DIR && join(env.XDG_RUNTIME_DIR, 'containers/auth.json'),
    join(config, 'containers/auth.json'),
    env.HELM_REGISTRY_CONFIG || join(config, 'helm/registry/config.json'),
  ].filter((path): path is string => Boolean(path && existsSync(path)));
}

/** The first login that is stored for a repository. */
export async function findCredentials(
  reference: Reference,
  env: NodeJS.ProcessEnv,
  signal?: AbortSignal,
): Promise<Credentials | undefined> {
  const server = scopeOf(reference.registry) === DOCKER_HUB ? DOCKER_HUB_KEY : reference.registry;
  for (const path of configFiles(env)) {
    const config = readConfig(path);
    const helper = dig(config, 'credHelpers', server) ?? dig(config, 'credHelpers', reference.registry);
    const store = helper ?? config.credsStore;
    const helped = typeof store === 'string' && store ? await askHelper(store, server, env, signal) : undefined;
    const found = helped ?? storedIn(config, reference, path);
    if (found) return found;
  }
  return undefined;
}

function readConfig(path: string): JsonObject {
  const text = readText(path);
  const config = text.trim() === '' ? {} : parseSecretJson(text);
  if (config) return config;
  throw new UserError({
    code: 'registry/bad-config',
    message: `${path} is not a JSON object.`,
    fix: 'Correct the file, or remove it and log in again.',
  });
}

/** The parser's own message would quote the text, secrets included. */
export function parseSecretJson(text: string): JsonObject | undefined {
  const value = tryParseJson(text);
  return isRecord(value) ? value : undefined;
}

/** Docker's keys may be URLs. Podman's may name a part of a registry, and the longest wins. */
function scopeOf(key: string): string {
  const scope = /^https?:\/\/([^/]*)/.exec(key)?.[1] ?? key.replace(/\/$/, '');
  return scope.replace(/^(?:index|registry-1)\.docker\.io(?=\/|$)/, DOCKER_HUB);
}

function storedIn(config: JsonObject, { registry, repository }: Reference, source: string): Credentials | undefined {
  return Object.entries(isRecord(config.auths) ? config.auths : {})
    .filter(([key]) => `${scopeOf(registry)}/${repository}/`.startsWith(`${scopeOf(key)}/`))
    .sort(([a], [b]) => scopeOf(b).length - scopeOf(a).length)
    .map(([, entry]) => fromEntry(entry, source))
    .find(Boolean);
}

function fromEntry(entry: unknown, source: string): Credentials | undefined {
  const [user, ...words] = Buffer.from(textAt(entry, 'auth'), 'base64').toString().split(':');
  const username = user || textAt(entry, 'username');
  const secrets = [
    ['token', textAt(entry, 'registrytoken')],
    ['identity', textAt(entry, 'identitytoken')],
    ['password', words.join(':') || textAt(entry, 'password')],
  ] as const;
  const found = secrets.find(([, secret]) => secret);
  return found && { username, kind: found[0], secret: found[1], source };
}

function textAt(value: unknown, key: string): string {
  const text = dig(value, key);
  return typeof text === 'string' ? text : '';
}

async function askHelper(
  name: string,
  server: string,
  env: NodeJS.ProcessEnv,
  parent?: AbortSignal,
): Promise<Credentials | undefined> {
  const source = `docker-credential-${name}`;
  const failure = (what: string) =>
    new UserError({
      code: 'registry/credential-helper',
      message: `${source}, asked for the login to ${server}, ${what}`,
      fix: "Mend the helper, or take it out of credsStore or credHelpers in Docker's config.json.",
    });
  const { code, stdout, stderr } = await withDeadline(
    { ms: HELPER_DEADLINE_MS, reason: () => failure('gave no answer.'), parent },
    (signal) => exec(source, ['get'], { input: server, env, signal }),
  );
  if (code !== 0) {
    if (/credentials not found/i.test(stdout + stderr)) return undefined;
    throw failure(`failed: ${(stderr.trim() || (stdout.includes('Secret') ? '' : stdout.trim())).slice(0, 300)}`);
  }
  const answer = parseSecretJson(stdout);
  if (!answer) throw failure('did not answer in JSON.');
  const [username, secret] = [textAt(answer, 'Username'), textAt(answer, 'Secret')];
  return secret ? { username, kind: username === '<token>' ? 'identity' : 'password', secret, source } : undefined;
}
