import { createHmac } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Broadcast, maxQueuedBytes } from '../../src/modules/scanners/broadcast.ts';
import { ScanQueue } from '../../src/modules/scanners/scan/queue.ts';

const signal = new AbortController().signal;

test('a failure backs off for longer each time, and holds no slot meanwhile', async () => {
  vi.useFakeTimers({ toFake: ['performance'] });
  onTestFinished(() => void vi.useRealTimers());
  const queue = new ScanQueue({ concurrency: 1, backoff: 1000, onEnd() {}, signal });
  const broken = vi.fn(() => Promise.reject(new Error('No such image.')));
  const sound = vi.fn(async () => {});
  const triesAfter = async (wait: number) => {
    vi.advanceTimersByTime(wait);
    queue.request('broken', broken);
    queue.request('broken', broken);
    queue.request('sound', sound);
    await queue.idle();
    return broken.mock.calls.length;
  };
  expect([
    await triesAfter(0),
    await triesAfter(999),
    await triesAfter(1),
    await triesAfter(1999),
    await triesAfter(1),
  ]).toEqual([1, 1, 2, 2, 3]);
  expect(sound).toHaveBeenCalledTimes(5);
  expect(queue.setback('broken')).toEqual({ type: 'failed', message: 'No such image.' });
});

/** A webhook that gives these answers in turn, and then 200. */
async function broadcastTo(...answers: number[]) {
  const received: { headers: any; body: string }[] = [];
  const server = createServer(async (request, response) => {
    received.push({ headers: request.headers, body: await text(request) });
    response.writeHead(answers.shift() ?? 200, { location: '/elsewhere' }).end();
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close());
  const live: any = { get: async () => ({ data: { signingKey: btoa('key\n'), 'header.X-Team': btoa('platform') } }) };
  const target = { url: `http://127.0.0.1:${(server.address() as any).port}`, secretRef: { name: 'hook' } };
  const outcomes: string[] = [];
  const broadcast = new Broadcast(live, { scope: {}, trivy: {} } as any, target, {
    retries: 1,
    onEnd: (outcome) => outcomes.push(outcome),
    signal,
  });
  return { broadcast, received, outcomes };
}

test('payloads are signed, retried under one id, and stay in order', async () => {
  const { broadcast, received, outcomes } = await broadcastTo(503, 200, 307);
  for (const name of ['first', 'redirected', 'last']) broadcast.send('update', { name });
  broadcast.send('delete', { name: 'unasked' });
  await broadcast.drained();

  expect(received.map(({ body }) => JSON.parse(body).name)).toEqual(['first', 'first', 'redirected', 'last']);
  expect(outcomes).toEqual(['delivered', 'failed', 'delivered']);
  const { headers, body } = received[1]!;
  expect(headers).toMatchObject({
    'x-team': 'platform',
    'x-trimtab-delivery': received[0]!.headers['x-trimtab-delivery'],
    'x-trimtab-signature': `sha256=${createHmac('sha256', 'key').update(`${headers['x-trimtab-timestamp']}.${body}`).digest('hex')}`,
  });
});

test('a full queue drops what is new, and says so', async () => {
  const { broadcast, outcomes } = await broadcastTo();
  const report = { text: 'x'.repeat(maxQueuedBytes * 0.6) };
  broadcast.send('update', report);
  broadcast.send('update', report);
  await broadcast.drained();
  expect(outcomes).toEqual(['dropped', 'delivered']);
});
