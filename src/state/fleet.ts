import pTimeout from 'p-timeout';
import { KubeClient } from '../kube/client.ts';
import type { ConnectionOptions } from '../kube/kubeconfig.ts';
import { longestDelay } from '../model/alarm.ts';
import { messageOf } from '../model/problem.ts';
import type { FleetRow } from './fleet-row.ts';
import { installationsIn } from './locate.ts';
import { readOverview } from './overview.ts';
import type { InstallationRef } from './stored.ts';

export interface FleetOptions extends ConnectionOptions, Partial<InstallationRef> {
  /** For each cluster, in milliseconds. */
  timeout: number;
}

/** Reads the installations of any context of a kubeconfig, and keeps the connections. */
export class Fleet {
  readonly #options: FleetOptions;
  readonly #clients = new Map<string, KubeClient>();
  readonly #closed = new AbortController();

  constructor(options: FleetOptions) {
    this.#options = options;
  }

  clientOf(context: string): KubeClient {
    const { kubeconfig } = this.#options;
    const client = this.#clients.get(context) ?? KubeClient.connect({ kubeconfig, context }, this.#closed.signal);
    this.#clients.set(context, client);
    return client;
  }

  /** Requests to a silent cluster would otherwise keep the process alive for a minute. */
  close(): void {
    this.#closed.abort();
  }

  /** Never throws: what cannot be read is a row. */
  async read(context: string): Promise<FleetRow[]> {
    const { timeout } = this.#options;
    const deadline = new AbortController();
    const reading = async (): Promise<FleetRow[]> => {
      const client = this.clientOf(context).until(deadline.signal);
      const wanted = (await installationsIn(client, this.#options.namespace)).filter(
        ({ installation }) => installation === (this.#options.installation ?? installation),
      );
      const rows = wanted.map((ref) =>
        readOverview(client, ref).catch((error) => ({ ...ref, error: messageOf(error) })),
      );
      return (await Promise.all(rows)).map((row) => ({ context, ...row }));
    };
    const milliseconds = Math.min(Math.max(1, timeout), longestDelay);
    return pTimeout(reading(), { milliseconds, message: `No answer within ${timeout / 1000} s.` })
      .catch((error) => [{ context, error: messageOf(error) }])
      .finally(() => deadline.abort());
  }
}
