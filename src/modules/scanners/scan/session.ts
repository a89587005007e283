import type { KubeClient } from '../../../kube/client.ts';
import type { OwnerReference } from '../../../model/object.ts';
import { Compliance, type StandardResult } from '../compliance/compliance.ts';
import { type Config, scansComponents, scansImages } from '../config.ts';
import { ReportStore, type StoreOptions } from '../reports/store.ts';
import type { JobBase } from '../runners/job-manifest.ts';
import { JobRunner } from '../runners/job-runner.ts';
import { processRunner, type Runner, Skipped, type TaskName } from '../runners/runner.ts';
import { clusterComponents } from '../subjects/components.ts';
import type { ScannedObject } from '../subjects/subject.ts';
import { targetsOf } from '../subjects/targets.ts';
import { Audits } from './audits.ts';
import { type Entry, type Gap, type ScanContext, ScanPass } from './context.ts';
import { reportImages, usesOf } from './image-reports.ts';
import { type ContainerUse, ImageScans } from './images.ts';
import { KeptScans } from './kept-scans.ts';
import { ScanQueue } from './queue.ts';

export interface SessionOptions extends StoreOptions, Pick<ScanContext, 'patience' | 'now' | 'signal'> {
  runner: 'job' | 'process';
  jobBase: JobBase;
  /** The owner of the stored scans, which are garbage-collected with it. */
  owner?: OwnerReference;
  backoff: number;
  /** Called when a scan has ended, so that another pass would get further. */
  onProgress(): void;
  onRun(task: TaskName, succeeded: boolean): void;
}

/** Where scanning stands after a pass. */
export interface Outcome {
  entries: Entry[];
  gaps: Gap[];
  compliance: StandardResult[];
  images: number;
  /** Images and objects that wait for a scan. */
  pending: number;
  written: number;
}

const noJobs: Runner = { run: () => Promise.reject(new Skipped('A dry run starts no scan on a node.')) };

/** All scanning under one configuration. `trimtab scan` and the agent both call `pass` whenever something has moved. */
export class ScanSession {
  readonly store: ReportStore;
  readonly #context: ScanContext;
  readonly #options: SessionOptions;
  readonly #kept: KeptScans;
  readonly #images: ImageScans;
  readonly #audits: Audits;
  readonly #compliance: Compliance;

  constructor(client: KubeClient, config: Config, options: SessionOptions) {
    const { signal, patience, now, backoff, onProgress: onEnd } = options;
    // Jobs are deleted after the signal, so they get the client that it does not stop.
    const jobs = new JobRunner(client, config, options.jobBase, signal);
    const writer = client.until(signal);
    this.#options = options;
    this.#context = {
      config,
      client: writer,
      runner: counted(options.runner === 'job' ? jobs : processRunner(signal), options.onRun),
      collect: (node) =>
        options.dryRun ? Promise.reject(new Skipped('A dry run starts no collector.')) : jobs.collect(node),
      beside: (image) => (options.dryRun ? noJobs : counted(jobs.beside(image), options.onRun)),
      queue: new ScanQueue({ concurrency: config.concurrency, backoff, onEnd, signal }),
      nodeQueue: new ScanQueue({ concurrency: 2, backoff, onEnd, signal }),
      patience,
      now,
      signal,
    };
    this.store = new ReportStore(writer, config, options);
    this.#kept = new KeptScans(writer, config, options);
    this.#images = new ImageScans(this.#context, this.#kept);
    this.#audits = new Audits(this.#context);
    this.#compliance = new Compliance(config);
  }

  /** Reads what earlier runs have left in the cluster. */
  async load(): Promise<void> {
    await Promise.all([this.store.load(), this.#kept.load()]);
    const [latest] = this.#kept
      .all()
      .flatMap(({ match }) => match ?? [])
      .sort((left, right) => right.at - left.at);
    const costsJob = this.#options.runner === 'job' && !this.#context.config.trivy.server;
    if (latest && costsJob) this.#images.database.assume(latest.database);
  }

  /** `subjects` must be complete: the reports of anything else are deleted. Passes must not overlap. */
  async pass(subjects: ScannedObject[]): Promise<Outcome> {
    const { config, queue, nodeQueue } = this.#context;
    const pass = new ScanPass(config, this.store);
    if (config.reports.policyReports && !this.#options.dryRun)
      pass.addPolicyReports(await this.#context.client.discovery());
    const targets = targetsOf(subjects, config);
    const uses = [...(scansImages(config) ? usesOf(targets) : []), ...(await this.#componentsUse(subjects))];
    const images = await this.#images.advance(pass, uses);
    await Promise.all([this.#audits.advance(pass, targets), reportImages(pass, config, this.#kept, images)]);
    const compliance = await this.#compliance.advance(pass);
    await pass.sweep();
    queue.forgetUnwanted();
    nodeQueue.forgetUnwanted();
    const { entries, gaps, written } = pass;
    return {
      entries,
      gaps,
      compliance,
      images: images.filter(({ uses }) => !uses[0]?.sbom).length,
      pending: queue.pending() + nodeQueue.pending(),
      written,
    };
  }

  async #componentsUse(subjects: ScannedObject[]): Promise<ContainerUse[]> {
    const { config, client } = this.#context;
    if (!scansComponents(config)) return [];
    const { target, sbom } = clusterComponents((await client.discovery()).serverVersion, subjects);
    return usesOf([target]).map((use) => ({ ...use, sbom, reportName: target.name }));
  }

  /** Resolves once no scan runs. After the signal, that means that child processes have ended and Jobs are deleted. */
  async idle(): Promise<void> {
    await Promise.all([this.#context.queue.idle(), this.#context.nodeQueue.idle()]);
  }
}

function counted(runner: Runner, onRun: SessionOptions['onRun']): Runner {
  return {
    run(task) {
      const output = runner.run(task);
      output.then(
        () => onRun(task.name, true),
        () => onRun(task.name, false),
      );
      return output;
    },
  };
}
