import { createHmac, randomUUID } from 'node:crypto';
import PQueue from 'p-queue';
import pRetry, { AbortError } from 'p-retry';
import type { LiveReader } from '../../kube/client.ts';
import { maxAnswerBytes, type Send } from '../../kube/registry-http.ts';
import { sender } from '../../kube/registry-transport.ts';
import { messageOf } from '../../model/problem.ts';
import type { Config } from './config.ts';
import { readCaBundle, readOwnSecret } from './scan/credentials.ts';

export interface BroadcastOptions {
  retries: number;
  /** Called once for each payload, with its outcome. */
  onEnd(outcome: 'delivered' | 'failed' | 'dropped', reason?: string): void;
  signal: AbortSignal;
}

export const maxQueuedBytes = 32 * 1024 * 1024;
const accessLifetime = 60_000;

interface Access {
  /** The Secret's. */
  values: Record<string, string>;
  send: Send;
  readAt: number;
}

/** Posts changed reports to a webhook, one at a time so that they arrive in order. */
export class Broadcast {
  readonly wantsDeleted: boolean;
  readonly #live: LiveReader;
  readonly #config: Config;
  readonly #target: NonNullable<Config['broadcast']>;
  readonly #options: BroadcastOptions;
  readonly #queue = new PQueue({ concurrency: 1 });
  #queuedBytes = 0;
  #known: Access | undefined;

  constructor(live: LiveReader, config: Config, target: NonNullable<Config['broadcast']>, options: BroadcastOptions) {
    this.#live = live;
    this.#config = config;
    this.#target = target;
    this.#options = options;
    this.wantsDeleted = target.sendDeleted === true;
  }

  send(verb: 'update' | 'delete', report: object): void {
    if (verb === 'delete' && !this.wantsDeleted) return;
    const { onEnd } = this.#options;
    const body = Buffer.from(JSON.stringify(this.wantsDeleted ? { verb, operatorObject: report } : report));
    if (this.#queuedBytes + body.length > maxQueuedBytes) {
      onEnd('dropped', 'The queue is full.');
      return;
    }
    this.#queuedBytes += body.length;
    void this.#queue.add(async () => {
      await this.#deliver(body).then(
        () => onEnd('delivered'),
        (error: Error) => onEnd('failed', messageOf(error.cause ?? error)),
      );
      this.#queuedBytes -= body.length;
    });
  }

  /** Resolves once every payload has had its outcome. */
  drained(): Promise<void> {
    return this.#queue.onIdle();
  }

  #deliver(body: Buffer): Promise<void> {
    const { retries, signal } = this.#options;
    const id = randomUUID();
    const attempt = async (): Promise<void> => {
      const headers = await this.#headersFor(id, body);
      // It follows no redirect, which would take the headers somewhere that the repository does not name.
      const { status } = await (await this.#access()).send(new URL(this.#target.url), { headers, body, signal });
      if (status >= 200 && status < 300) return;
      const isTransient = status >= 500 || [408, 429].includes(status);
      throw new (isTransient ? Error : AbortError)(`The webhook answered ${status}.`);
    };
    return pRetry(attempt, { retries, minTimeout: 500, maxTimeout: 60_000, signal });
  }

  /** Read again now and then, so that a rotated key or CA takes effect. */
  async #access(): Promise<Access> {
    if (!this.#known || performance.now() > this.#known.readAt + accessLifetime) {
      const values = await readOwnSecret(this.#live, this.#config, this.#target.secretRef.name, 'signingKey');
      const send = sender(await readCaBundle(this.#live, this.#config), {
        timeout: 30_000,
        maxBytes: maxAnswerBytes,
        retries: 0,
      });
      this.#known = { values, send, readAt: performance.now() };
    }
    return this.#known;
  }

  async #headersFor(id: string, body: Buffer): Promise<Record<string, string>> {
    const { signingKey = '', ...values } = (await this.#access()).values;
    const custom = Object.entries(values).filter(([key]) => key.startsWith('header.'));
    // The request would fail too, on every retry.
    const broken = custom.find(([, value]) => /[^\t\x20-\x7e]/.test(value));
    if (broken) throw new AbortError(`The Secret's key ${broken[0]} is not one line of ASCII.`);
    const timestamp = String(Math.floor(Date.now() / 1000));
    return {
      ...Object.fromEntries(custom.map(([key, value]) => [key.slice('header.'.length), value])),
      'Content-Type': 'application/json',
      'X-Trimtab-Delivery': id,
      'X-Trimtab-Timestamp': timestamp,
      'X-Trimtab-Signature': `sha256=${createHmac('sha256', signingKey).update(`${timestamp}.`).update(body).digest('hex')}`,
    };
  }
}
