import { HealthChecker, type HealthSources } from '../health/checker.ts';
import { objectsInCluster } from '../health/children.ts';
import { type Diagnosis, Explainer } from '../health/explainer.ts';
import { ApiError } from '../kube/api-error.ts';
import type { LiveReader } from '../kube/client.ts';
import { commitMark, type LastChange } from '../model/commit.ts';
import { configurationUsedBy } from '../model/custom-references.ts';
import type { Explanation } from '../model/explanation.ts';
import type { Health } from '../model/health.ts';
import { type KubeObject, keyOf, type ObjectRef, refOf } from '../model/object.ts';
import { type HistoryEntry, listHistory, readHistoryEntry, type SyncSummary } from './history.ts';
import { lastChangeIn } from './last-change.ts';
import type { State } from './state.ts';

/**
 * Explains an installation's objects: the cluster says what is wrong, and the state which commit last changed them.
 * It keeps what it has read, so make a new one for each look.
 */
export class Diagnoser {
  readonly #live: LiveReader;
  readonly #state: State;
  readonly #explainer: Explainer;
  readonly #entries = new Map<number, Promise<HistoryEntry | undefined>>();
  #history: Promise<SyncSummary[]> | undefined;

  constructor(
    live: LiveReader,
    state: State,
    { modules, ofMany }: Pick<HealthSources, 'modules'> & { ofMany?: boolean },
  ) {
    const declarations = state.accepted?.declarations;
    this.#live = live;
    this.#state = state;
    this.#explainer = new Explainer({
      source: objectsInCluster(live),
      checker: new HealthChecker({ modules, declarations, live }),
      isSensitive: (key) => state.inventory.get(key)?.sensitive,
      ofMany,
    });
  }

  /** Reads the object first. `known` is its health as a watch or a wait has found it. */
  async diagnose(ref: ObjectRef, known?: Health): Promise<Diagnosis> {
    const { apiVersion, kind, namespace, name } = ref;
    const bare = (health: Health): Diagnosis => ({
      tree: { apiVersion, kind, namespace, name, ...health, children: [] },
    });
    const object = await this.#live.get(ref, { retries: 1 }).catch((error: unknown) => {
      if (error instanceof ApiError) return error;
      throw error;
    });
    if (object instanceof ApiError) return bare({ state: 'unknown', reason: object.message });
    if (object) return this.diagnoseObject(object, known);
    const mayVanish = this.#state.inventory.get(keyOf(ref))?.selfDeleting;
    return bare(mayVanish ? { state: 'healthy' } : { state: 'progressing', reason: 'it does not exist' });
  }

  async diagnoseObject(object: KubeObject, known?: Health): Promise<Diagnosis> {
    const diagnosis = await this.#explainer.diagnose(object, known);
    const { explanation } = diagnosis;
    if (!explanation) return diagnosis;
    const key = keyOf(refOf(object));
    const [commit, used] = await Promise.all([this.lastCommitOf(key), this.#changedSince(key, object)]);
    return { ...diagnosis, explanation: { ...explanation, commit, used } };
  }

  /** The inventory keeps the sync's revision for good. The rest is known for as long as the history has that sync. */
  async lastCommitOf(key: string): Promise<LastChange | undefined> {
    const { changedIn } = this.#state.inventory.get(key) ?? {};
    if (!changedIn) return undefined;
    const syncs = await this.#syncsOf(key);
    const commit = syncs.find((sync) => sync.commit)?.commit;
    if (changedIn.endsWith('+')) return { id: changedIn.slice(0, -1), ...commit, dirty: true };
    // The first sync of a revision has the commits that came with it, though a held step runs in a later one.
    for (const { number } of syncs.toReversed()) {
      const entry = await this.#entry(number);
      const change = entry && lastChangeIn(entry, key);
      if (change) return change;
    }
    return { id: changedIn, ...commit, orEarlier: true };
  }

  /** Of the objects that this one uses, the one that changed last, if that was after this one did. */
  async #changedSince(key: string, user: KubeObject): Promise<Explanation['used']> {
    const numberOf = async (one: string): Promise<number> => (await this.#syncsOf(one))[0]?.number ?? 0;
    let latest: { number: number; object?: ObjectRef } = { number: await numberOf(key) };
    for (const object of configurationUsedBy(user)) {
      const number = await numberOf(keyOf(object));
      if (number > latest.number) latest = { number, object };
    }
    const { object } = latest;
    const commit = object && (await this.lastCommitOf(keyOf(object)));
    return object && commit && { object, commit };
  }

  /** The syncs of the revision with which an object last changed, the newest first. */
  async #syncsOf(key: string): Promise<SyncSummary[]> {
    const { changedIn } = this.#state.inventory.get(key) ?? {};
    if (!changedIn) return [];
    this.#history ??= listHistory(this.#live, this.#state.installationRef).catch(() => []);
    return (await this.#history).filter((sync) => commitMark(sync) === changedIn && sync.causes.includes('repository'));
  }

  #entry(number: number): Promise<HistoryEntry | undefined> {
    const entry =
      this.#entries.get(number) ??
      readHistoryEntry(this.#live, this.#state.installationRef, number).catch(() => undefined);
    this.#entries.set(number, entry);
    return entry;
  }
}
