import { once } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import https, { type RequestOptions } from 'node:https';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { createFolder } from './repository.ts';
import type { Cluster } from './start-cluster.ts';

/** `drop` closes before forwarding; `lose-answer` after the server has acted; a number is an HTTP status. */
export type Fault = 'drop' | 'lose-answer' | number | { delay: number };

export type Decide = (request: IncomingMessage) => Fault | undefined;

/** Passes requests on to a server, from a port on loopback. `decide` may pick a fault for each. */
export async function startFaultyRelay(target: RequestOptions, decide: Decide, refusalHeaders = {}) {
  const { request } = target.protocol === 'http:' ? http : https;
  const requests: string[] = [];
  const watches = new Set<() => void>();

  const server = http.createServer(async (incoming, response) => {
    requests.push(`${incoming.method} ${incoming.url}`);
    const fault = decide(incoming);
    if (fault === 'drop') return response.destroy();
    if (typeof fault === 'number') {
      response.writeHead(fault, { 'Content-Type': 'application/json', ...refusalHeaders });
      return response.end(JSON.stringify({ kind: 'Status', code: fault, message: `injected ${fault}` }));
    }
    if (typeof fault === 'object') await sleep(fault.delay);
    const headers = { ...incoming.headers, ...target.headers };
    const outgoing = request({ ...target, method: incoming.method, path: incoming.url, headers }, (answer) => {
      if (fault === 'lose-answer') {
        answer.destroy();
        return response.destroy();
      }
      response.writeHead(answer.statusCode!, answer.headers).flushHeaders();
      return pipeline(answer, response, () => {});
    });
    outgoing.on('error', () => response.destroy());
    incoming.pipe(outgoing);
    const cut = () => response.destroy();
    if (incoming.url!.includes('watch=')) watches.add(cut);
    return response.on('close', () => watches.delete(cut));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  return {
    server,
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    requests,
    cutWatches: () => [...watches].map((cut) => cut()).length,
    stop() {
      server.close();
      server.closeAllConnections();
    },
  };
}

/** Stands between trimtab and the API server, as an administrator. */
export async function startFaultyProxy({ client }: Pick<Cluster, 'client'>, decide: Decide = () => undefined) {
  const options = await client.transport.requestOptions();
  const headers = { host: new URL(client.server).host, ...options.headers };
  const relay = await startFaultyRelay({ ...options, headers }, decide);
  const config = {
    clusters: [{ name: 'proxy', cluster: { server: relay.url } }],
    contexts: [{ name: 'proxy', context: { cluster: 'proxy' } }],
    'current-context': 'proxy',
  };
  return { ...relay, kubeconfig: join(createFolder({ kubeconfig: config }).path, 'kubeconfig') };
}
