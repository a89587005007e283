import { randomBytes } from 'node:crypto';
import { hasCode } from '../kube/api-error.ts';
import type { KubeClient, LiveReader } from '../kube/client.ts';
import { type Json, parseJson, sameJson, stringifyJson } from '../model/json.ts';
import { labels, stateObjectName } from '../model/names.ts';
import type { InventoryEntry } from '../model/operation.ts';
import type { Accepted } from '../model/plan.ts';
import { Shards } from './shards.ts';
import {
  checkFormat,
  configMapKind,
  type InstallationRef,
  type StateObject,
  secretKind,
  stateMetadata,
  writeOwned,
} from './stored.ts';

export interface JournalEntry {
  status: 'started' | 'finished';
  /** Tells one interrupted run from the next. */
  startedAt?: string;
  /** The task left outputs, in a Secret of their own. */
  outputs?: true;
}

interface Key {
  bytes: Buffer;
  /** Unless it is `stored`, the bytes are a throwaway, which the first apply makes the real key. */
  status: 'stored' | 'absent' | 'unreadable';
}

/** The content of the ConfigMap `trimtab.INSTALLATION.accepted`. */
export interface AcceptedRecord {
  accepted: Accepted;
  /** How many times the installation has accepted a change. Plans and the ConfigMap call it `basis`. */
  generation: number;
  /** The inventory had at least this many entries, once the steps that were under way had run. */
  inventorySize?: number;
}

/** A creation that was sent, or about to be, and never seen to succeed. It may still land after its sender has died. */
export interface UnconfirmedCreation {
  entry: InventoryEntry;
  since: string;
}

/**
 * What the cluster remembers of one installation. It is kept in ConfigMaps, which read-only credentials can read.
 * Setters change this copy, and `save` stores them; only the holder of the apply lock may call either.
 */
export class State {
  readonly installationRef: InstallationRef;
  readonly #inventory: Map<string, InventoryEntry>;
  readonly #shards: Shards;
  readonly #sections = new Map<string, Map<string, unknown>>();
  #head: (AcceptedRecord & { resourceVersion?: string }) | undefined;
  #accepting: Promise<unknown> = Promise.resolve();
  #key: Key;

  static async read(live: LiveReader, installationRef: InstallationRef): Promise<State> {
    const [objects, key] = await Promise.all([listState(live, installationRef), readKey(live, installationRef)]);
    return new State(installationRef, objects, key);
  }

  private constructor(installationRef: InstallationRef, objects: StateObject[], key: Key) {
    const holding = (what: string): StateObject[] =>
      objects.filter(({ metadata }) => metadata.labels?.[labels.state] === what);
    const [head] = holding('accepted');
    this.installationRef = installationRef;
    this.#key = key;
    this.#head = head && { ...parseAccepted(head), resourceVersion: head.metadata.resourceVersion };
    this.#shards = new Shards(installationRef, holding('inventory'));
    this.#inventory = this.#section('object:');
  }

  /** This same copy if nobody has written since, else a new one. */
  async reread(live: LiveReader): Promise<State> {
    const current = (await listState(live, this.installationRef, true)).map(({ metadata }) => metadata.resourceVersion);
    const known = [...this.#shards.resourceVersions, ...(this.#head ? [this.#head.resourceVersion] : [])];
    const isCurrent = this.#shards.isSaved && sameJson(current.sort(), known.sort());
    return isCurrent ? this : State.read(live, this.installationRef);
  }

  /** Absent before the first apply. */
  get accepted(): Accepted | undefined {
    return this.#head?.accepted;
  }

  get generation(): number {
    return this.#head?.generation ?? 0;
  }

  /** A shard has been deleted, or put back from an older backup. */
  get hasLostEntries(): boolean {
    return this.#inventory.size < (this.#head?.inventorySize ?? 0);
  }

  get key(): Buffer {
    return this.#key.bytes;
  }

  get keyStatus(): Key['status'] {
    return this.#key.status;
  }

  /** By inventory key. */
  get inventory(): ReadonlyMap<string, InventoryEntry> {
    return this.#inventory;
  }

  /** By inventory key. They outlast their inventory entries, so that a late object is still pruned. */
  get unconfirmed(): ReadonlyMap<string, UnconfirmedCreation> {
    return this.#section('unconfirmed:');
  }

  setUnconfirmed(key: string, creation: UnconfirmedCreation | undefined): void {
    this.#set('unconfirmed:', key, creation);
  }

  records(module: string): ReadonlyMap<string, Json> {
    return this.#section(`record:${module}:`);
  }

  journal(module: string): ReadonlyMap<string, JournalEntry> {
    return this.#section(`journal:${module}:`);
  }

  setEntry(key: string, entry: InventoryEntry | undefined): void {
    this.#set('object:', key, entry);
  }

  setRecord(module: string, key: string, value: Json | undefined): void {
    this.#set(`record:${module}:`, key, value);
  }

  setJournal(module: string, task: string, entry: JournalEntry | undefined): void {
    this.#set(`journal:${module}:`, task, entry);
  }

  /** For a copy that stands for what might be, and is never stored. */
  assume(accepted: Accepted): void {
    this.#head = { ...this.#head, accepted, generation: this.generation };
  }

  save(client: KubeClient): Promise<void> {
    return this.#shards.save(client);
  }

  /** Stores what `change` makes of the record, if that is different. Calls that overlap take turns. */
  accept(client: KubeClient, change: (now: Partial<AcceptedRecord>) => AcceptedRecord): Promise<void> {
    const write = async (): Promise<void> => {
      const { resourceVersion, ...now } = this.#head ?? {};
      const next = { ...now, ...change(now) };
      if (!sameJson(next, now)) await this.#writeHead(client, next, resourceVersion);
    };
    const written = this.#accepting.then(write, write);
    this.#accepting = written;
    return written;
  }

  /**
   * Makes again whatever of this copy has been deleted from the cluster, and gives the names of those parts.
   * `lastSeen` stands in where this copy is behind. It only creates, so it needs no lock.
   */
  async restore(client: KubeClient, lastSeen: AcceptedRecord | undefined): Promise<string[]> {
    const { installation } = this.installationRef;
    // A batch may add shards while the list is on its way.
    const stored = this.#shards.names;
    const [objects, key] = await Promise.all([
      listState(client, this.installationRef, true),
      readKey(client, this.installationRef),
    ]);
    const present = new Set(objects.map(({ metadata }) => metadata.name));
    const isBehind = (lastSeen?.generation ?? -1) > (this.#head?.generation ?? -1);
    const record = isBehind ? lastSeen : this.#head;
    const isLost = record !== undefined && !present.has(stateObjectName(installation, 'accepted'));
    if (isLost) await this.#writeHead(client, record, undefined);
    const isKeyLost = key.status === 'absent' && this.#key.status === 'stored';
    if (isKeyLost) this.#key.status = 'absent';
    const lostShards = stored.filter((name) => !present.has(name));
    await Promise.all([this.#shards.recreate(client, lostShards), this.storeKey(client)]);
    return [isLost && 'accepted', lostShards.length > 0 && 'inventory', isKeyLost && 'key'].filter(
      (part) => part !== false,
    );
  }

  async #writeHead(
    client: KubeClient,
    { accepted, generation, inventorySize }: AcceptedRecord,
    over: string | undefined,
  ): Promise<void> {
    const metadata = { ...stateMetadata(this.installationRef, 'accepted'), resourceVersion: over };
    const data = {
      accepted: stringifyJson(accepted),
      basis: String(generation),
      inventorySize: String(inventorySize ?? 0),
    };
    const resourceVersion = await writeOwned(client, { ...configMapKind, metadata, data });
    this.#head = { accepted, generation, inventorySize, resourceVersion };
  }

  /** Makes the throwaway key the installation's, so that digests made with it stay good. */
  async storeKey(client: KubeClient): Promise<void> {
    if (this.#key.status !== 'absent') return;
    const data = { key: this.key.toString('base64') };
    try {
      await client.create({ ...secretKind, metadata: stateMetadata(this.installationRef, 'key'), data });
      this.#key.status = 'stored';
    } catch (error) {
      if (!hasCode(error, 409)) throw error;
      this.#key = await readKey(client, this.installationRef);
    }
  }

  #section<T>(prefix: string): Map<string, T> {
    const section = this.#sections.get(prefix) ?? this.#shards.section(prefix);
    this.#sections.set(prefix, section);
    return section as Map<string, T>;
  }

  #set(prefix: string, key: string, value: unknown): void {
    const section = this.#section(prefix);
    if (sameJson([section.has(key), section.get(key)], [value !== undefined, value])) return;
    if (value === undefined) section.delete(key);
    else section.set(key, value);
    this.#shards.set(prefix + key, value);
  }
}

/** Reads the ConfigMap `trimtab.INSTALLATION.accepted`, for those who watch it. */
export function parseAccepted(object: StateObject): AcceptedRecord {
  checkFormat(object);
  const { accepted = '', basis, inventorySize = 0 } = object.data ?? {};
  return { accepted: parseJson(accepted), generation: Number(basis), inventorySize: Number(inventorySize) };
}

async function listState(
  live: LiveReader,
  { installation, namespace }: InstallationRef,
  metadataOnly = false,
): Promise<StateObject[]> {
  const labelSelector = `${labels.stateOf}=${installation},${labels.state} in (accepted,inventory)`;
  const labelled = await live
    .list<StateObject>(configMapKind, { namespace, labelSelector, metadataOnly })
    .catch((error: unknown) => {
      if (hasCode(error, 403))
        error.message += `. trimtab keeps its state there, so the credentials must be able to list ConfigMaps in ${namespace}.`;
      throw error;
    });
  // Only the names are out of reach of everything that a repository can make.
  return labelled.filter(({ metadata }) => metadata.name.startsWith(stateObjectName(installation, '')));
}

async function readKey(live: LiveReader, { installation, namespace }: InstallationRef): Promise<Key> {
  try {
    const secret = await live.get<StateObject>({
      ...secretKind,
      namespace,
      name: stateObjectName(installation, 'key'),
    });
    if (secret?.data?.key) return { bytes: Buffer.from(secret.data.key, 'base64'), status: 'stored' };
    return { bytes: randomBytes(32), status: 'absent' };
  } catch (error) {
    if (!hasCode(error, 403)) throw error;
    return { bytes: randomBytes(32), status: 'unreadable' };
  }
}
