import type { KubeClient } from '../kube/client.ts';
import { Watch } from '../kube/watch.ts';
import { groupBy } from '../model/group-by.ts';
import { sameJson } from '../model/json.ts';
import { describe, type KubeObject, type ObjectRef, refOf } from '../model/object.ts';
import type { Target } from '../model/plan.ts';
import type { Scope } from '../model/settings.ts';
import { scanLabels } from '../modules/scanners/config.ts';
import { type ReportKind, reportKindsIn } from '../modules/scanners/reports/kinds.ts';
import { type Note, noteAnnotation, parseStored } from '../modules/scanners/reports/store.ts';
import { bySeverity, severities, type Totals, totalsOf } from '../modules/scanners/severity.ts';
import { findingsIn, type Report, subjectOf } from './report-contents.ts';
import type { ScannedWorkload, ShownFinding } from './sections.ts';

interface Outline {
  ref: ObjectRef;
  version?: string;
  scanner: string;
  subject: Target;
  totals?: Totals;
}

/** Where reports of one kind are. No namespace means the whole cluster. */
type Shelf = { kind: ReportKind; namespace?: string };

/** The scanners' reports can come to hundreds of megabytes, so only their metadata, with the totals, is watched. */
export class ScanReports {
  readonly #client: KubeClient;
  readonly #labelSelector: string;
  readonly #onChange: () => void;
  #shelves: Shelf[] | undefined;
  #watches: Watch<Outline>[] = [];
  #listed: Watch<Outline>[] | undefined;
  #unwatch = new AbortController();
  #words: Promise<Map<string, string>> | undefined;

  constructor(client: KubeClient, installation: string, onChange: () => void) {
    this.#client = client;
    this.#labelSelector = `${scanLabels.scannedBy}=${installation}`;
    this.#onChange = () => {
      this.#words = undefined;
      onChange();
    };
  }

  /** No scope means that nothing is scanned. */
  follow(scope: Scope | undefined, stop: AbortSignal): void {
    const shelves = scope ? shelvesIn(scope) : [];
    if (sameJson(shelves, this.#shelves)) return;
    this.#shelves = shelves;
    this.#unwatch.abort();
    this.#unwatch = new AbortController();
    this.#watches = shelves.map(
      ({ kind, namespace }) =>
        new Watch(this.#client, kind, {
          namespace,
          labelSelector: this.#labelSelector,
          metadataOnly: true,
          signal: AbortSignal.any([stop, this.#unwatch.signal]),
          select: (report) => outlineOf(report, kind),
          onChange: this.#onChange,
          onError: this.#onChange,
        }),
    );
    const watches = this.#watches;
    void Promise.all(watches.map(({ ready }) => ready)).then(() => {
      this.#listed = watches;
      this.#onChange();
    });
  }

  /** Throws while some reports cannot be read, since the rest would look like all. */
  async workloads(): Promise<ScannedWorkload[] | null> {
    for (const { error } of this.#watches) if (error) throw error;
    if (this.#listed !== this.#watches) return null;
    return [...this.#bySubject()].map(([id, reports]) => {
      const totals = totalsOf([]);
      for (const report of reports) for (const level of severities) totals[level] += report.totals?.[level] ?? 0;
      const scanners = [...new Set(reports.map(({ scanner }) => scanner))];
      const version = reports.map((report) => report.version).join();
      return { id, ...(reports[0] as Outline).subject, scanners, totals, version };
    });
  }

  async findingsOf(workload: string): Promise<ShownFinding[]> {
    const outlines = this.#bySubject().get(workload) ?? [];
    const reports = await Promise.all(outlines.map(({ ref }) => this.#client.get<Report>(ref)));
    return reports.flatMap((report) => (report ? findingsIn(report) : [])).sort(bySeverity);
  }

  /** The workloads whose name, findings, packages and images have all of these words. */
  async search(query: string): Promise<string[]> {
    const wanted = query.toLowerCase().split(/\s+/);
    this.#words ??= this.#readWords();
    const words = await this.#words.catch((error) => {
      this.#words = undefined;
      throw error;
    });
    return [...words].filter(([, text]) => wanted.every((word) => text.includes(word))).map(([id]) => id);
  }

  async #readWords(): Promise<Map<string, string>> {
    const words = new Map<string, string>();
    const read = async ({ kind, namespace }: Shelf): Promise<void> => {
      const options = { namespace, labelSelector: this.#labelSelector, pageSize: 100 };
      for await (const { items } of this.#client.pages<Report>(kind, options)) {
        for (const report of items) {
          const id = describe(subjectOf(report.metadata));
          const own = new Set(findingsIn(report).flatMap((finding) => [finding.id, finding.place, finding.image]));
          words.set(id, [words.get(id) ?? id, ...own].join(' ').toLowerCase());
        }
      }
    };
    await Promise.all((this.#shelves ?? []).map(read));
    return words;
  }

  #bySubject(): Map<string, Outline[]> {
    const outlines = this.#watches.flatMap(({ items }) => [...items.values()]);
    return groupBy(outlines, ({ subject }) => describe(subject));
  }
}

function shelvesIn({ mode, targetNamespaces }: Scope): Shelf[] {
  return reportKindsIn(mode)
    .filter(({ scanner }) => scanner !== 'sbom' && scanner !== 'clusterCompliance')
    .flatMap((kind) =>
      mode === 'AllNamespaces' ? { kind } : targetNamespaces.map((namespace) => ({ kind, namespace })),
    );
}

function outlineOf(report: KubeObject, { scanner }: ReportKind): Outline {
  const { metadata } = report;
  const totals = parseStored<Note>(metadata.annotations?.[noteAnnotation])?.totals;
  return { ref: refOf(report), version: metadata.resourceVersion, scanner, subject: subjectOf(metadata), totals };
}
