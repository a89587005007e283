import pLimit from 'p-limit';
import { hasCode, tolerate } from '../../../kube/api-error.ts';
import type { KubeClient, LiveReader } from '../../../kube/client.ts';
import { type KubeObject, keyOf, type ObjectRef, refOf } from '../../../model/object.ts';
import { TrimtabError } from '../../../model/problem.ts';
import type { Scope } from '../../../model/settings.ts';
import { type Config, scanLabels } from '../config.ts';
import type { Check, ExposedSecret, FindingScope, Vulnerability } from '../findings.ts';
import type { Totals } from '../severity.ts';
import { listInScope } from '../subjects/read.ts';
import { policyReportApiVersion, policyReportKindsIn, reportKindsIn } from './kinds.ts';
import { managedBy } from './metadata.ts';

export type Report = KubeObject<{
  report?: {
    vulnerabilities?: Vulnerability[];
    secrets?: ExposedSecret[];
    checks?: Check[];
    summary?: Record<string, number>;
    registry?: { server: string };
    artifact?: { repository: string; tag?: string; digest?: string };
    [field: string]: unknown;
  };
  spec?: object;
  status?: object;
}>;

/** What a report says of itself in an annotation, so that a pass needs only its metadata. */
export interface ReportAnnotation {
  /** A digest of all that went into the report. */
  inputs: string;
  totals?: Totals;
  /** The checks that failed, whatever their severity, and are not excepted. */
  failed?: string[];
  /** For a node: the checks that had something to look at, and when. */
  examined?: string[];
  collectedAt?: number;
  /** To make a report that was cut whole: where an image's exceptions apply, and where compliance finds its audits. */
  place?: FindingScope;
  scope?: Scope;
}

export interface StoredReport {
  ref: ObjectRef;
  resourceVersion?: string;
  /** The installation that wrote it. Absent when trivy-operator did. */
  writer?: string;
  writtenAt: number;
  note?: ReportAnnotation;
  checks?: Check[];
}

export interface StoreOptions {
  /** Also keeps the checks of audit reports in memory. */
  withChecks: boolean;
  dryRun?: boolean;
  /** Called for each write and deletion. */
  listener?: { wantsDeleted: boolean; send(verb: 'update' | 'delete', report: object): void };
}

export const noteAnnotation = 'trimtab.dev/scan';
const formatVersion = 1;

export function noteOf({ metadata }: Report): ReportAnnotation | undefined {
  return parseStored(metadata.annotations?.[noteAnnotation]);
}

export async function listReports(live: LiveReader, scope: Scope, withChecks = false): Promise<StoredReport[]> {
  const labelSelector = Object.entries(managedBy)[0]?.join('=');
  const lists = reportKindsIn(scope.mode).map((kind) => {
    const metadataOnly = !(withChecks && /Audit|Assessment/.test(kind.scanner));
    const select = (report: Report): StoredReport => storedOf(report, withChecks);
    return listInScope(live, scope, kind, { labelSelector, metadataOnly, select });
  });
  // The right to list these comes with `reports.policyReports`. Without it, there are none of ours to clean up.
  const twins = policyReportKindsIn(scope.mode).map(async (kind) => {
    const options = {
      labelSelector: scanLabels.scannedBy,
      metadataOnly: true,
      select: (report: Report) => storedOf(report, false),
    };
    return (await listInScope(live, scope, kind, options).catch(tolerate(403))) ?? [];
  });
  return (await Promise.all([...lists, ...twins])).flat();
}

function storedOf(report: Report, withChecks: boolean): StoredReport {
  const { resourceVersion, labels, managedFields = [] } = report.metadata;
  return {
    ref: refOf(report),
    resourceVersion,
    writer: labels?.[scanLabels.scannedBy],
    writtenAt: Math.max(0, ...managedFields.map(({ time = '' }) => Date.parse(time) || 0)),
    note: noteOf(report),
    checks: withChecks ? report.report?.checks?.filter(({ success }) => !success) : undefined,
  };
}

/** Whatever is damaged, or of another format, counts as missing and is made again. */
export function parseStored<Value>(json = 'null'): Value | undefined {
  try {
    const value = JSON.parse(json);
    return value?.formatVersion === formatVersion ? value : undefined;
  } catch {
    return undefined;
  }
}

export function formatStored(value: object): string {
  return JSON.stringify({ formatVersion, ...value });
}

/** The reports in the cluster, and the only way to write one. */
export class ReportStore {
  readonly #client: KubeClient;
  readonly #config: Config;
  readonly #options: StoreOptions;
  readonly #limit = pLimit(16);
  #reports = new Map<string, StoredReport>();

  constructor(client: KubeClient, config: Config, options: StoreOptions) {
    this.#client = client;
    this.#config = config;
    this.#options = options;
  }

  async load(): Promise<void> {
    const reports = await listReports(this.#client, this.#config.scope, this.#options.withChecks);
    this.#reports = new Map(reports.map((report) => [keyOf(report.ref), report]));
  }

  all(): StoredReport[] {
    return [...this.#reports.values()];
  }

  get(ref: ObjectRef): StoredReport | undefined {
    return this.#reports.get(keyOf(ref));
  }

  isAnothers(ref: ObjectRef): boolean {
    return (this.get(ref)?.writer ?? this.#config.installation) !== this.#config.installation;
  }

  /** Replaces a report in place, so that there is never a moment without one. */
  async write(draft: Report, note: ReportAnnotation): Promise<void> {
    const ref = refOf(draft);
    if (this.isAnothers(ref)) {
      const message = `The installation "${this.get(ref)?.writer}" scans this object too.`;
      throw new TrimtabError(message, 'Exclude its namespace from one of the two.');
    }
    const annotations = { ...draft.metadata.annotations, [noteAnnotation]: formatStored(note) };
    const report = { ...draft, metadata: { ...draft.metadata, annotations } };
    const written = this.#options.dryRun ? report : await this.#limit(() => this.#put(report));
    this.#reports.set(keyOf(ref), storedOf(written, this.#options.withChecks));
    this.#listenerFor(ref)?.send('update', written);
  }

  async remove(ref: ObjectRef): Promise<void> {
    const listener = this.#listenerFor(ref);
    const remove = async (): Promise<void> => {
      const last = listener?.wantsDeleted ? await this.#client.get(ref) : undefined;
      await this.#client.delete(ref);
      // The garbage collector may have been quicker.
      const { apiVersion, kind, ...metadata } = ref;
      listener?.send('delete', last ?? { apiVersion, kind, metadata });
    };
    if (!this.#options.dryRun) await this.#limit(remove);
    this.#reports.delete(keyOf(ref));
  }

  /** A PolicyReport only repeats another report. */
  #listenerFor({ apiVersion }: ObjectRef): StoreOptions['listener'] {
    return apiVersion === policyReportApiVersion ? undefined : this.#options.listener;
  }

  async #put(report: Report): Promise<Report> {
    const written = await put(this.#client, report, this.get(refOf(report))?.resourceVersion);
    return report.status
      ? this.#client.update({ ...written, status: report.status }, { subresource: 'status' })
      : written;
  }
}

/** Creates or overwrites. For objects that we alone write, it costs the server far less than an apply. */
export async function put<T extends KubeObject<unknown>>(client: KubeClient, object: T, known?: string): Promise<T> {
  const write = (resourceVersion?: string): Promise<T> =>
    resourceVersion
      ? client.update({ ...object, metadata: { ...object.metadata, resourceVersion } })
      : client.create(object);
  return write(known).catch(async (error: unknown) => {
    if (!hasCode(error, 404, 409)) throw error;
    return write((await client.get(refOf(object), { metadataOnly: true }))?.metadata.resourceVersion);
  });
}
