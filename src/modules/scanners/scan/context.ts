import type { KubeClient } from '../../../kube/client.ts';
import type { Discovery } from '../../../kube/discovery.ts';
import type { ImageReference } from '../../../kube/image-reference.ts';
import { digestOf } from '../../../model/digest.ts';
import { keyOf, type ObjectRef, refOf } from '../../../model/object.ts';
import { messageOf } from '../../../model/problem.ts';
import { defaultStateNamespace } from '../../../model/settings.ts';
import type { Config, Scanner } from '../config.ts';
import { type Filter, type FindingScope, filtersOf, type ScanFinding } from '../findings.ts';
import type { NodeFacts } from '../nodes/collector.ts';
import { type Body, truncatedAnnotation } from '../reports/bodies.ts';
import { policyReportKindsIn } from '../reports/kinds.ts';
import { policyReportOf, policyReportRef } from '../reports/policy-report.ts';
import type { Report, ReportAnnotation, ReportStore } from '../reports/store.ts';
import type { Runner } from '../runners/runner.ts';
import type { NodeImage, ScannedObject } from '../subjects/subject.ts';
import type { ImageScan } from '../trivy/image.ts';
import type { ScanFailure, ScanQueue } from './queue.ts';

/** What the scanners share for as long as the settings stand. */
export interface ScanContext {
  config: Config;
  client: KubeClient;
  runner: Runner;
  collect(node: string): Promise<NodeFacts>;
  /** Runs Trivy on a node that has the image. */
  beside(image: NodeImage): Runner;
  queue: ScanQueue;
  /** Collectors have slots of their own, so that a thousand nodes do not hold up the images. */
  nodeQueue: ScanQueue;
  /** How long a new pod may take to tell its digests before its tags are scanned instead. */
  patience: number;
  /** The time against which TTLs and intervals are judged. */
  now(): number;
  signal: AbortSignal;
}

/** Whether the TTL has ended for something that was done at `time`. */
export function hasLapsed({ now, config }: ScanContext, time: number): boolean {
  return now() >= time + config.reportTTL;
}

/** One report, as metrics and commands see it. */
export interface Entry {
  scanner: Scanner;
  report: ObjectRef;
  subject: ScannedObject;
  container?: { name: string; image: ImageReference; os: ImageScan['os'] };
  note: ReportAnnotation;
  /** All of them, also when the report is cut. */
  findings(): Promise<ScanFinding[]>;
}

/** Something that was not scanned, and why. */
export interface Gap extends ScanFailure {
  stage: 'database' | 'image' | 'audit' | 'node' | 'report';
  about: Pick<ObjectRef, 'kind' | 'namespace' | 'name'>;
}

/** One walk over the targets. It starts what is missing, waits for no scan, and writes what is known. */
export class ScanPass {
  readonly now = new Date();
  readonly entries: Entry[] = [];
  readonly gaps: Gap[] = [];
  /** The subjects whose audit is missing or out of date. */
  readonly unaudited: ScannedObject[] = [];
  readonly filterAt: (place: FindingScope) => Filter;
  readonly store: ReportStore;
  readonly statementsDigest: string;
  written = 0;
  readonly #config: Config;
  #withPolicyReports = false;
  readonly #kept = new Set<string>();

  constructor(config: Config, store: ReportStore) {
    this.store = store;
    this.filterAt = filtersOf(config, this.now);
    this.statementsDigest = digestOf(config.statements);
    this.#config = config;
  }

  /** From here on, each report of findings has a PolicyReport that is written, kept and deleted with it. */
  addPolicyReports(discovery: Discovery): void {
    const missing = policyReportKindsIn(this.#config.scope.mode).find((kind) => !discovery.findAnyVersion(kind));
    this.#withPolicyReports = !missing;
    if (missing) {
      const message = `The cluster has no such kind. Install the CRDs of ${missing.apiVersion}, or turn reports.policyReports off.`;
      this.fail({ kind: missing.kind, name: 'reports' }, message);
    }
  }

  /** Marks a report as still wanted, so that `sweep` keeps it, and returns its annotation. */
  keep(ref: ObjectRef): ReportAnnotation | undefined {
    const twin = this.#withPolicyReports ? policyReportRef(ref) : undefined;
    for (const wanted of twin ? [ref, twin] : [ref]) this.#kept.add(keyOf(wanted));
    const note = this.store.isAnothers(ref) ? undefined : this.store.get(ref)?.note;
    return twin && this.store.get(twin)?.note?.inputs !== note?.inputs ? undefined : note;
  }

  /** Whether it was written. A failure becomes a gap. */
  async write(draft: Report, note: ReportAnnotation, cut?: Body['cut']): Promise<boolean> {
    const ref = refOf(draft);
    const annotations = {
      ...draft.metadata.annotations,
      ...(cut && { [truncatedAnnotation]: `${cut} ${this.#hint(ref)}` }),
    };
    const report = { ...draft, metadata: { ...draft.metadata, annotations } };
    const twin = this.#withPolicyReports ? policyReportOf(report) : undefined;
    const stored = this.store.isAnothers(ref) ? undefined : this.store.get(ref)?.note;
    const lacksOnlyTwin = twin && stored?.inputs === note.inputs && stored.collectedAt === note.collectedAt;
    if (!lacksOnlyTwin && !(await this.#put(report, note))) return false;
    return !twin || this.#put(twin, { inputs: note.inputs });
  }

  async #put(report: Report, note: ReportAnnotation): Promise<boolean> {
    try {
      await this.store.write(report, note);
      this.written++;
      return true;
    } catch (error) {
      this.fail({ kind: report.kind, namespace: report.metadata.namespace, name: report.metadata.name }, error);
      return false;
    }
  }

  #hint({ kind, namespace, name }: ObjectRef): string {
    const own = this.#config.scope.namespace;
    const flags = [namespace && `-n ${namespace}`, own !== defaultStateNamespace && `--state-namespace ${own}`];
    return `For the whole report, run: ${['trimtab report', `${kind}/${name}`, ...flags].filter(Boolean).join(' ')}`;
  }

  fail(about: Gap['about'], error: unknown): void {
    this.gaps.push({ stage: 'report', type: 'failed', about, message: messageOf(error) });
  }

  /** Deletes the installation's reports that nothing has kept. */
  async sweep(): Promise<void> {
    const unwanted = this.store
      .all()
      .filter(({ ref, writer }) => writer === this.#config.installation && !this.#kept.has(keyOf(ref)));
    await Promise.all(unwanted.map(({ ref }) => this.store.remove(ref).catch((error) => this.fail(ref, error))));
  }
}
