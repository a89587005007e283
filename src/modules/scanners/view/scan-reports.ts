import type { KubeClient } from '../../../kube/client.ts';
import { Watch } from '../../../kube/watch.ts';
import { groupBy } from '../../../model/group-by.ts';
import { sameJson } from '../../../model/json.ts';
import { describe } from '../../../model/object.ts';
import type { Scope } from '../../../model/settings.ts';
import { scanLabels } from '../config.ts';
import { type ReportKind, reportKindsIn } from '../reports/kinds.ts';
import type { Report } from '../reports/store.ts';
import { bySeverity } from '../severity.ts';
import { wholeReport } from '../whole-report.ts';
import { findingsIn, type Outline, outlineOf } from './report-contents.ts';
import type { ScannedWorkload, ShownFinding } from './shown.ts';
import { sumOfTotals } from './totals.ts';

/** Where reports of one kind are. No namespace means the whole cluster. */
type ReportLocation = { kind: ReportKind; namespace?: string };

/** Reports can come to hundreds of megabytes, so until somebody searches them only their metadata is watched. */
export class ScanReports {
  readonly #client: KubeClient;
  readonly #installation: string;
  readonly #onChange: () => void;
  #locations: ReportLocation[] | undefined;
  #namespace = '';
  #isSearched = false;
  #unwatch = new AbortController();
  #watches: Watch<Outline, Report>[] = [];
  /** The watches that last finished their first list. They answer until their successors have. */
  #listed: Watch<Outline, Report>[] | undefined;
  #listing: Promise<void> = Promise.resolve();

  constructor(client: KubeClient, installation: string, onChange: () => void) {
    this.#client = client;
    this.#installation = installation;
    this.#onChange = onChange;
  }

  /** No scope means that nothing is scanned. */
  follow(scope: Scope | undefined): void {
    this.#namespace = scope?.namespace ?? '';
    const locations = scope ? locationsIn(scope) : [];
    if (sameJson(locations, this.#locations)) return;
    this.#locations = locations;
    this.#watch();
  }

  stop(): void {
    this.#unwatch.abort();
  }

  /** Throws while some reports cannot be read, since the rest would look like all. */
  async workloads(): Promise<ScannedWorkload[] | null> {
    for (const { error } of this.#watches) if (error) throw error;
    if (!this.#listed) return null;
    return [...this.#bySubject()].map(([id, reports]) => ({
      id,
      ...(reports[0] as Outline).subject,
      scanners: [...new Set(reports.map(({ scanner }) => scanner))],
      totals: sumOfTotals(reports),
      version: reports.map(({ version }) => version).join(),
    }));
  }

  async findingsOf(workload: string): Promise<ShownFinding[]> {
    const outlines = this.#bySubject().get(workload) ?? [];
    const read = async ({ ref }: Outline): Promise<Report | undefined> => {
      const report = await this.#client.get<Report>(ref);
      // Someone who may not read the kept scans still sees the stored findings, and the page says that they are cut.
      return report && wholeReport(this.#client, report, this.#namespace).catch(() => report);
    };
    const reports = await Promise.all(outlines.map(read));
    return reports.flatMap((report) => (report ? findingsIn(report) : [])).sort(bySeverity);
  }

  /** The workloads whose name and findings have all of these words. */
  async search(query: string): Promise<string[]> {
    if (!this.#isSearched) {
      this.#isSearched = true;
      if (this.#locations) this.#watch();
    }
    await this.#listing;
    const wanted = query.toLowerCase().split(/\s+/);
    return [...this.#bySubject()]
      .filter(([, reports]) => wanted.every((word) => reports.some(({ words }) => words.includes(word))))
      .map(([id]) => id);
  }

  #watch(): void {
    this.stop();
    this.#unwatch = new AbortController();
    const { signal } = this.#unwatch;
    const watches = (this.#locations ?? []).map(
      ({ kind, namespace }) =>
        new Watch<Outline, Report>(this.#client, kind, {
          namespace,
          labelSelector: `${scanLabels.scannedBy}=${this.#installation}`,
          metadataOnly: !this.#isSearched,
          signal,
          select: (report) => outlineOf(report, kind.scanner),
          onChange: this.#onChange,
          onError: this.#onChange,
        }),
    );
    this.#watches = watches;
    this.#listing = Promise.all(watches.map(({ ready }) => ready)).then(() => {
      if (signal.aborted) return;
      this.#listed = watches;
      this.#onChange();
    });
  }

  #bySubject(): Map<string, Outline[]> {
    const outlines = (this.#listed ?? []).flatMap(({ items }) => [...items.values()]);
    return groupBy(outlines, ({ subject }) => describe(subject));
  }
}

function locationsIn({ mode, targetNamespaces }: Scope): ReportLocation[] {
  return reportKindsIn(mode)
    .filter(({ scanner }) => scanner !== 'sbom' && scanner !== 'clusterCompliance')
    .flatMap((kind) =>
      mode === 'AllNamespaces' ? { kind } : targetNamespaces.map((namespace) => ({ kind, namespace })),
    );
}
