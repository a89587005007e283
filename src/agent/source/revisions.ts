import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { KubeClient } from '../../kube/client.ts';
import { Alarm } from '../../model/alarm.ts';
import { backoff } from '../../model/backoff.ts';
import { invalid, messageOf, TrimtabError } from '../../model/problem.ts';
import type { DataFileOwner, Loaded } from '../../model/repository.ts';
import { memoryCache } from '../../source/content-cache.ts';
import type { GitCredentials } from '../../source/git-credentials.ts';
import { loadRepository } from '../../source/load.ts';
import { Mirror } from '../../source/mirror.ts';
import { readAgeKeys } from '../../state/age-keys.ts';
import type { AgentOptions } from '../options.ts';

const firstRetry = 1000;
const compactEvery = 200;
/** Enough for the mirror to say whether it has a commit. */
const outagePatience = 1000;

/** Follows the remote, apart from the loop, so that a slow or absent git server delays no repair. */
export class Revisions {
  readonly mirror: Mirror;
  /** The last that was fetched. */
  head: string | undefined;
  /** Why the last fetch failed. */
  error: string | undefined;
  credentials: GitCredentials = {};
  interval = 60_000;
  onChange: () => void = () => {};
  readonly #path: string;
  readonly #client: KubeClient;
  readonly #modules: DataFileOwner[];
  readonly #signal: AbortSignal;
  readonly #alarm: Alarm;
  readonly #loaded = new Map<string, Loaded>();
  readonly #inTurn = pLimit(1);
  readonly #cache = memoryCache();
  readonly #obtaining = new Map<string, Promise<string>>();
  #moves = 0;
  #epoch = 0;

  constructor({ source, folder }: AgentOptions, client: KubeClient, modules: DataFileOwner[], signal: AbortSignal) {
    this.mirror = new Mirror(
      join(folder, 'trimtab-mirror'),
      { ...source, credentials: () => this.credentials },
      signal,
    );
    this.#path = source.path;
    this.#client = client;
    this.#modules = modules;
    this.#signal = signal;
    this.#alarm = new Alarm(signal);
  }

  async follow(): Promise<void> {
    for (let failures = 0; !this.#signal.aborted; failures = this.error ? failures + 1 : 0) {
      await this.fetch();
      await this.#alarm.sleep(
        this.error ? backoff(failures, { first: firstRetry, longest: this.interval }) : this.interval,
      );
    }
  }

  /** However often this is called during a fetch, one more follows. */
  fetchSoon(): void {
    this.#alarm.ring();
  }

  setInterval(interval: number): void {
    if (interval < this.interval) this.fetchSoon();
    this.interval = interval;
  }

  /**
   * Another replica may have applied newer commits since the last fetch, and following that fetch would undo them.
   * Only one that starts after this call sets the head again.
   */
  forgetHead(): void {
    this.head = undefined;
    this.#epoch++;
    this.fetchSoon();
  }

  async fetch(): Promise<void> {
    const epoch = this.#epoch;
    const fetched = await this.mirror.fetchHead().then(
      (head) => ({ head, error: undefined }),
      (error) => ({ head: this.head, error: messageOf(error) }),
    );
    if ((epoch !== this.#epoch && !fetched.error) || this.#signal.aborted) return;
    const { head, error } = this;
    Object.assign(this, fetched);
    if (head !== this.head || error !== this.error) this.onChange();
    if (head !== this.head && ++this.#moves % compactEvery === 0) await this.mirror.compact().catch(() => {});
  }

  /** A commit that cannot be fetched is one more that does not load. */
  async load(commit: string): Promise<Loaded> {
    // In turn, so that two callers that want one commit parse it once.
    return this.#loaded.get(commit) ?? this.#inTurn(() => this.#loaded.get(commit) ?? this.#load(commit));
  }

  async #load(commit: string): Promise<Loaded> {
    const read = async (): Promise<Loaded> =>
      loadRepository({
        path: join(this.mirror.folder, this.#path),
        ref: commit === this.head ? commit : await this.#obtain(commit),
        modules: this.#modules,
        cache: this.#cache,
        ageKeys: ({ value }) => readAgeKeys(this.#client, value),
        readLive: (ref) => this.#client.get(ref),
        signal: this.#signal,
      });
    const loaded = await read().catch((error): Loaded => {
      this.#signal.throwIfAborted();
      return { revision: commit, problems: [invalid(messageOf(error))], notices: [] };
    });
    this.#loaded.set(commit, loaded);
    return loaded;
  }

  /** A server that does not answer takes a minute to fail. Once one fetch has failed, repairs wait for no other. */
  async #obtain(commit: string): Promise<string> {
    const obtaining =
      this.#obtaining.get(commit) ?? this.mirror.obtain(commit).finally(() => this.#obtaining.delete(commit));
    this.#obtaining.set(commit, obtaining);
    do {
      const obtained = await Promise.race([obtaining, sleep(outagePatience, undefined, { ref: false })]);
      if (obtained) return obtained;
    } while (!this.error);
    obtaining.then(() => this.onChange()).catch(() => {});
    throw new TrimtabError(this.error);
  }

  /** A failed load is never kept for long, because a key or a remote base may have been missing. */
  keepOnly(commits: (string | undefined)[]): void {
    for (const [commit, { repository }] of this.#loaded) {
      if (!repository || !commits.includes(commit)) this.#loaded.delete(commit);
    }
  }

  async ancestorsOf(commit: string): Promise<string[]> {
    const listed = await this.mirror.git(['rev-list', '--max-count=30', `${commit}^@`]);
    return listed.split('\n').filter(Boolean);
  }
}
