import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { createFolder } from '../test/support/repository.ts';
import type { Cluster } from '../test/support/start-cluster.ts';

/** A relay on loopback that delays every packet by 15 ms each way, so that handshakes pay too. */
export async function distant({ kubeconfig, server }: Cluster) {
  const relay = (from: Socket, to: Socket) =>
    from
      .setNoDelay()
      .on('data', (chunk) => setTimeout(() => to.write(chunk), 15))
      .on('close', () => setTimeout(() => to.destroy(), 15))
      .on('error', () => {});
  const listener = createServer((near) => {
    const far = connect(Number(new URL(server).port), '127.0.0.1');
    relay(near, far);
    relay(far, near);
  }).unref();
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  const config = readFileSync(kubeconfig, 'utf8').replace(
    server,
    `https://127.0.0.1:${(listener.address() as AddressInfo).port}`,
  );
  return { kubeconfig: `${createFolder({ config }).path}/config` };
}
