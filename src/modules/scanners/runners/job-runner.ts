import type { KubeClient } from '../../../kube/client.ts';
import type { KubeObject } from '../../../model/object.ts';
import type { Config } from '../config.ts';
import type { NodeFacts } from '../nodes/collector.ts';
import type { NodeImage } from '../subjects/subject.ts';
import { JobForbidden, WorkerError, WorkerJob } from './job.ts';
import {
  collectorJob,
  databaseMount,
  type JobBase,
  jobImage,
  jobServiceTime,
  nodeImageJob,
  scanJob,
} from './job-manifest.ts';
import { type OutputOf, type Runner, Skipped, type Task, type TaskName } from './runner.ts';
import type { WorkerRequest } from './worker.ts';

const idleTime = 5000;
/** When a Job cannot start, the tasks behind it fail at once for this long, instead of each waiting in turn. */
const startPause = 20_000;
/** What the cluster forbids on one node it forbids on all, so it is asked only this often. */
const refusalPause = 10 * 60_000;

/** A Job finds a database of files where it is mounted. */
function inPod({ engine, ...task }: Task): Task {
  const { database } = engine;
  const isMounted = database?.path || database?.claim;
  return { ...task, engine: isMounted ? { ...engine, database: { ...database, path: databaseMount } } : engine };
}

/** Runs Trivy in Jobs. A Job does one task after another, so that it fetches the database once, and goes when idle. */
export class JobRunner implements Runner {
  readonly #client: KubeClient;
  readonly #config: Config;
  readonly #base: JobBase;
  readonly #signal: AbortSignal;
  readonly #idle = new Map<WorkerJob, NodeJS.Timeout>();
  #startFailure: { error: unknown; at: number } | undefined;
  readonly #refusals = new Map<string, { error: Skipped; at: number }>();

  constructor(client: KubeClient, config: Config, base: JobBase, signal: AbortSignal) {
    this.#client = client;
    this.#config = config;
    this.#base = base;
    this.#signal = signal;
    signal.addEventListener('abort', () => {
      for (const worker of this.#idle.keys()) void this.#claim(worker).remove();
    });
  }

  async run<Name extends TaskName>(task: Task<Name>): Promise<OutputOf<Name>> {
    const [idle] = this.#idle.keys();
    const worker = idle ? this.#claim(idle) : await this.#start();
    let isSound = true;
    try {
      return await worker.perform(inPod(task), task.engine.timeout, this.#signal);
    } catch (error) {
      isSound = error instanceof WorkerError;
      throw error;
    } finally {
      const isReusable = isSound && !this.#signal.aborted && performance.now() - worker.createdAt < jobServiceTime;
      if (isReusable)
        this.#idle.set(
          worker,
          setTimeout(() => this.#claim(worker).remove(), idleTime),
        );
      else await worker.remove();
    }
  }

  /** Looks at one node, from a Job of its own. */
  collect(node: string): Promise<NodeFacts> {
    return this.#inOwnJob('node collector', collectorJob(this.#config, this.#base, node), { name: 'node' });
  }

  /** Runs each task in a Job of its own, on the node and beside a container of the image. */
  beside(image: NodeImage): Runner {
    return {
      run: (task) => this.#inOwnJob('scan on a node', nodeImageJob(this.#config, this.#base, image), inPod(task)),
    };
  }

  async #inOwnJob<Output>(purpose: string, manifest: KubeObject, request: WorkerRequest): Promise<Output> {
    const { timeout } = this.#config;
    if (!jobImage(this.#config, this.#base)) {
      throw new Skipped(`The ${purpose} has no image.`, 'Install the agent, or set jobs.image.');
    }
    const refused = this.#refusals.get(purpose);
    if (refused && performance.now() < refused.at + refusalPause) throw refused.error;
    const worker = await WorkerJob.start(this.#client, manifest, timeout, this.#signal).catch((error: unknown) => {
      if (!(error instanceof JobForbidden)) throw error;
      const refusal = new Skipped(`The cluster forbids the ${purpose}: ${error.message}`);
      this.#refusals.set(purpose, { error: refusal, at: performance.now() });
      throw refusal;
    });
    return worker.perform<Output>(request, timeout, this.#signal).finally(() => worker.remove());
  }

  #claim(worker: WorkerJob): WorkerJob {
    clearTimeout(this.#idle.get(worker));
    this.#idle.delete(worker);
    return worker;
  }

  async #start(): Promise<WorkerJob> {
    if (this.#startFailure && performance.now() < this.#startFailure.at + startPause) throw this.#startFailure.error;
    if (!jobImage(this.#config, this.#base)) throw new Error('Scan Jobs have no image. Set jobs.image.');
    const manifest = scanJob(this.#config, this.#base);
    return WorkerJob.start(this.#client, manifest, this.#config.timeout, this.#signal).catch((error: unknown) => {
      this.#startFailure = { error, at: performance.now() };
      throw error;
    });
  }
}
