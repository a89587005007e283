import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import assets from '../generated/live-page.js';
import { messageOf, TrimtabError } from '../model/problem.ts';
import { pageJson, renderPage } from '../render/html-page.ts';
import { keepAliveEvery } from '../render/keep-alive.ts';
import type { Feed } from './feed.ts';
import { refusalOf } from './guard.ts';
import type { Observatory } from './observatory.ts';
import type { PageData } from './sections.ts';

const host = '127.0.0.1';

const safetyHeaders = {
  'Cache-Control': 'no-store',
  // The page carries the rest of its policy; this part works only as a header.
  'Content-Security-Policy': "frame-ancestors 'none'",
  'Cross-Origin-Opener-Policy': 'same-origin',
  'Cross-Origin-Resource-Policy': 'same-origin',
  'Referrer-Policy': 'no-referrer',
  'X-Content-Type-Options': 'nosniff',
};

/** A page, the sections that it follows, and the answers to what it asks. A URL sends the browser there. */
export interface Site {
  page: string;
  feed: Feed;
  query(name: string, of: string): Promise<unknown>;
}

interface Listening {
  port: number;
  signal: AbortSignal;
}

export function serve(observatory: Observatory, pageData: PageData, listening: Listening): Promise<string> {
  const plainText = 'This page needs JavaScript. "trimtab status" shows the same in a terminal.';
  const title = `${pageData.installation} · trimtab`;
  const page = renderPage({ title, assets, data: pageData, plainText, isLive: true });
  return serveSite({ page, feed: observatory.feed, query: async (name, of) => observatory.query(name, of) }, listening);
}

/** Listens until `signal` is aborted. Gives the address of the page, with its token. */
export async function serveSite(site: Site, { port, signal }: Listening): Promise<string> {
  const token = randomBytes(24).toString('base64url');
  const respond = async (request: IncomingMessage, response: ServerResponse): Promise<void> => {
    const url = new URL(`http://${host}${request.url}`);
    const refusal = refusalOf(request, url, token);
    if (refusal) return send(response, refusal.status, 'text/plain', refusal.reason);
    if (url.pathname === '/') return send(response, 200, 'text/html', site.page);
    if (url.pathname === '/api/events') return stream(response, site.feed);
    const [, query] = /^\/api\/(.+)/.exec(url.pathname) ?? [];
    const found = query && (await site.query(query, url.searchParams.get('of') ?? ''));
    if (found instanceof URL) response.writeHead(303, { ...safetyHeaders, Location: found.href }).end();
    else if (found) send(response, 200, 'application/json', pageJson(found));
    else send(response, 404, 'text/plain', 'It is not there, or no longer.');
  };
  const server = createServer((request, response) =>
    respond(request, response).catch((error) => send(response, 502, 'text/plain', messageOf(error))),
  );
  signal.addEventListener('abort', () => server.close().closeAllConnections());
  await once(server.listen(port, host), 'listening').catch((error) => {
    throw new TrimtabError(`Cannot listen on ${host}:${port}: ${error.code}.`, 'Choose another --port, or none.');
  });
  return `http://${host}:${(server.address() as AddressInfo).port}/?token=${token}`;
}

function begin(response: ServerResponse, status: number, type: string): ServerResponse {
  return response.writeHead(status, { ...safetyHeaders, 'Content-Type': `${type}; charset=utf-8` });
}

function send(response: ServerResponse, status: number, type: string, body: string): void {
  begin(response, status, type).end(body);
}

/** Server-sent events. A reader that falls behind gets only the latest of each section. */
function stream(response: ServerResponse, feed: Feed): void {
  const unsent = new Map<string, string>();
  const flush = (): void => {
    for (const [name, json] of unsent) {
      if (response.writableNeedDrain) return;
      unsent.delete(name);
      response.write(`data: {"${name}":${json}}\n\n`);
    }
  };
  begin(response, 200, 'text/event-stream').write('retry: 1000\n\n');
  const unlisten = feed.listen((name, json) => {
    unsent.set(name, json);
    flush();
  });
  const timer = setInterval(() => response.writableNeedDrain || response.write('data: {}\n\n'), keepAliveEvery);
  response.on('drain', flush).on('close', () => {
    unlisten();
    clearInterval(timer);
  });
}
