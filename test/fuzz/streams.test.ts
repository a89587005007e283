// Answers that come in parts: a watch's lines and a forge's pages.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Readable } from 'node:stream';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { Watch } from '../../src/kube/watch.ts';
import { Api } from '../../src/review/forges/api.ts';
import { cases, jumble, oneOf } from './fuzzing.ts';

test('a watch reports every whole event, wherever its bytes are split, and not the one that is cut off', async () => {
  const texts = fc.array(jumble([...'é😀\n"\u2028a']), { minLength: 1 });
  const property = fc.asyncProperty(texts, fc.integer({ min: 1, max: 90 }), async (values, size) => {
    const events = values.map((value, index) => ({
      type: 'ADDED',
      object: { metadata: { name: `n${index}` }, value },
    }));
    const bytes = Buffer.from(`${events.map((event) => `${JSON.stringify(event)}\n`).join('')}{"type":"ADDED","obj`);
    const chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) =>
      bytes.subarray(at * size, (at + 1) * size),
    );
    const response = Readable.from(chunks, { objectMode: false, highWaterMark: 1 });
    const kind = { apiVersion: 'v1', kind: 'ConfigMap' };
    const client: any = {
      discovery: async () => ({ findAnyVersion: () => ({ ...kind, plural: 'configmaps' }) }),
      pages: () => [{ items: [], resourceVersion: '1' }],
      transport: { open: async () => response },
    };
    const [seen, over] = [[] as unknown[], new AbortController()];
    const onChange = (_: string, value: unknown) => seen.push(value);
    new Watch(client, kind, {
      select: (object) => object.value,
      onChange,
      onError: (error) => seen.push(error),
      signal: over.signal,
    });
    await once(response, 'close');
    over.abort();
    await expect.poll(() => seen, { interval: 1 }).toEqual(values);
  });
  await fc.assert(property, cases(50));
});

test('a list follows the link to the next page, wherever in the header it is', async () => {
  let linksOf: (page: number) => string;
  const server = createServer(({ url }, response) => {
    const page = Number(/page=(\d+)/.exec(url!)?.[1] ?? 1);
    response.setHeader('Link', linksOf(page)).end(JSON.stringify([page]));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const root = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const api = new Api({ root, token: async () => 'token' });

  const relations = fc.shuffledSubarray(['next', 'prev', 'first', 'last'], { minLength: 4 });
  const property = fc.asyncProperty(relations, oneOf(',', ', '), oneOf(1, 2, 3), async (order, comma, last) => {
    linksOf = (page) => {
      const pages: Record<string, number> = { next: page + 1, prev: page - 1, first: 1, last };
      const links = order.filter((rel) => pages[rel]! >= 1 && pages[rel]! <= last);
      return links.map((rel) => `<${root}/items?labels=a,b&page=${pages[rel]}>; rel="${rel}"`).join(comma);
    };
    expect(await api.list('/items')).toEqual([1, 2, 3].slice(0, last));
  });
  await fc.assert(property, cases(20));
});
