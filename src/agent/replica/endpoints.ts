import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server } from 'node:http';
import type { Logger } from 'pino';
import { messageOf } from '../../model/problem.ts';
import { type HookTopic, hookSizeLimit, isAuthentic, topicOf } from './hooks.ts';

export interface Endpoints {
  /** Why this replica should be restarted, if it should. */
  whyUnhealthy(): string | undefined;
  /** Why this replica should get no traffic, if it should not. */
  whyUnready(): string | undefined;
  metrics(): Promise<string>;
  hookSecret(): string | undefined;
  onHook(topic: HookTopic): Promise<void>;
}

type Answer = [code: number, text: string];

/** Probes, metrics and hooks. Plans and state are read from the cluster, under its RBAC, and never from here. */
export async function serveEndpoints(host: string, port: number, endpoints: Endpoints, log: Logger): Promise<Server> {
  const server = createServer({ requestTimeout: 30_000, headersTimeout: 10_000 }, async (request, response) => {
    const [code, text] = await answer(request, endpoints).catch((error): Answer => {
      log.warn({ error: messageOf(error) }, 'A request failed');
      return [503, 'Try again.'];
    });
    response.writeHead(code, { 'Content-Type': 'text/plain; version=0.0.4; charset=utf-8' });
    response.end(text.endsWith('\n') ? text : `${text}\n`);
  });
  server.maxConnections = 256;
  await once(server.listen(port, host), 'listening');
  return server;
}

async function answer(request: IncomingMessage, endpoints: Endpoints): Promise<Answer> {
  const probe = (trouble: string | undefined): Answer => (trouble ? [503, trouble] : [200, 'ok']);
  switch (request.url?.replace(/\/?(\?.*)?$/, '')) {
    case '/healthz':
      return probe(endpoints.whyUnhealthy());
    case '/readyz':
      return probe(endpoints.whyUnready());
    case '/metrics':
      return [200, await endpoints.metrics()];
    case '/hook':
      return answerHook(request, endpoints);
    default:
      return [404, 'There are /healthz, /readyz, /metrics and /hook.'];
  }
}

async function answerHook(request: IncomingMessage, endpoints: Endpoints): Promise<Answer> {
  if (request.method !== 'POST') return [405, 'Hooks are sent with POST.'];
  const secret = endpoints.hookSecret();
  if (!secret) return [403, 'Hooks are off, because the git Secret has no hookSecret.'];
  if (Number(request.headers['content-length']) > hookSizeLimit) return [413, 'The payload is over 25 MiB.'];
  if (!(await isAuthentic(request, secret))) return [401, 'The signature or token is missing or wrong.'];
  const topic = topicOf(request.headers);
  if (!topic) return [200, 'Nothing follows from this event.'];
  await endpoints.onHook(topic);
  return [202, 'Accepted.'];
}
