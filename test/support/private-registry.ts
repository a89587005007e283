import { once } from 'node:events';
import { createServer as createProxy } from 'node:http';
import { type AddressInfo, connect, type Socket } from 'node:net';
import { TLSSocket } from 'node:tls';
import { selfSignedPem } from './certificate.ts';
import type { Registry } from './registry.ts';

/** A company's network: a proxy that leads only to `host`, which is the registry behind a certificate of its own. */
export async function behindProxy(registry: Registry, host: string) {
  const pem = await selfSignedPem('Company CA', [host]);
  const proxy = createProxy((_, response) => response.writeHead(403).end());
  proxy.on('connect', ({ url }, socket: Socket) => {
    socket.on('error', () => {});
    if (url !== `${host}:443`) return void socket.end('HTTP/1.1 403 Forbidden\r\n\r\n');
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    const outer = new TLSSocket(socket, { isServer: true, key: pem, cert: pem });
    const inner = connect(Number(registry.host.split(':')[1]), '127.0.0.1');
    for (const end of [outer, inner]) end.on('error', () => {}).on('close', () => [outer.destroy(), inner.destroy()]);
    outer.pipe(inner).pipe(outer);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`;
  const variables = Object.entries({ HTTPS_PROXY: url, HTTP_PROXY: url, NO_PROXY: '127.0.0.1' });
  return {
    ca: pem.slice(pem.indexOf('-----BEGIN CERTIFICATE')),
    env: Object.fromEntries(
      variables.flatMap(([name, value]) => [name, name.toLowerCase()].map((its) => [its, value])),
    ),
    stop: () => void proxy.close(),
  };
}
