import { existsSync, readdirSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { createSecureContext, rootCertificates, type SecureContext } from 'node:tls';
import { messageOf, UserError } from '../base/errors.ts';
import { readText } from '../base/files.ts';
import { dockerFolder } from './credentials.ts';

/** Node ignores the system's authorities, where a company's own is usually installed. */
const SYSTEM_BUNDLES = ['/etc/ssl/certs/ca-certificates.crt', '/etc/pki/tls/certs/ca-bundle.crt', '/etc/ssl/cert.pem'];

/** The authorities to trust for a host, and its client certificate, from the places where Docker and Podman look. */
export function trustFor(host: string, env: NodeJS.ProcessEnv): SecureContext {
  const folders = [
    dockerFolder(env),
    join(env.HOME || homedir(), '.config/containers'),
    '/etc/docker',
    '/etc/containers',
  ]
    .map((folder) => join(folder, 'certs.d', host))
    .filter((folder) => existsSync(folder));
  try {
    const files = folders.flatMap((folder) => readdirSync(folder).map((name) => join(folder, name)));
    const bundles = [env.NODE_EXTRA_CA_CERTS, env.SSL_CERT_FILE || SYSTEM_BUNDLES.find((path) => existsSync(path))];
    const authorities = [...bundles, ...files.filter((path) => path.endsWith('.crt'))];
    const client = files.find((path) => path.endsWith('.cert'));
    return createSecureContext({
      ca: [...rootCertificates, ...authorities.flatMap((path) => (path && existsSync(path) ? [readText(path)] : []))],
      ...(client && { cert: readText(client), key: readText(client.replace(/\.cert$/, '.key')) }),
    });
  } catch (cause) {
    throw new UserError({
      code: 'registry/bad-certificates',
      message: `Cannot use the certificates for ${host}: ${messageOf(cause)}`,
      fix: `Check the PEM files in ${[...folders, '$NODE_EXTRA_CA_CERTS', '$SSL_CERT_FILE'].join(', ')}.`,
      cause,
    });
  }
}
