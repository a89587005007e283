import { type Json, parseJson } from '../../../model/json.ts';
import { isSecret, type KubeObject } from '../../../model/object.ts';
import { declarationId } from '../../../model/plan.ts';
import type { ObserveContext, Query } from '../../../planner/module.ts';
import type { Release } from '../release.ts';
import { runsBaseCode } from '../untrusted.ts';
import { redact } from '../values.ts';
import { checkConfinement } from './confinement.ts';
import { covers, idOf, keyOfObject, read } from './query.ts';

export interface Answer {
  objects: KubeObject[];
  /** The same with placeholders for what is secret. Absent when nothing is. */
  blind?: KubeObject[];
}

export type Ask = (query: Query) => Promise<Answer>;

/** By key: what a release's own objects are taken to be, whatever they are now. Null is "not found". */
export type OwnObjects = Record<string, KubeObject | null>;

/** What the lookups of a revision found. It is kept among the revision's outputs. */
export interface Seen {
  /** Which revision it is of. */
  stamp: string;
  own: OwnObjects;
  /** By `idOf`, for each lookup: the version of the objects that are not the release's own. */
  versions: Record<string, string>;
  /** By key, the version of each own object that existed. */
  ownVersions: Record<string, string>;
  /** A digest of what the chart made of it all. */
  output: string;
}

/** Answers the lookups of one release during one plan. Each is read from the cluster once. */
export class Answers {
  /** The lookups of a pull request that got stand-ins. */
  readonly withheld = new Map<string, Query>();
  readonly #release: Release;
  readonly #context: ObserveContext;
  readonly #reads = new Map<string, Promise<KubeObject[]>>();
  #seen: Promise<Seen | undefined> | undefined;
  #isTrusted: Promise<boolean> | undefined;

  constructor(release: Release, context: ObserveContext) {
    this.#release = release;
    this.#context = context;
  }

  /** Of the last revision that looked anything up. */
  seen(): Promise<Seen | undefined> {
    const { id } = this.#release;
    const stored = async (): Promise<Seen | undefined> => {
      const text = this.#context.records.has(id) ? (await this.#context.outputs(id))?.['lookups.v1'] : undefined;
      return text ? parseJson<Seen>(text) : undefined;
    };
    this.#seen ??= stored();
    return this.#seen;
  }

  live(query: Query): Promise<KubeObject[]> {
    const reading = this.#reads.get(idOf(query)) ?? this.#read(query);
    this.#reads.set(idOf(query), reading);
    return reading;
  }

  /** What the cluster has now. An object of the release that somebody has deleted is about to come back, so it counts. */
  async current(query: Query): Promise<KubeObject[]> {
    const found = await this.live(query);
    const key = idOf(query);
    const deleted = found.length === 0 && this.#context.inventory.has(key) && (await this.seen())?.own[key];
    return deleted ? [deleted] : found;
  }

  /** The cluster as it is, but for the objects in `own`. */
  asking(own: () => OwnObjects | Promise<OwnObjects>): Ask {
    return async (query) => {
      const [fixed, current] = await Promise.all([own(), this.current(query)]);
      const objects = [
        ...current.filter((object) => !(keyOfObject(object) in fixed)),
        ...Object.entries(fixed).flatMap(([key, object]) => (object && covers(query, key) ? [object] : [])),
      ].sort((one, other) => (keyOfObject(one) < keyOfObject(other) ? -1 : 1));
      if (!(await this.#mayRead(query))) return { objects: this.#standIns(query, objects) };
      const blind = objects.map((object) => (this.#isSecret(object) ? withPlaceholders(object) : object));
      return blind.some((object, index) => object !== objects[index]) ? { objects, blind } : { objects };
    };
  }

  isOwn(key: string): boolean {
    return this.#context.entryOf(key)?.declaredBy?.includes(declarationId(this.#release.declaration)) ?? false;
  }

  async #read(query: Query): Promise<KubeObject[]> {
    const found = await read(query, this.#context.live, this.#context.settings);
    // An account that the same commit grants its rights has none yet, and must still be able to install a chart.
    if (found.length > 0) await checkConfinement(query, this.#release.declaration.app, this.#context);
    return found;
  }

  /** Values can steer a lookup, so even the base branch's templates get only what the release reads already. */
  async #mayRead(query: Query): Promise<boolean> {
    if (!this.#context.untrusted) return true;
    this.#isTrusted ??= runsBaseCode(this.#release);
    const id = idOf(query);
    return (await this.#isTrusted) && (this.isOwn(id) || (await this.seen())?.versions[id] !== undefined);
  }

  #isManaged(object: KubeObject): boolean {
    return this.#context.entryOf(keyOfObject(object))?.uid === object.metadata.uid;
  }

  #isSecret(object: KubeObject): boolean {
    if (isSecret(object) || this.#context.entryOf(keyOfObject(object))?.sensitive) return true;
    return this.#context.untrusted && !this.#isManaged(object);
  }

  /** No more than a pull request's diffs can show: that a named object exists, and what is no secret in a managed one. */
  #standIns(query: Query, objects: KubeObject[]): KubeObject[] {
    if (!query.name || objects.length > 0) this.withheld.set(idOf(query), query);
    return objects.flatMap((object): KubeObject[] => {
      const { apiVersion, kind, metadata, status: _, ...body } = object;
      const named = { apiVersion, kind, metadata: { namespace: metadata.namespace, name: metadata.name } };
      if (!this.#isManaged(object)) return query.name ? [{ ...named, data: {}, spec: {} }] : [];
      if (!this.#isSecret(object)) return [{ apiVersion, kind, metadata, ...body }];
      return [isSecret(object) ? { ...named, data: placeholderData(object) } : { ...named, data: {}, spec: {} }];
    });
  }
}

function placeholderData({ data }: KubeObject): Record<string, string> {
  return Object.fromEntries(Object.keys(data ?? {}).map((key) => [key, btoa('redacted')]));
}

function withPlaceholders(object: KubeObject): KubeObject {
  const { apiVersion, kind, metadata } = object;
  const redacted = redact(object as Json) as KubeObject;
  const kept = isSecret(object) && { type: object.type, data: placeholderData(object) };
  const { namespace, name } = metadata;
  return { ...redacted, ...kept, apiVersion, kind, metadata: { ...redacted.metadata, namespace, name } };
}
