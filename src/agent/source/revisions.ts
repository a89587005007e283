import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { KubeClient } from '../../kube/client.ts';
import { Alarm } from '../../model/alarm.ts';
import { backoff } from '../../model/backoff.ts';
import { digestOf } from '../../model/digest.ts';
import { invalid, messageOf, TrimtabError } from '../../model/problem.ts';
import type { DataFileOwner, Loaded, Resolved } from '../../model/repository.ts';
import { memoryCache } from '../../source/content-cache.ts';
import type { GitCredentials } from '../../source/git-credentials.ts';
import { loadRepository } from '../../source/load.ts';
import { Mirror } from '../../source/mirror.ts';
import { readAgeKeys } from '../../state/age-keys.ts';
import type { AgentOptions } from '../options.ts';
import { AppLogin } from './app-login.ts';

type Pins = ReadonlyMap<string, Resolved>;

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
  /** Counts how often a commit has come to mean something else. */
  reloads = 0;
  onChange: () => void = () => {};
  readonly #path: string;
  readonly #appLogin: AppLogin;
  readonly #client: KubeClient;
  readonly #modules: DataFileOwner[];
  readonly #signal: AbortSignal;
  readonly #alarm: Alarm;
  readonly #loaded = new Map<string, { commit: string; pinned?: Pins; loaded: Loaded }>();
  readonly #inTurn = pLimit(1);
  readonly #cache = memoryCache();
  readonly #obtaining = new Map<string, Promise<string>>();
  #moves = 0;
  #epoch = 0;

  constructor({ source, folder }: AgentOptions, client: KubeClient, modules: DataFileOwner[], signal: AbortSignal) {
    this.mirror = new Mirror(
      join(folder, 'trimtab-mirror'),
      { ...source, credentials: () => this.gitCredentials() },
      signal,
    );
    this.#path = source.path;
    this.#appLogin = new AppLogin(source.url, signal);
    this.#client = client;
    this.#modules = modules;
    this.#signal = signal;
    this.#alarm = new Alarm(signal);
  }

  gitCredentials(): Promise<GitCredentials> {
    return this.#appLogin.withToken(this.credentials);
  }

  async follow(): Promise<void> {
    for (let failures = 0; !this.#signal.aborted; failures = this.error ? failures + 1 : 0) {
      await this.fetch();
      // Apps' sources are followed here too, where a slow one delays no repair.
      if (await this.refresh(true).catch(() => false)) this.onChange();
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

  /** A commit that cannot be fetched is one more that does not load. `pinned` holds Apps' sources to what they stood for. */
  async load(commit: string, pinned?: Pins): Promise<Loaded> {
    const key = pinned ? `${commit} ${digestOf([...pinned])}` : commit;
    const load = async (): Promise<Loaded> => {
      const known = this.#loaded.get(key) ?? { commit, pinned, loaded: await this.#read(commit, pinned) };
      this.#loaded.set(key, known);
      return known.loaded;
    };
    // In turn, so that two callers that want one commit parse it once.
    return this.#loaded.get(key)?.loaded ?? this.#inTurn(load);
  }

  /** Loads again each commit whose Apps have read something that has changed since. Gives whether there was one. */
  async refresh(isThorough: boolean): Promise<boolean> {
    const before = this.reloads;
    for (const [key, known] of [...this.#loaded]) {
      if ((await known.loaded.repository?.isCurrent?.(isThorough)) !== false) continue;
      const loaded = await this.#read(known.commit, known.pinned);
      if (this.#loaded.get(key) !== known || !loaded.repository) continue;
      this.#loaded.set(key, { ...known, loaded });
      this.reloads++;
    }
    return this.reloads > before;
  }

  #read(commit: string, pinned: Pins | undefined): Promise<Loaded> {
    const read = async (): Promise<Loaded> =>
      loadRepository({
        path: join(this.mirror.folder, this.#path),
        ref: commit === this.head ? commit : await this.#obtain(commit),
        modules: this.#modules,
        cache: this.#cache,
        pinned,
        ageKeys: ({ value }) => readAgeKeys(this.#client, value),
        readLive: (ref) => this.#client.get(ref),
        signal: this.#signal,
      });
    return read().catch((error): Loaded => {
      this.#signal.throwIfAborted();
      return { revision: commit, problems: [invalid(messageOf(error))], notices: [] };
    });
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
    for (const [key, { commit, loaded }] of this.#loaded) {
      if (!loaded.repository || !commits.includes(commit)) this.#loaded.delete(key);
    }
  }

  async ancestorsOf(commit: string): Promise<string[]> {
    const listed = await this.mirror.git(['rev-list', '--max-count=30', `${commit}^@`]);
    return listed.split('\n').filter(Boolean);
  }
}
