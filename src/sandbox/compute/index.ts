import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import mask from 'json-mask';
import type { KubeObject } from '../../model/object.ts';
import { messageOf } from '../../model/problem.ts';
import { type Effect, Faults } from './faults.ts';
import { Operations } from './operations.ts';
import { Quotas } from './quotas.ts';
import { notFound, Refusal } from './refusal.ts';
import { type Instance, Resources } from './resources.ts';
import type { Call, Route } from './route.ts';
import { routes } from './routes.ts';

export interface ReceivedRequest {
  call: string;
  path: string;
  requestId?: string;
  validateOnly: boolean;
  body: Call['body'];
  /** When it arrived, by `Date.now()`. */
  at: number;
}

/** The part of Compute Engine's REST API that node policies and security policies use. It listens on loopback and asks for no credentials. */
export class ComputeStandIn {
  readonly resources = new Resources();
  readonly operations = new Operations();
  readonly faults = new Faults();
  readonly quotas = new Quotas();
  /** Milliseconds that are added to every request. */
  latency = 0;
  /** Milliseconds until an operation ends. */
  operationTime = 100;
  onRequest: ((request: ReceivedRequest) => void) | undefined;
  readonly #server = createServer((request, response) => this.#serve(request, response));

  static async start(port = 0): Promise<ComputeStandIn> {
    const standIn = new ComputeStandIn();
    await once(standIn.#server.listen({ host: '127.0.0.1', port, backlog: 4096 }), 'listening');
    return standIn;
  }

  /** The value for `TRIMTAB_COMPUTE_ENDPOINT`. */
  get url(): string {
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  async stop(): Promise<void> {
    const closed = once(this.#server.close(), 'close');
    this.#server.closeAllConnections();
    await closed;
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const send = (status: number, body: unknown): void => {
      response.writeHead(status, { 'Content-Type': 'application/json' }).end(JSON.stringify(body));
    };
    try {
      const url = new URL(request.url ?? '/', this.url);
      const body = JSON.parse((await text(request)) || '{}');
      if (url.pathname === '/stand-in/faults') {
        if (request.method === 'DELETE') this.faults.clear();
        else this.faults.inject(body);
        return send(200, {});
      }
      const { route, call } = this.#receive(request.method, url, body);
      await sleep(this.latency);
      if (call.effect?.type === 'hang') return this.faults.onceCleared(() => response.destroy());
      this.#admit(route, call);
      const answer = await route.answer(call, this);
      const fields = url.searchParams.get('fields') ?? request.headers['x-goog-fieldmask'];
      if (call.effect?.type === 'lose-answer') response.destroy();
      else send(200, fields ? (mask(answer, String(fields)) ?? {}) : answer);
    } catch (error) {
      const refusal = error instanceof Refusal ? error : new Refusal(400, 'badRequest', messageOf(error));
      send(refusal.status, refusal.body);
    }
  }

  #receive(method: string | undefined, url: URL, body: Call['body']): { route: Route; call: Call } {
    const [, path = '', project = '', rest] =
      /^\/compute\/v1\/(projects\/([^/]+)\/(.+))$/.exec(decodeURIComponent(url.pathname)) ?? notFound(url.pathname);
    const route = routes.find(({ pattern }) => pattern.test(`${method} ${rest}`)) ?? notFound(path);
    const { location = '', name = '' } = route.pattern.exec(`${method} ${rest}`)?.groups ?? {};
    const requestId = url.searchParams.get('requestId') ?? undefined;
    const validateOnly = url.searchParams.get('validateOnly') === 'true';
    this.onRequest?.({ call: route.call, path, requestId, validateOnly, body, at: Date.now() });

    const effect: Effect | undefined = this.faults.take(route.call, path);
    const failure = effect?.type === 'fail-operation' ? effect.code : undefined;
    const start: Call['start'] = (prepare) =>
      this.operations.start(prepare, { requestId, duration: this.operationTime, failure });
    return { route, call: { path, project, location, name, query: url.searchParams, body, effect, start } };
  }

  #admit(route: Route, { effect, project, location, query }: Call): void {
    if (effect?.type === 'refuse') {
      throw new Refusal(effect.status, effect.reason, `The stand-in was told to answer ${effect.reason}.`);
    }
    this.quotas.draw(route.quota, project, location.replace(/-[a-z]$/, ''));
    const { unreachableZones } = this.faults;
    const isUnreachable = location
      ? unreachableZones.has(location)
      : unreachableZones.size > 0 && query.get('returnPartialSuccess') !== 'true';
    if (isUnreachable) throw new Refusal(503, 'backendError', 'The zone is unreachable.');
  }
}

/** The Node that GKE would register for a VM. */
export function nodeOf(instance: Instance, labels: Record<string, string> = {}): KubeObject {
  const [project, , zone = ''] = instance.selfLink.split('/').slice(-5);
  return {
    apiVersion: 'v1',
    kind: 'Node',
    metadata: {
      name: instance.name,
      labels: { 'topology.kubernetes.io/zone': zone, ...labels },
      annotations: { 'container.googleapis.com/instance_id': instance.id },
    },
    spec: { providerID: `gce://${project}/${zone}/${instance.name}` },
  };
}
