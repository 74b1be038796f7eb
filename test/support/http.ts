import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import { connect } from 'node:net';
import { onTestFinished } from 'vitest';

/** An HTTP server on loopback that goes away when the running test ends. */
export async function serve(listener: RequestListener) {
  const server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return { server, url: `http://127.0.0.1:${server.address().port}` };
}

/** A proxy that joins every tunnel to this port of loopback. `tunnels` has the addresses that were asked for. */
export async function proxyTo(port: number) {
  const { server, url } = await serve(() => {});
  const tunnels: string[] = [];
  server.on('connect', (request, socket) => {
    tunnels.push(request.url);
    const onward = connect(port, '127.0.0.1').on('error', () => socket.destroy());
    socket.on('error', () => onward.destroy()).write('HTTP/1.1 200 OK\r\n\r\n');
    socket.pipe(onward).pipe(socket);
  });
  return { url, tunnels };
}
