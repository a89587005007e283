import PQueue from 'p-queue';
import type { Logger } from 'pino';
import type { KubeClient } from '../../kube/client.ts';
import { agentLabel, agentName } from '../../model/agent.ts';
import type { KubeObject } from '../../model/object.ts';
import { messageOf } from '../../model/problem.ts';
import type { Settings } from '../../model/settings.ts';
import type { InstallationRef } from '../../state/stored.ts';

type Receiver = NonNullable<Settings['notifications']>[number];

export interface News {
  /** `synced` is logged and becomes an Event, but no notification. */
  event: 'failure' | 'drift' | 'held' | 'synced';
  message: string;
  revision?: string;
}

/** Where the forge shows a commit, and our comment on the pull request that brought it. */
export type Links = Partial<Record<'commitUrl' | 'commentUrl', string>>;

const reasons = { failure: 'SyncFailed', drift: 'Drift', held: 'Held', synced: 'Synced' };
const queueLimit = 100;

/** Tells the log, Kubernetes Events and the Installation's receivers. None of them can delay a sync. */
export class Notifier {
  readonly #client: KubeClient;
  readonly #installationRef: InstallationRef;
  readonly #log: Logger;
  readonly #onDropped: () => void;
  readonly #events = new PQueue({ concurrency: 1 });
  readonly #notifications = new PQueue({ concurrency: 4 });
  #agentUid: string | undefined;

  constructor(client: KubeClient, installationRef: InstallationRef, log: Logger, onDropped: () => void) {
    this.#client = client;
    this.#installationRef = installationRef;
    this.#log = log;
    this.#onDropped = onDropped;
  }

  tell(news: News, receivers: Receiver[] = [], findLinks: () => Promise<Links> = async () => ({})): void {
    const { event, revision, message } = news;
    this.#log[event === 'failure' ? 'error' : 'info']({ event, revision }, message);
    this.#enqueue(this.#events, 'An Event was not recorded', () => this.#record(news));
    for (const receiver of receivers) {
      if (event === 'synced' || (receiver.events && !receiver.events.includes(event))) continue;
      const failure = `A notification to ${receiver.secretRef.name} was not delivered`;
      this.#enqueue(this.#notifications, failure, async () => this.#send(news, receiver, await findLinks()));
    }
  }

  #enqueue(queue: PQueue, failure: string, deliver: () => Promise<unknown>): void {
    const delivery = queue.size < queueLimit ? queue.add(deliver) : Promise.reject(new Error('Too many are waiting.'));
    delivery.catch((error) => {
      this.#log.warn({ error: messageOf(error) }, failure);
      this.#onDropped();
    });
  }

  async #record({ event, message }: News): Promise<unknown> {
    const { installation, namespace } = this.#installationRef;
    const agent = { apiVersion: 'apps/v1', kind: 'Deployment', namespace, name: agentName(installation) };
    // "kubectl describe" finds Events by UID. An agent outside the cluster has no Deployment.
    this.#agentUid ??= (await this.#client.get(agent, { metadataOnly: true }).catch(() => {}))?.metadata.uid ?? '';
    const now = new Date().toISOString();
    return this.#client.create({
      apiVersion: 'v1',
      kind: 'Event',
      metadata: { namespace, name: '', generateName: `${agent.name}.`, labels: { [agentLabel]: installation } },
      involvedObject: { ...agent, uid: this.#agentUid },
      type: event === 'synced' ? 'Normal' : 'Warning',
      reason: reasons[event],
      message: message.slice(0, 1000),
      source: { component: 'trimtab' },
      firstTimestamp: now,
      lastTimestamp: now,
    });
  }

  async #send(news: News, { type, secretRef: { name } }: Receiver, links: Links): Promise<void> {
    const { installation, namespace } = this.#installationRef;
    const ref = { apiVersion: 'v1', kind: 'Secret', namespace, name };
    const secret = await this.#client.get<KubeObject<{ data?: { url?: string } }>>(ref);
    const url = atob(secret?.data?.url ?? '').trim();
    // The URL is a credential, and fetch would quote a malformed one in its error.
    if (!/^https?:\/\/[^@/]+(\/|$)/.test(url) || !URL.canParse(url)) {
      throw new Error(`Secret ${namespace}/${name} needs the key "url", with an HTTP or HTTPS address and no user.`);
    }
    const text = [`trimtab ${installation}: ${news.message.slice(0, 3000)}`, links.commitUrl, links.commentUrl];
    const payload =
      type === 'slack'
        ? { text: escapeForSlack(text.filter(Boolean).join('\n')), mrkdwn: false }
        : { formatVersion: 1, installation, ...news, ...links, time: new Date().toISOString() };
    // Its HTTP client is large, and many agents have no receiver.
    await (await import('./delivery.ts')).deliver(url, payload);
  }
}

function escapeForSlack(text: string): string {
  return text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
}
