import type { KubeClient } from '../kube/client.ts';
import { Watch } from '../kube/watch.ts';
import { labels } from '../model/names.ts';
import { describe } from '../model/object.ts';
import type { ModuleEntry } from '../planner/module-entry.ts';
import type { ViewData } from '../planner/module-view-data.ts';
import { shownPlan } from '../render/shown-plan.ts';
import { listHistory, readHistoryEntry } from '../state/history.ts';
import { resultsOf } from '../state/history-entry.ts';
import { readOverview } from '../state/overview.ts';
import { explainTheRest } from '../state/overview-explanations.ts';
import { State } from '../state/state.ts';
import { listLimit } from '../state/status.ts';
import { configMapKind, type InstallationRef } from '../state/stored.ts';
import { readPendingPlan } from '../state/stored-plan.ts';
import { Feed } from './feed.ts';
import { followOutages } from './heartbeat.ts';
import { HistoryIndex } from './history-index.ts';
import { managedObjectsIn } from './managed-objects.ts';
import { ObjectReader } from './object-reader.ts';
import type { Inventory, ManagedObject, ObjectDetails, SectionName, Sections, ShownSync } from './sections.ts';

/** By what an object of state holds. */
const sectionOfState: Record<string, SectionName> = {
  status: 'overview',
  control: 'overview',
  pending: 'plan',
  history: 'history',
  accepted: 'inventory',
  inventory: 'inventory',
};

/** An agent that dies writes nothing: its Lease just runs out. */
const leaderCheckEvery = 5000;

/** With the kinds of its module. */
type ModuleViewData = ViewData & { kinds: string[] };

/** Follows one installation, and only reads. */
export class Observatory {
  readonly feed: Feed;
  readonly #client: KubeClient;
  readonly #installationRef: InstallationRef;
  readonly #signal: AbortSignal;
  readonly #viewData: ModuleViewData[];
  readonly #reader: ObjectReader;
  readonly #index: HistoryIndex;
  #state: State | undefined;
  #objects: ManagedObject[] = [];
  #overview: Sections['overview'] | undefined;
  #history: Sections['history'] = [];

  static async open(
    connection: KubeClient,
    installationRef: InstallationRef,
    { modules, signal }: { modules: ModuleEntry[]; signal: AbortSignal },
  ): Promise<Observatory> {
    const client = connection.until(signal);
    const viewData: ModuleViewData[] = [];
    for (const entry of modules) {
      if (!entry.viewData) continue;
      // A module reports changes only after `follow`, by when the observatory exists.
      const onChange = (): void => void observatory.feed.refresh(data.section);
      const data: ViewData = await entry.viewData({
        client,
        installation: installationRef.installation,
        onChange,
        signal,
      });
      viewData.push({ ...data, kinds: entry.kinds });
    }
    const observatory: Observatory = new Observatory(client, installationRef, { modules, viewData, signal });
    return observatory;
  }

  private constructor(
    client: KubeClient,
    installationRef: InstallationRef,
    { modules, viewData, signal }: { modules: ModuleEntry[]; viewData: ModuleViewData[]; signal: AbortSignal },
  ) {
    this.#client = client;
    this.#installationRef = installationRef;
    this.#viewData = viewData;
    this.#signal = signal;
    this.#reader = new ObjectReader(client, modules);
    this.#index = new HistoryIndex(client, installationRef);
    const readers: { [Name in SectionName]: () => Promise<Sections[Name]> } = {
      overview: () => this.#readOverview(),
      plan: () => readPendingPlan(client, installationRef).then((plan) => (plan ? shownPlan(plan) : null)),
      history: () => this.#readHistory(),
      inventory: () => this.#readInventory(),
    };
    this.feed = new Feed({ ...readers, ...Object.fromEntries(viewData.map(({ section, read }) => [section, read])) });
  }

  start(): void {
    const refresh = (names: string[]): void => {
      for (const name of new Set(names)) void this.feed.refresh(name);
    };
    const all = Object.values(sectionOfState);
    const watch = new Watch<{ section?: SectionName; version?: string }>(this.#client, configMapKind, {
      namespace: this.#installationRef.namespace,
      labelSelector: `${labels.stateOf}=${this.#installationRef.installation}`,
      metadataOnly: true,
      signal: this.#signal,
      select: ({ metadata }) => ({
        section: sectionOfState[metadata.labels?.[labels.state] ?? ''],
        version: metadata.resourceVersion,
      }),
      onChange: (_, now, before) => {
        const section = (now ?? before)?.section;
        if (section) refresh([section]);
      },
    });
    // Without the watch, as for credentials that may only get and list, the timer keeps the page current.
    const tick = (): void => refresh([...(watch.error ? all : ['overview']), ...this.feed.failed]);
    const timer = setInterval(tick, leaderCheckEvery);
    this.#signal.addEventListener('abort', () => clearInterval(timer));
    void followOutages(this.#client, this.#installationRef, (outage) => {
      this.feed.publish('outage', outage);
      if (!outage) refresh(all);
    });
    this.feed.publish('outage', null);
    refresh(all);
  }

  /** Answers for what is too large to send before somebody asks. Undefined if there is no such query or subject. */
  async query(name: string, subject: string): Promise<unknown> {
    if (name === 'sync') return this.#readSync(Number(subject));
    if (name === 'syncs') return this.#index.search(this.#history, subject);
    if (name === 'changes') return this.#index.changesTo(this.#history, subject);
    if (name === 'object') return this.#readObject(subject);
    return this.#viewData.find(({ queries }) => Object.hasOwn(queries, name))?.queries[name]?.(subject);
  }

  async #readSync(number: number): Promise<ShownSync | undefined> {
    const entry = await readHistoryEntry(this.#client, this.#installationRef, number);
    return entry && { ...entry, plan: shownPlan(entry.plan), results: resultsOf(entry) };
  }

  async #readHistory(): Promise<Sections['history']> {
    this.#history = await listHistory(this.#client, this.#installationRef);
    return this.#history;
  }

  /** Only for a managed object: the page's address must not open the rest of the cluster. */
  async #readObject(key: string): Promise<ObjectDetails | undefined> {
    const object = this.#objects.find(({ id }) => id === key);
    if (!object || !this.#state) return undefined;
    const { leader, unhealthy = [] } = this.#overview ?? {};
    const known = leader ? unhealthy.find((report) => describe(report) === describe(object)) : undefined;
    return this.#reader.details(this.#state, object, known);
  }

  async #readOverview(): Promise<Sections['overview']> {
    const overview = await readOverview(this.#client, this.#installationRef);
    const state = this.#state;
    if (state) await explainTheRest(overview, (ref, known) => this.#reader.explanation(state, ref, known));
    const { leader, revision, health, unhealthy = [] } = overview;
    const isWatched = Boolean(leader && revision) && health !== 'unknown';
    this.#overview = { ...overview, isRestHealthy: isWatched && unhealthy.length < listLimit };
    return this.#overview;
  }

  async #readInventory(): Promise<Inventory> {
    this.#state = await (this.#state?.reread(this.#client) ?? State.read(this.#client, this.#installationRef));
    const { accepted, inventory } = this.#state;
    const declared = [...new Set(accepted?.declarations.map(({ kind }) => kind))];
    for (const { kinds, follow } of this.#viewData) {
      follow(kinds.some((kind) => declared.includes(kind)) ? accepted?.settings : undefined);
    }

    const objects = managedObjectsIn(inventory);
    this.#objects = objects;
    if (!accepted) return { declared, objects };
    const { mode, targetNamespaces, sync } = accepted.settings;
    return { settings: { mode, targetNamespaces, approval: sync.approval, drift: sync.drift }, declared, objects };
  }
}
