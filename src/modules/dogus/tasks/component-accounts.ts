import { text } from 'node:stream/consumers';
import { ApiError } from '../../../kube/api-error.ts';
import { TrimtabError } from '../../../model/problem.ts';
import { TaskFailed } from '../../../planner/module-task.ts';
import { contentsOf, type DataObject } from '../ecosystem.ts';
import { kinds, providerLabel, refTo } from '../names.ts';
import type { ExecPod } from './pods.ts';
import { type PlainRequest, relay } from './relay.ts';
import { retryable, type TaskContext, waitUntil } from './run.ts';

const prefix = 'ces.cloudogu.com/serviceaccount-';

type Provider = { service: string; address: string; port: string; path: string; key: string };

async function providerOf(run: TaskContext, component: string): Promise<Provider> {
  const { client, dogu } = run;
  const labelSelector = `${providerLabel}=${component}`;
  const { metadata, spec } = await waitUntil(run, async () => {
    const [service, other] = await client.list(kinds.service, { namespace: dogu.namespace, labelSelector });
    if (other) throw new TrimtabError(`More than one Service has the label ${labelSelector}.`);
    return service ?? `no Service has the label ${labelSelector}`;
  });
  const setting = (name: string, fallback: string): string => metadata.annotations?.[prefix + name] ?? fallback;
  const [port, path] = [setting('port', '8080'), setting('path', '/serviceaccounts')];
  // Whoever can annotate the Service must not be able to steer a request with trimtab's rights elsewhere.
  if (!/^\d+$/.test(port) || !/^(\/[\w-][\w.-]*)+\/?$/.test(path)) {
    throw new TrimtabError(`Service ${metadata.name} has no plain port and path in its ${prefix}* annotations.`);
  }
  const secret = setting('secret-name', '');
  const key =
    secret &&
    contentsOf(await client.get<DataObject>(refTo('secret', dogu.namespace, secret))).get(
      setting('secret-key', 'apiKey'),
    );
  if (!key) throw new TrimtabError(`Service ${metadata.name} names no Secret that holds its API key.`);
  const { clusterIP = 'None' } = spec as { clusterIP?: string };
  const address = clusterIP === 'None' ? metadata.name : clusterIP;
  return { service: metadata.name, address, port, path: path.replace(/\/$/, ''), key };
}

/** The API server's proxy works from outside the cluster too. */
async function throughProxy(
  { client, dogu, signal }: TaskContext,
  { service, port }: Provider,
  request: PlainRequest,
): Promise<{ status: number; text: string }> {
  const proxy = await client.path(refTo('service', dogu.namespace, `${service}:${port}`), 'proxy');
  try {
    return {
      status: 200,
      text: await text(await client.transport.open({ ...request, path: proxy + request.path, signal })),
    };
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    return { status: error.code, text: error.message };
  }
}

/** One attempt, as the request may not be safe to repeat. The answer's text never reaches an error. */
async function ask(
  run: TaskContext,
  component: string,
  pod: ExecPod | undefined,
  { path, ...rest }: Omit<PlainRequest, 'headers'>,
): Promise<string> {
  const provider = await retryable(providerOf(run, component));
  const request = { ...rest, path: provider.path + path, headers: { 'X-Ces-Sa-Api-Key': provider.key } };
  const { status, text } = await (pod ? relay(run, pod, provider, request) : throughProxy(run, provider, request));
  if (status < 300 || (status === 404 && request.method === 'DELETE')) return text;
  const wasRefused = status < 500 || (!pod && /no endpoints available|connection refused/.test(text));
  throw new (wasRefused ? TaskFailed : TrimtabError)(`The account API of ${component} answered ${status}.`);
}

export async function createComponentAccount(
  run: TaskContext,
  component: string,
  params: string[],
  pod?: ExecPod,
): Promise<Map<string, string> | undefined> {
  const answer = await ask(run, component, pod, {
    method: 'POST',
    path: '',
    body: { consumer: run.dogu.name, params },
  });
  try {
    const pairs = Object.entries<string>(JSON.parse(answer));
    return pairs.length > 0 && pairs.every(([, value]) => typeof value === 'string') ? new Map(pairs) : undefined;
  } catch {
    // The parser's message would quote the credentials.
    return undefined;
  }
}

export async function revokeComponentAccount(run: TaskContext, component: string, pod?: ExecPod): Promise<void> {
  await ask(run, component, pod, { method: 'DELETE', path: `/${run.dogu.name}` });
}
