import { stat } from 'node:fs/promises';
import { isDefinition } from '../../model/defined-kinds.ts';
import { digestOf } from '../../model/digest.ts';
import { canonicalJson, type JsonObject, objectsAt } from '../../model/json.ts';
import { isSecret, type KubeObject } from '../../model/object.ts';
import type { ModulePlan, ObserveContext } from '../../planner/module.ts';
import { programPath } from '../../programs/index.ts';
import type { Chart } from './chart/load.ts';
import { type Traits, traitsOf } from './chart/traits.ts';
import type { ReleaseObject } from './items.ts';
import type { Ask } from './lookup/answers.ts';
import type { Release } from './release.ts';
import {
  decodeMemo,
  encodeMemo,
  type Memo,
  type OpenRender,
  type SealedRender,
  type StoredItem,
  unseal,
} from './render-memo.ts';
import type { Lookup } from './run-helm.ts';

export interface Items {
  items: ReleaseObject[];
  lookups: Lookup[];
}

interface Kept extends Memo<OpenRender | SealedRender> {
  /** The ids of the renders that the cluster has. Absent if it cannot store any. */
  stored?: string[];
  /** An apply may have stored others since. */
  isUnsure?: boolean;
}

/** Enough for the accepted release, and a change to it that waits. */
const rendersInMemory = 3;

/**
 * Saves running helm for what has been rendered before. Renders are kept in the agent's memory, and as memos in the
 * cluster, where a plan on any machine finds them. They may hold secret values, so none is written to a file.
 */
export class RenderStore {
  readonly #context: ObserveContext;
  readonly #memory: Map<string, Kept>;
  readonly #opened = new Map<string, Promise<Kept>>();
  readonly #used = new Map<string, Set<OpenRender>>();
  #memos: ReturnType<ObserveContext['memos']> | undefined;
  #helm: Promise<number> | undefined;

  constructor(context: ObserveContext) {
    this.#context = context;
    this.#memory = (context.cache.get('renders') as Map<string, Kept> | undefined) ?? new Map();
    context.cache.set('renders', this.#memory);
  }

  async traitsOf({ id }: Release, chart: Chart): Promise<Traits> {
    const kept = await this.#open(id);
    if (kept.chart?.digest !== chart.digest) kept.chart = { digest: chart.digest, traits: await traitsOf(chart) };
    return kept.chart.traits;
  }

  /** What `render` gives, or gave for the same inputs and the same answers to its lookups. */
  async items(release: Release, given: unknown, ask: Ask | undefined, render: () => Promise<Items>): Promise<Items> {
    // The size tells versions of helm apart without running it, and is the same on another machine.
    this.#helm ??= programPath('helm').then(async (path) => (await stat(path)).size);
    const [kept, inputs] = [await this.#open(release.id), digestOf([await this.#helm, given])];
    const { keyedDigest } = this.#context;
    const keyedInputs = keyedDigest(inputs);
    let found: OpenRender | undefined;
    for (const one of kept.renders) {
      const answers = !found && one.inputs === keyedInputs && (await answersIfSame(one.lookups, ask, keyedDigest));
      if (answers) found = 'items' in one ? one : unseal(one, keyedDigest([inputs, answers]));
    }
    if (!found) {
      const made = await render();
      const lookups = made.lookups.map((lookup) => ({ ...lookup, answer: keyedDigest(lookup.answer) }));
      found = {
        id: digestOf([keyedInputs, lookups]),
        inputs: keyedInputs,
        lookups,
        key: keyedDigest([inputs, made.lookups.map(({ answer }) => answer)]),
        items: made.items.map((item) => pack(item, release)),
      };
    }
    kept.renders = [found, ...kept.renders.filter(({ id }) => id !== found.id)].slice(0, rendersInMemory);
    this.#used.set(release.id, (this.#used.get(release.id) ?? new Set()).add(found));
    return { items: found.items.map((item) => unpack(item, release)), lookups: found.lookups };
  }

  /** Forgets which renders a release has used in this plan, before it is rendered once more. */
  startOver({ id }: Release): void {
    this.#used.delete(id);
  }

  /** What to store of the releases that were planned, and what to drop. A repair does not wait for that. */
  async memos(declared: Release[], planned: Release[]): Promise<ModulePlan['memos']> {
    if (this.#context.changed) return [];
    const ids = new Set(declared.map(({ id }) => id));
    const gone = [...this.#memory.keys()].filter((id) => !ids.has(id));
    for (const id of gone) this.#memory.delete(id);
    const listed = await (gone.length > 0 || ids.size === 0 ? this.#list() : this.#memos);
    const written = planned.flatMap(({ id }) => {
      const [kept, renders] = [this.#memory.get(id), [...(this.#used.get(id) ?? [])]];
      if (!kept?.stored || renders.every((one) => kept.stored?.includes(one.id))) return [];
      kept.isUnsure = true;
      return [{ name: id, content: () => encodeMemo({ chart: kept.chart, renders }) }];
    });
    return [...written, ...[...(listed?.keys() ?? [])].filter((name) => !ids.has(name)).map((name) => ({ name }))];
  }

  #list(): ReturnType<ObserveContext['memos']> {
    this.#memos ??= this.#context.memos();
    return this.#memos;
  }

  #open(id: string): Promise<Kept> {
    const open = async (): Promise<Kept> => {
      const known = this.#memory.get(id);
      if (known && (!known.isUnsure || this.#context.changed)) return known;
      const memos = await this.#list();
      const memo = decodeMemo(memos?.get(id));
      const isTooLarge = memos?.get(id)?.length === 0;
      const stored = memos && !isTooLarge ? memo.renders.map((one) => one.id) : undefined;
      const kept = { ...(known ?? memo), stored, isUnsure: false };
      this.#memory.set(id, kept);
      return kept;
    };
    this.#opened.set(id, this.#opened.get(id) ?? open());
    return this.#opened.get(id) as Promise<Kept>;
  }
}

/**
 * The digests of the lookups' answers, unless one has changed. They are asked in the chart's order, since what it asks
 * next may depend on an answer. helm's run reports a failure.
 */
async function answersIfSame(
  lookups: Lookup[],
  ask: Ask | undefined,
  keyedDigest: ObserveContext['keyedDigest'],
): Promise<string[] | undefined> {
  const answers: string[] = [];
  for (const lookup of lookups) {
    const answer = await ask?.(lookup.query).then(digestOf, () => undefined);
    if (answer === undefined || keyedDigest(answer) !== lookup.answer) return undefined;
    answers.push(answer);
  }
  return answers;
}

function pack({ object, position, ...item }: ReleaseObject, { declaration }: Release): StoredItem {
  const isLarge = isDefinition(object) && !item.again && !item.events;
  return {
    ...item,
    object: isLarge ? withoutSchemas(object) : object,
    json: isLarge ? canonicalJson(object) : undefined,
    position: position === declaration.position ? undefined : position,
  };
}

/** A plan changes Secrets and what holds generated values, and so gets copies of those. The rest is shared. */
function unpack(item: StoredItem, { declaration }: Release): ReleaseObject {
  const { object, again, position = declaration.position } = item;
  const copies = again || isSecret(object) ? structuredClone({ object, again }) : undefined;
  return { ...item, ...copies, position };
}

function withoutSchemas(definition: KubeObject): KubeObject {
  const versions = objectsAt(definition, 'spec', 'versions').map(({ name, served }) => ({ name, served }));
  return { ...definition, spec: { ...(definition.spec as JsonObject), versions } };
}
