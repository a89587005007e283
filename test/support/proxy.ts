import { once } from 'node:events';
import { createServer } from 'node:http';
import { type AddressInfo, connect } from 'node:net';
import { pipeline } from 'node:stream';

/** An HTTP proxy on loopback. Whatever host is asked for, its tunnels lead to `port` on loopback, or without one nowhere. */
export async function startProxy(port?: number) {
  const asked: string[] = [];
  const server = createServer(({ url = '' }, response) => {
    asked.push(url);
    response.writeHead(403).end();
  }).on('connect', ({ url = '' }, socket) => {
    asked.push(url);
    socket.on('error', () => {}).write(`HTTP/1.1 ${port ? '200 OK' : '403 Forbidden'}\r\n\r\n`);
    if (port) pipeline(socket, connect(port, '127.0.0.1'), socket, () => {});
    else socket.end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const env = { http_proxy: url, https_proxy: url, HTTP_PROXY: url, HTTPS_PROXY: url, no_proxy: '', NO_PROXY: '' };
  return { asked, env, stop: () => server.close().closeAllConnections() };
}
