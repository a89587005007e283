import { randomBytes } from 'node:crypto';
import { posix } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { groupBy } from '../../model/group-by.ts';
import { stringifyJson } from '../../model/json.ts';
import { type Entry, parseFile } from '../parsed-file.ts';
import { estimateObjects } from '../part.ts';
import { inTurn, invokeKustomize } from './invoke.ts';
import type { Job } from './job.ts';
import type { Kustomization } from './kustomization.ts';
import type { Stage } from './stage.ts';

/** A job's objects from a shared run. The paths in their notes of origin start with `folder`. */
export interface Share {
  entries: Entry[];
  folder: string;
}

interface Member {
  job: Job;
  stage: Stage;
  /** Nobody can guess it, so no build can pass an object off as another's. */
  folder: string;
  objects: number;
  resolve(share: Share | undefined): void;
}

/** Kustomize's time grows by the square of this, and its start takes as long as some ten objects. */
const objectsInRun = 80;
const gatheringMilliseconds = 5;

/** These act on what their kustomization has gathered and on nothing else, and rename nothing but by a hash. */
const localFields = new Set(
  `apiVersion kind metadata resources bases components namespace labels commonLabels commonAnnotations images replicas
   patches patchesStrategicMerge patchesJson6902 configMapGenerator secretGenerator generatorOptions`.split(/\s+/),
);
const renames = /\/metadata(?!\/(labels|annotations))|allow(Name|Kind)Change|internal\.config\.kubernetes\.io/i;
/** These name a Service or a ServiceAccount together with its namespace, which Kustomize keeps up to date too. */
const refersAcrossNamespaces = /RoleBinding$|WebhookConfiguration$|^APIService$|^CustomResourceDefinition$/;

/**
 * Builds many small jobs in one process, as the bases of one kustomization. Each is built by itself there, but for the
 * last stage, which rewrites references to renamed objects across all of them. A job that this may have touched, and
 * every job of a run that fails, is left to be built alone. So sharing never changes a result or an error.
 */
export class SharedRuns {
  readonly #queue: Member[] = [];
  readonly #signal: AbortSignal | undefined;

  constructor(signal?: AbortSignal) {
    this.#signal = signal;
  }

  /** Undefined if the job has to be built alone. */
  async build(job: Job, stage: Stage): Promise<Share | undefined> {
    const objects = job.inputs.reduce((sum, { bytes }) => sum + estimateObjects(bytes), 1);
    if (objects > objectsInRun / 2 || !isSelfContained(job)) return undefined;
    return new Promise((resolve, reject) => {
      this.#queue.push({ job, stage, folder: randomBytes(8).toString('hex'), objects, resolve });
      // Whoever gets a turn takes all that have gathered, and later turns may find none left.
      sleep(gatheringMilliseconds)
        .then(() => inTurn(() => this.#runNext()))
        .catch(reject);
    });
  }

  async #runNext(): Promise<void> {
    let room = objectsInRun;
    const end = this.#queue.findIndex(({ objects }) => {
      room -= objects;
      return room < 0;
    });
    const members = this.#queue.splice(0, end === -1 ? this.#queue.length : end);
    const output = members.length > 1 ? await this.#run(members).catch(() => undefined) : undefined;
    // The next run starts while this one's output is parsed.
    void this.#divide(output, members)
      .catch(() => undefined)
      .then((shares) => {
        for (const member of members) member.resolve(shares?.get(member));
      });
  }

  #run(members: Member[]): Promise<string> {
    const files: Stage['files'] = new Map(
      members.flatMap(({ stage, folder }) =>
        [...stage.files].map(([name, content]) => [`${folder}/${name}`, content] as const),
      ),
    );
    const resources = members.map(
      ({ job, folder }) => `./${posix.join(folder, posix.dirname((job.kustomizations[0] as Kustomization).file))}`,
    );
    files.set(
      'kustomization.yaml',
      stringifyJson({ resources, buildMetadata: ['originAnnotations'], sortOptions: { order: 'fifo' } }),
    );
    return invokeKustomize(
      files,
      '.',
      members.map(({ job }) => job),
      this.#signal,
    );
  }

  async #divide(output: string | undefined, members: Member[]): Promise<Map<Member, Share> | undefined> {
    if (output === undefined) return undefined;
    const { entries, problems, encrypted } = await parseFile(output, 'kustomization.yaml', { signal: this.#signal });
    const byFolder = groupBy(
      entries,
      ({ json }) => /"config\.kubernetes\.io\/origin":"(?:path|configuredIn): ['\\"]*(\w+)\//.exec(json)?.[1] ?? '',
    );
    const claimed = members.reduce((sum, { folder }) => sum + (byFolder.get(folder)?.length ?? 0), 0);
    if (problems.length > 0 || encrypted || claimed < entries.length) return undefined;
    return new Map(
      members.flatMap((member) => {
        const { folder } = member;
        const own = byFolder.get(folder) ?? [];
        const others = entries.filter((entry) => !own.includes(entry));
        return mayBeTouched(member, own, others) ? [] : [[member, { entries: own, folder }] as const];
      }),
    );
  }
}

function isSelfContained({ kustomizations, inputs }: Job): boolean {
  return (
    kustomizations.every(
      ({ content }) =>
        Object.keys(content).every((field) => localFields.has(field)) && !renames.test(stringifyJson(content)),
    ) && inputs.every(({ role, bytes }) => role !== 'patch' || !renames.test(bytes.toString()))
  );
}

/** Whether a reference in a job's objects may have been taken for one to another job's object. */
function mayBeTouched({ stage }: Member, own: Entry[], others: Entry[]): boolean {
  const output = own.map(({ json }) => json).join();
  const ownNames = new Set(own.map(({ name }) => name));
  const referrers = own.filter(({ kind }) => refersAcrossNamespaces.test(kind));
  const isWritten = (name: string): boolean => [...stage.files.values()].some((content) => content.includes(name));
  return others.some(({ kind, name, json }) => {
    if (/^Service(Account)?$/.test(kind) && referrers.some((referrer) => referrer.json.includes(`"name":"${name}"`)))
      return true;
    return !ownNames.has(name) && output.includes(`"${name}"`) && (json.includes('configuredIn') || !isWritten(name));
  });
}
