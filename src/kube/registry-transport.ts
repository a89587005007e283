import { once } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { checkServerIdentity } from 'node:tls';
import { urlToHttpOptions } from 'node:url';
import pRetry from 'p-retry';
import readBody from 'raw-body';
import { messageOf } from '../model/problem.ts';
import { proxyFor } from '../model/proxy.ts';
import { trustedAuthorities } from './authorities.ts';
import { agentThrough } from './proxy.ts';
import { type Answer, maxAnswerBytes, type RegistryRequest, RegistryUnavailable, type Send } from './registry-http.ts';

const maxRedirects = 10;
const isBusy = (status: number): boolean => status === 429 || status >= 500;

interface Bounds {
  /** For each attempt, in milliseconds. */
  timeout: number;
  maxBytes: number;
  retries?: number;
}

/**
 * For downloads. helm cannot be given a password: it sends it to any host that an index names, and keeps it on a redirect
 * to another port or scheme.
 */
export function transport(ca: string | undefined, stop?: AbortSignal): Send {
  const bounds = { timeout: 120_000, maxBytes: 2 * maxAnswerBytes };
  const deadline = AbortSignal.timeout(bounds.timeout);
  const signal = stop ? AbortSignal.any([stop, deadline]) : deadline;
  const send = sender(ca, bounds);
  return (url, request) => send(url, { ...request, signal });
}

const sendBriefly = sender(undefined, { timeout: 20_000, maxBytes: maxAnswerBytes });

/** For small answers. One that says nothing about what the registry holds is a `RegistryUnavailable`. */
export async function askRegistry(url: URL, request: RegistryRequest): Promise<Answer> {
  try {
    const answer = await sendBriefly(url, request);
    if (isBusy(answer.status)) throw new Error(`it answered ${answer.status}`);
    return answer;
  } catch (error) {
    throw new RegistryUnavailable(`Cannot read ${url}: ${messageOf((error as Error).cause ?? error)}.`);
  }
}

/**
 * Requests as helm makes them, with the environment's proxy and the machine's CAs, and `ca` besides. It tries again after
 * 429, 5xx and lost connections.
 */
export function sender(ca: string | undefined, { timeout, maxBytes, retries = 3 }: Bounds): Send {
  let authorities: Promise<string[]> | undefined;

  async function open(url: URL, { method, headers, form, body, signal }: RegistryRequest): Promise<IncomingMessage> {
    const proxy = proxyFor(url, 'all_proxy');
    const isTls = url.protocol === 'https:';
    if (isTls) authorities ??= trustedAuthorities().then((known) => (ca ? [...known, ca] : known));
    const request = (isTls ? https : http).request(url, {
      method: form || body ? 'POST' : method,
      headers: {
        'user-agent': 'trimtab',
        ...headers,
        ...(form && { 'content-type': 'application/x-www-form-urlencoded' }),
      },
      agent: proxy ? agentThrough(proxy) : false,
      ca: await authorities,
      // The proxy agents forget a host that is an IP address, and would check the certificate against "localhost".
      checkServerIdentity: (_, certificate) => checkServerIdentity(urlToHttpOptions(url).hostname ?? '', certificate),
      signal,
    });
    // A later error also ends the response, which reports it.
    request.on('error', () => {}).end(form?.toString() ?? body);
    return (await once(request, 'response'))[0];
  }

  const follow: Send = async (start, request) => {
    const { authorization: _, ...anonymous } = request.headers ?? {};
    for (let url = start, redirects = 0; redirects <= maxRedirects; redirects++) {
      const response = await open(url, url.origin === start.origin ? request : { ...request, headers: anonymous });
      const { statusCode: status = 0, headers } = response;
      const body = await (status === 200
        ? readUpTo(response, request.maxBytes ?? maxBytes)
        : Promise.resolve(Buffer.alloc(0))
      ).finally(() => response.destroy());
      if (status >= 300 && status < 400 && headers.location && !request.form && !request.body)
        url = new URL(headers.location, url);
      else return { url, status, headers: new Headers(headers as Record<string, string>), body };
    }
    throw new Error(`it redirects more than ${maxRedirects} times`);
  };

  return (url, request) => {
    const { signal } = request;
    const attempt = async (number: number): Promise<Answer> => {
      const deadline = AbortSignal.timeout(timeout);
      const answer = await follow(url, { ...request, signal: signal ? AbortSignal.any([signal, deadline]) : deadline });
      if (number <= retries && isBusy(answer.status)) throw Object.assign(new Error('it is busy'), { code: 'EBUSY' });
      return answer;
    };
    const shouldRetry = ({ error }: { error: NodeJS.ErrnoException }): boolean =>
      /^(EBUSY|ECONNRESET|ECONNREFUSED|EPIPE|EAI_AGAIN|ABORT_ERR)$/.test(error.code ?? '');
    return pRetry(attempt, { retries, minTimeout: 120, shouldRetry, signal });
  };
}

function readUpTo(response: IncomingMessage, limit: number): Promise<Buffer> {
  return readBody(response, { limit }).catch((error) => {
    throw error.type === 'entity.too.large' ? new Error(`it is past the size limit of ${limit / 2 ** 20} MiB`) : error;
  });
}

/** The body of a good answer. `home` is the origin that gets the password, if there is one. */
export function bodyOf({ url: { origin, pathname }, status, body }: Answer, home?: string): Buffer {
  if (status === 200) return body;
  const lacksPassword = home && origin !== home && (status === 401 || status === 403);
  const words = [status, http.STATUS_CODES[status]].filter(Boolean).join(' ');
  // The query is left out, because that of a signed URL is a credential.
  throw new Error(
    `${origin}${pathname} answered ${words}${lacksPassword ? `, and the password is sent only to ${home}` : ''}`,
  );
}
