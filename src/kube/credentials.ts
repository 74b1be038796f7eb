import { resolve } from 'node:path';
import type { User } from '@kubernetes/client-node/dist/config_types.js';
import { messageOf, UserError } from '../base/errors.ts';
import { readText } from '../base/files.ts';
import { isRecord, records } from '../base/json.ts';
import { type Entry, pathField, textField } from './kubeconfig.ts';

export interface Credentials {
  headers: Record<string, string | string[]>;
  cert?: string;
  key?: string;
}

/** Gives the current credentials. `refused` says that the last ones got 401, so nothing cached may be used. */
export type CredentialSource = (refused: boolean) => Promise<Credentials>;

const REREAD_FILES_MS = 60_000;

export function credentialsOf(user: Entry | undefined): CredentialSource {
  let fixed: { credentials: Credentials; readAt: number } | undefined;
  let plugin: Promise<() => Promise<Credentials>> | undefined;
  return async (refused) => {
    // Projected tokens and certificates are replaced on disk before they expire.
    if (!fixed || refused || Date.now() - fixed.readAt > REREAD_FILES_MS) {
      fixed = { credentials: readCredentials(user), readAt: Date.now() };
    }
    const { credentials } = fixed;
    if (!user || !(user.fields.exec ?? user.fields['auth-provider'])) return credentials;
    if (!plugin || refused) plugin = loadPlugin(user);
    const issued = await (await plugin)();
    return { ...credentials, ...issued, headers: { ...credentials.headers, ...issued.headers } };
  };
}

/** The PEM in `NAME-data`, or in the file that `NAME` points to. */
export function pemField(entry: Entry | undefined, name: string): string | undefined {
  const inline = textField(entry, `${name}-data`);
  const path = pathField(entry, name);
  return inline ? Buffer.from(inline, 'base64').toString() : path && readText(path);
}

function readCredentials(user: Entry | undefined): Credentials {
  const headers: Credentials['headers'] = {};
  const tokenFile = pathField(user, 'tokenFile');
  const token = tokenFile ? readText(tokenFile).trim() : textField(user, 'token');
  const username = textField(user, 'username');
  if (token) headers.Authorization = `Bearer ${token}`;
  else if (username)
    headers.Authorization = `Basic ${Buffer.from(`${username}:${textField(user, 'password') ?? ''}`).toString('base64')}`;
  const [as, groups] = [textField(user, 'as'), user?.fields['as-groups']];
  if (as) headers['Impersonate-User'] = as;
  if (Array.isArray(groups)) headers['Impersonate-Group'] = groups.map(String);
  return { headers, cert: pemField(user, 'client-certificate'), key: pemField(user, 'client-key') };
}

/** The authenticators keep what they were issued until it expires. */
async function loadPlugin({ fields, folder }: Entry): Promise<() => Promise<Credentials>> {
  const user: User = { name: 'user', exec: execPlugin(fields.exec, folder), authProvider: fields['auth-provider'] };
  const authenticator = user.exec
    ? new (await import('@kubernetes/client-node/dist/exec_auth.js')).ExecAuth()
    : new (await import('@kubernetes/client-node/dist/oidc_auth.js')).OpenIDConnectAuth();
  let pending: Promise<Credentials> | undefined;
  const issue = async () => {
    const issued = { headers: {} };
    try {
      await authenticator.applyAuthentication(user, issued);
      return issued;
    } catch (cause) {
      throw new UserError({
        code: 'cluster/auth-plugin',
        // A parse error would quote the plugin's output, which may hold the token.
        message: `The kubeconfig's credential plugin failed: ${cause instanceof SyntaxError ? 'it printed no JSON' : messageOf(cause).trim()}`,
        fix: 'Log in again, and check that kubectl works with this context.',
      });
    } finally {
      pending = undefined;
    }
  };
  return () => (pending ??= issue());
}

function execPlugin(exec: unknown, folder: string): object | undefined {
  if (!isRecord(exec)) return undefined;
  const command = String(exec.command);
  const info = { apiVersion: exec.apiVersion, kind: 'ExecCredential', spec: { interactive: false } };
  return {
    ...exec,
    command: command.includes('/') ? resolve(folder, command) : command,
    env: [...records(exec.env), { name: 'KUBERNETES_EXEC_INFO', value: JSON.stringify(info) }],
  };
}
