import { hash, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';

export interface Refusal {
  status: number;
  reason: string;
}

/** Any port, so that the page also works through a forwarded one. */
const loopbackHost = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/i;

/**
 * The token keeps out other users of this machine. The Host check keeps out a web site whose name has been pointed at
 * loopback. The token is in the address, not in a cookie, which a browser would send to every port of this host.
 */
export function refusalOf({ method, headers }: IncomingMessage, url: URL, token: string): Refusal | undefined {
  if (!loopbackHost.test(headers.host ?? '')) {
    return { status: 403, reason: 'This page answers only to 127.0.0.1 and localhost.' };
  }
  const digest = (text: string): Buffer => hash('sha256', text, 'buffer');
  if (!timingSafeEqual(digest(url.searchParams.get('token') ?? ''), digest(token))) {
    return { status: 401, reason: 'Open the whole address that "trimtab ui" printed. Each run has a new token.' };
  }
  return method === 'GET' ? undefined : { status: 405, reason: 'This page is read-only.' };
}
