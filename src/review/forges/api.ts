import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import PQueue from 'p-queue';
import pRetry from 'p-retry';
import { type Dispatcher, fetch, type Headers, type Response } from 'undici';
import { messageOf, TrimtabError } from '../../model/problem.ts';
import { proxyDispatcher } from '../../programs/dispatcher.ts';
import { ForgeError, isRateLimit, refusalIn } from './forge-error.ts';

export interface ApiOptions {
  /** Without a slash at the end. */
  root: string;
  token(): Promise<string>;
  ca?: string;
  headers?: Record<string, string>;
  /** At most this many in any ten seconds. */
  writesPerTenSeconds?: number;
  signal?: AbortSignal;
}

interface Request {
  method?: 'GET' | 'POST' | 'PUT' | 'PATCH';
  path: string;
  body?: object;
  /** Overrides `ApiOptions.token`. */
  token?: string;
}

interface Answer {
  text: string;
  etag: string | null;
  link: string | null;
}

/** A longer rate limit is an error, and no request is sent until it is over. */
const longestWait = 65_000;
const pageLimit = 100;
/** Node's codes for a server certificate that could not be verified. */
const certificateCodes = /CERT|^UNABLE_TO_VERIFY_LEAF_SIGNATURE$|^INVALID_CA$/;

/** A forge's REST API: paging, conditional requests, retries and rate limits. */
export class Api {
  readonly #options: ApiOptions;
  readonly #dispatcher: Dispatcher;
  readonly #writes: PQueue;
  /** GitHub does not count an answer of "not modified" against the rate limit. */
  readonly #answers = new LRUCache<string, Answer>({ maxSize: 4e6, sizeCalculation: ({ text }) => text.length + 1 });
  /** When the rate limit ends: by `performance.now()` for waiting, and as a date for the message. */
  #rateLimit = { endsAt: 0, date: '' };

  constructor(options: ApiOptions) {
    const { ca, writesPerTenSeconds: intervalCap } = options;
    this.#options = options;
    this.#dispatcher = proxyDispatcher(ca);
    this.#writes = new PQueue({ concurrency: 1, ...(intervalCap && { intervalCap, interval: 10_000 }) });
  }

  async get<T>(path: string, token?: string): Promise<T> {
    return this.#parse(await this.#request({ path, token }));
  }

  async list<T>(path: string): Promise<T[]> {
    const items: T[] = [];
    for (let page = 0, next = path; page < pageLimit; page++) {
      const answer = await this.#request({ path: next });
      items.push(...this.#parse<T[]>(answer));
      // Only the query is taken over: a forge behind a proxy names another host, and our token goes to ours alone.
      const query = /<[^>?]*(\?[^>]*)>;\s*rel="next"/.exec(answer.link ?? '')?.[1];
      if (!query) return items;
      next = path.replace(/\?.*/, '') + query;
    }
    throw new TrimtabError(`${this.#options.root}${path} has more than ${pageLimit} pages.`);
  }

  async write<T>(method: 'POST' | 'PUT' | 'PATCH', path: string, body: object, token?: string): Promise<T> {
    // Getting a token may itself take a write, which must not wait behind this one.
    const request = { method, path, body, token: token ?? (await this.#options.token()) };
    return this.#parse(await this.#writes.add(() => this.#request(request)));
  }

  #parse<T>({ text }: Answer): T {
    try {
      return JSON.parse(text);
    } catch {
      throw new TrimtabError(`${this.#options.root} did not answer with JSON.`, "Check the forge's address.");
    }
  }

  #request(request: Request): Promise<Answer> {
    return pRetry(() => this.#attempt(request), {
      retries: 3,
      minTimeout: 200,
      signal: this.#options.signal,
      // A POST whose answer was lost may have made its comment.
      shouldRetry: ({ error }) =>
        error instanceof ForgeError &&
        (error.code === 429 ? this.#pause <= longestWait : error.isTransient && request.method !== 'POST'),
    });
  }

  get #pause(): number {
    return this.#rateLimit.endsAt - performance.now();
  }

  async #attempt(request: Request): Promise<Answer> {
    const { method = 'GET', path } = request;
    const url = this.#options.root + path;
    if (this.#pause > longestWait) throw this.#rateLimited();
    if (this.#pause > 0) await sleep(this.#pause, undefined, { signal: this.#options.signal });

    const known = method === 'GET' ? this.#answers.get(url) : undefined;
    const { response, text } = await this.#send(url, request, known?.etag);
    const { status, headers } = response;
    if (status === 304 && known) return known;
    if (isRateLimit(status, headers, text)) {
      const pause = pauseAskedIn(headers);
      this.#rateLimit = { endsAt: performance.now() + pause, date: new Date(Date.now() + pause).toISOString() };
      throw this.#rateLimited();
    }
    if (!response.ok) throw refusalIn(`${method} ${url.replace(/\?.*/, '')}`, status, text);
    const answer = { text, etag: headers.get('etag'), link: headers.get('link') };
    // A full last page stays the same when the next one begins, so it is always read anew.
    if (method === 'GET' && answer.etag && !isFullPage(url, text)) this.#answers.set(url, answer);
    else this.#answers.delete(url);
    return answer;
  }

  async #send(url: string, request: Request, etag?: string | null): Promise<{ response: Response; text: string }> {
    const { method = 'GET', body } = request;
    const { root, signal } = this.#options;
    const token = request.token ?? (await this.#options.token());
    const timeout = AbortSignal.timeout(30_000);
    try {
      const response = await fetch(url, {
        method,
        body: body && JSON.stringify(body),
        headers: {
          Accept: 'application/json',
          Authorization: `Bearer ${token}`,
          'User-Agent': 'trimtab',
          ...this.#options.headers,
          ...(body && { 'Content-Type': 'application/json' }),
          ...(etag && { 'If-None-Match': etag }),
        },
        // Following would turn a write into a GET that seems to succeed. Another origin never gets the token.
        redirect: method === 'GET' ? 'follow' : 'manual',
        dispatcher: this.#dispatcher,
        signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
      });
      return { response, text: await response.text() };
    } catch (error) {
      signal?.throwIfAborted();
      const cause = ((error as Error).cause ?? error) as NodeJS.ErrnoException;
      const reason = messageOf(cause).replaceAll(token, '(token)');
      const remedy = certificateCodes.test(String(cause.code)) ? "Give the forge's CA as ca.crt." : undefined;
      throw new ForgeError(0, `Cannot reach ${root}: ${reason}.`, remedy);
    }
  }

  #rateLimited(): ForgeError {
    return new ForgeError(429, `The rate limit of ${this.#options.root} is used up until ${this.#rateLimit.date}.`);
  }
}

function isFullPage(url: string, text: string): boolean {
  const size = new URL(url).searchParams.get('per_page');
  return size !== null && text.startsWith('[') && JSON.parse(text).length >= Number(size);
}

/** With no header to say, GitHub asks for a minute. The reset is measured on the forge's own clock. */
function pauseAskedIn(headers: Headers): number {
  const [remaining, reset] = ['remaining', 'reset'].map(
    (name) => headers.get(`x-ratelimit-${name}`) ?? headers.get(`ratelimit-${name}`),
  );
  const untilReset = remaining === '0' && Number(reset) * 1000 - (Date.parse(headers.get('date') ?? '') || Date.now());
  return Math.max(1000, Number(headers.get('retry-after')) * 1000 || untilReset || 60_000);
}
