import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { messageOf, UserError } from '../base/errors.ts';
import type { Address } from './options.ts';
import type { Runtime } from './runtime.ts';

/** Serves the health probes and the metrics. They answer on every replica, leader or not. */
export async function serveEndpoints(runtime: Runtime): Promise<void> {
  const { options, metrics, watches } = runtime;
  if (options.health) {
    const server = createServer(({ url = '' }, response) => {
      if (!/^\/(?:healthz|readyz)\b/.test(url)) return void response.writeHead(404).end();
      const trouble = watches.trouble();
      response.writeHead(trouble ? 500 : 200).end(trouble ?? 'ok');
    });
    await listen(runtime, server, options.health, 'health probes', '--health-probe-bind-address');
  }
  if (options.metrics) {
    const server = createServer(({ url = '' }, response) => {
      if (!/^\/metrics\b/.test(url)) return void response.writeHead(404).end();
      metrics.createdAt.reset();
      for (const collect of metrics.collectors) collect();
      void metrics.registry
        .metrics()
        .then((text) => response.writeHead(200, { 'content-type': metrics.registry.contentType }).end(text));
    });
    await listen(runtime, server, options.metrics, 'metrics', '--metrics-bind-address');
  }
}

async function listen(
  { log }: Runtime,
  server: Server,
  { host, port }: Address,
  what: string,
  flag: string,
): Promise<void> {
  try {
    await once(server.listen(port, host), 'listening');
  } catch (cause) {
    const message = `Cannot serve ${what}: ${messageOf(cause)}`;
    throw new UserError({
      code: 'operator/port',
      message,
      fix: `Choose another address with ${flag}, or 0 for none.`,
      cause,
    });
  }
  log.info(`serving ${what}`, { port: (server.address() as AddressInfo).port });
}
