import { once } from 'node:events';
import { request, type RequestOptions } from 'node:https';
import { text } from 'node:stream/consumers';

/** One request to a server on loopback, over a connection of its own. With a body it is a POST. */
export async function callHttps(port: number, path: string, options: RequestOptions & { body?: unknown } = {}) {
  const { body, ...rest } = options;
  const method = body === undefined ? 'GET' : 'POST';
  const sent = request({ host: '127.0.0.1', port, path, method, agent: false, ...rest });
  sent.end(typeof body === 'string' ? body : JSON.stringify(body));
  const [response] = await once(sent, 'response');
  return { status: response.statusCode, body: await text(response) };
}

/** The port that an operator's log lines name for `webhooks` or `metrics`. Throws until there is one. */
export function portIn(lines: readonly string[], what: string): number {
  return JSON.parse(lines.findLast((line) => line.includes(`"serving ${what}"`))).port;
}
