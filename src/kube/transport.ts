import http, { type IncomingMessage } from 'node:http';
import https, { type RequestOptions } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { checkServerIdentity, createSecureContext, type SecureContext } from 'node:tls';
import { urlToHttpOptions } from 'node:url';
import { gunzipSync } from 'node:zlib';
import pRetry from 'p-retry';
import { parseJson, parseJsonObject, stringifyJson } from '../model/json.ts';
import { TrimtabError } from '../model/problem.ts';
import { proxyFor } from '../model/proxy.ts';
import { ApiError, ConnectionError, hasCode, type Status } from './api-error.ts';
import { Credentials, type Identity } from './credentials.ts';
import { type Context, readPem, unusable } from './kubeconfig.ts';

export interface Request {
  method?: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  query?: Record<string, string | number | boolean | undefined>;
  body?: unknown;
  contentType?: string;
  accept?: string;
  headers?: Record<string, string>;
  /** As `namespace/name`. The request is made with this account's rights. */
  serviceAccount?: string;
  /** On 429, 5xx and lost connections. */
  retries?: number;
  /** How long the connection may stay silent. */
  idleTimeout?: number;
  signal?: AbortSignal;
  /** Gets the server's deprecation and admission warnings. */
  onWarning?(warning: string): void;
}

/** The server gives up on a request after 60 s. */
const defaultIdleTimeout = 70_000;
const defaultRetries = 5;
/** Throttling means that the server is well and the request will be served, so it gets longer than errors do. */
const maxThrottledTime = 120_000;

/** Raw JSON over kept connections. client-node's own requests drop fields and open a connection each. */
export class Transport {
  readonly server: string;
  readonly contextName: string;
  /** Run at the moment when a write is sent, on each attempt. One stops it by throwing, or by aborting its signal. */
  readonly writeChecks = new Set<() => void>();
  readonly #context: Context;
  readonly #address: RequestOptions & { secureContext?: SecureContext };
  readonly #credentials: Credentials;
  readonly #compress: boolean;
  readonly #authority: string | undefined;
  #pool: { certificate: string; agent: Promise<http.Agent> } | undefined;
  #clockOffset = 0;
  #hasAnswered = false;

  constructor(context: Context) {
    const { cluster } = context;
    this.server = (cluster.server.includes('://') ? cluster.server : `https://${cluster.server}`).replace(/\/+$/, '');
    this.contextName = context.name;
    if (!/^https?:/i.test(this.server) || !URL.canParse(this.server)) throw unusable(context, 'server');
    const url = new URL(this.server);
    this.#context = context;
    this.#credentials = new Credentials(context);
    const isLoopback = /^(localhost|127\.[\d.]+|\[::1\])$/.test(url.hostname);
    this.#compress = !cluster['disable-compression'] && !isLoopback;
    this.#authority = readPem(cluster['certificate-authority-data'], cluster['certificate-authority']);
    this.#address = {
      ...urlToHttpOptions(url),
      path: url.pathname.replace(/\/$/, ''),
      servername: cluster['tls-server-name']?.toString(),
      rejectUnauthorized: !cluster['insecure-skip-tls-verify'],
    };
  }

  /** The server's clock, to within a second. Leases are judged by it, because clients' clocks differ. */
  serverTime(): number {
    return Date.now() + this.#clockOffset;
  }

  async json<T>(request: Request): Promise<T> {
    const startedAt = performance.now();
    const text = await pRetry(async () => this.#text(await this.open(request), request.signal), {
      retries: request.retries ?? defaultRetries,
      minTimeout: 100,
      maxTimeout: 5000,
      randomize: true,
      signal: request.signal,
      shouldConsumeRetry: ({ error }) => !hasCode(error, 429) || performance.now() - startedAt > maxThrottledTime,
      shouldRetry: async ({ error, attemptNumber }) => {
        // A server that has never answered is most likely the wrong address: say so soon.
        if (error instanceof ConnectionError) return error.isTransient && (this.#hasAnswered || attemptNumber < 3);
        if (!(error instanceof ApiError) || !error.isTransient) return false;
        const pause =
          Math.min(error.retryAfterSeconds * 1000, 30_000) || (error.code === 429 ? 100 * attemptNumber : 0);
        await sleep(pause, undefined, { signal: request.signal });
        return true;
      },
    });
    try {
      return parseJson<T>(text);
    } catch {
      const remedy = "Check the kubeconfig's server, and whether a proxy or a login page answers in its place.";
      throw new TrimtabError(`${this.server} did not answer with JSON, as a Kubernetes API server does.`, remedy);
    }
  }

  /** One attempt, apart from fresh credentials after a 401. The caller reads the body. */
  async open(request: Request): Promise<IncomingMessage> {
    const identity = this.#credentials.current();
    let response = await this.#send(request, await identity);
    if (response.statusCode === 401) {
      response.resume();
      this.#credentials.discard(identity);
      response = await this.#send(request, await this.#credentials.current());
    }
    this.#hasAnswered = true;
    const offset = Date.parse(response.headers.date ?? '') + 500 - Date.now();
    if (!Number.isNaN(offset)) this.#clockOffset = Math.abs(offset) > 1500 ? offset : 0;
    if (request.onWarning && response.headers.warning) {
      for (const warning of response.headersDistinct.warning ?? []) {
        request.onWarning(warning.replace(/^299 \S+ "|"$/g, '').replace(/\\(.)/g, '$1'));
      }
    }
    const code = response.statusCode ?? 0;
    if (code < 300) return response;
    const text = await this.#text(response, request.signal);
    const isJson = response.headers['content-type']?.includes('json');
    const status = (isJson && parseJsonObject<Status>(text)) || {
      message: `The API server answered ${code}: ${text.trim().slice(0, 200)}`,
    };
    throw new ApiError(code, status, Number(response.headers['retry-after']) || 0);
  }

  /** TLS, proxy and credentials, for a protocol of its own such as exec's WebSocket. */
  async requestOptions(): Promise<RequestOptions> {
    const identity = await this.#credentials.current();
    const agent = await this.#agentFor(identity);
    this.checkWrite();
    return { ...this.#address, ...identity, agent };
  }

  /** Requests in flight fail as on a lost connection, and are retried on new ones. */
  async closeConnections(): Promise<void> {
    (await this.#pool?.agent.catch(() => undefined))?.destroy();
  }

  /** Also for a write that goes elsewhere, such as to a cloud. */
  checkWrite(signal?: AbortSignal): void {
    for (const check of this.writeChecks) check();
    signal?.throwIfAborted();
  }

  /** Connections are kept for as long as the client certificate stays the same. */
  #agentFor(identity: Identity): Promise<http.Agent> {
    const certificate = identity.cert ?? '';
    if (this.#pool?.certificate !== certificate) this.#pool = { certificate, agent: this.#createAgent(identity) };
    return this.#pool.agent;
  }

  async #createAgent({ cert, key }: Identity): Promise<http.Agent> {
    // Made once: Node would parse the certificates again for each connection.
    try {
      this.#address.secureContext = createSecureContext({ ca: this.#authority, cert, key });
    } catch {
      throw unusable(this.#context, 'client certificate or key');
    }
    const proxy = this.#context.cluster['proxy-url'] || proxyFor(new URL(this.server), 'all_proxy');
    // A burst of reads opens hundreds of connections, and each that is kept takes memory.
    const pooling = { keepAlive: true, maxFreeSockets: 64 };
    if (!proxy) return new (this.#address.protocol === 'http:' ? http : https).Agent(pooling);
    // The proxy agents forget a host that is an IP address, and would check the certificate against "localhost".
    const host = this.#address.servername ?? this.#address.hostname ?? '';
    this.#address.checkServerIdentity = (_, certificate) => checkServerIdentity(host, certificate);
    return (await import('./proxy.ts')).agentThrough(proxy);
  }

  async #send(request: Request, identity: Identity): Promise<IncomingMessage> {
    const query = Object.entries(request.query ?? {}).filter(([, value]) => value !== undefined);
    const search = query.length > 0 ? `?${new URLSearchParams(query as [string, string][])}` : '';
    const body = request.body === undefined ? undefined : Buffer.from(stringifyJson(request.body));
    const agent = await this.#agentFor(identity);
    const options: RequestOptions = {
      agent,
      ...this.#address,
      auth: identity.auth,
      method: request.method ?? 'GET',
      path: `${this.#address.path}${request.path}${search}`,
      signal: request.signal,
      timeout: request.idleTimeout ?? (this.#hasAnswered ? defaultIdleTimeout : 10_000),
      headers: {
        'User-Agent': 'trimtab',
        Accept: request.accept ?? 'application/json',
        ...request.headers,
        ...(request.serviceAccount ? impersonating(identity.headers, request.serviceAccount) : identity.headers),
        ...(this.#compress && !request.query?.watch && { 'Accept-Encoding': 'gzip' }),
        ...(body && { 'Content-Type': request.contentType ?? 'application/json', 'Content-Length': body.length }),
      },
    };
    return new Promise((resolve, reject) => {
      const outgoing = (options.protocol === 'http:' ? http : https).request(options, resolve);
      outgoing.on('timeout', () => outgoing.destroy(new Error('no answer in time')));
      outgoing.on('error', (error) => reject(this.#failure(error, request.signal)));
      if (options.method === 'GET' || request.query?.dryRun) return void outgoing.end(body);
      const write = (): void => {
        try {
          this.checkWrite(request.signal);
          outgoing.end(body);
        } catch (error) {
          reject(error);
          outgoing.destroy();
        }
      };
      // Node would queue the write behind the handshake, and send it however long that takes.
      outgoing.once('socket', (socket) => {
        if (!socket.connecting) write();
        else socket.once(options.protocol === 'http:' ? 'connect' : 'secureConnect', write);
      });
    });
  }

  #text(response: IncomingMessage, signal: AbortSignal | undefined): Promise<string> {
    const chunks: Buffer[] = [];
    return new Promise<void>((resolve, reject) => {
      response.on('data', (chunk: Buffer) => chunks.push(chunk));
      response.on('error', (error) => reject(this.#failure(error, signal)));
      response.on('end', resolve);
    }).then(() => {
      const body = Buffer.concat(chunks);
      return (response.headers['content-encoding'] === 'gzip' ? gunzipSync(body) : body).toString();
    });
  }

  #failure(error: Error, signal: AbortSignal | undefined): unknown {
    return signal?.aborted ? signal.reason : new ConnectionError(this.server, error);
  }
}

/** Whoever the kubeconfig impersonates must not lend the account their groups. */
function impersonating<Headers extends object>(headers: Headers, serviceAccount: string): Record<string, string> {
  const own = Object.entries(headers).filter(([name]) => !name.startsWith('Impersonate-'));
  return {
    ...Object.fromEntries(own),
    'Impersonate-User': `system:serviceaccount:${serviceAccount.replace('/', ':')}`,
  };
}
