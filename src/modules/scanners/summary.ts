import pLimit from 'p-limit';
import { formatImage } from '../../kube/image-reference.ts';
import { declarationApiVersion } from '../../model/names.ts';
import { keyOf } from '../../model/object.ts';
import type { StandardResult } from './compliance/compliance.ts';
import type { Scanner } from './config.ts';
import type { ScanFinding } from './findings.ts';
import type { Entry, Gap } from './scan/context.ts';
import type { ScanResult } from './scan-once.ts';
import { type Totals, totalsOf } from './severity.ts';

export interface ReportSummary {
  scanner: Scanner;
  report: { kind: string; namespace?: string; name: string };
  subject: Gap['about'];
  container?: string;
  image?: string;
  findings: ScanFinding[];
}

/** What `trimtab scan --format json` prints. */
export interface Summary extends Pick<ScanResult, 'images' | 'runs' | 'written' | 'gaps'> {
  apiVersion: string;
  kind: 'Scan';
  formatVersion: 1;
  installation: string;
  totals: Totals;
  reports: ReportSummary[];
  compliance: StandardResult[];
  notices: string[];
}

const named = ({ kind, namespace, name }: Gap['about']): Gap['about'] => ({ kind, namespace, name });

export async function summaryOf(installation: string, result: ScanResult, notices: string[]): Promise<Summary> {
  const summarize = async ({ scanner, report, subject, container, findings }: Entry): Promise<ReportSummary> => ({
    scanner,
    report: named(report),
    subject: named(subject),
    container: container?.name,
    image: container && formatImage(container.image),
    findings: await findings(),
  });
  const entries = result.entries.toSorted((left, right) => (keyOf(left.report) < keyOf(right.report) ? -1 : 1));
  const reports = await pLimit(64).map(entries, summarize);
  const { images, runs, written, compliance } = result;
  return {
    apiVersion: declarationApiVersion,
    kind: 'Scan',
    formatVersion: 1,
    installation,
    totals: totalsOf(reports.flatMap(({ findings }) => findings)),
    images,
    runs,
    written,
    reports,
    compliance,
    gaps: result.gaps.map((gap) => ({ ...gap, about: named(gap.about) })),
    notices,
  };
}
