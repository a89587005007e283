import { describe, type ObjectRef, refOf } from '../../../model/object.ts';
import type { Target } from '../../../model/plan.ts';
import { idOf, placeOf, type ScanFinding } from '../findings.ts';
import { reportSubject } from '../reports/metadata.ts';
import { noteOf, type Report } from '../reports/store.ts';
import { severityOf, type Totals } from '../severity.ts';
import type { ShownFinding } from './shown.ts';

/** What is kept in memory of a report. */
export interface Outline {
  ref: ObjectRef;
  version?: string;
  scanner: string;
  subject: Target;
  totals?: Totals;
  /** What a search looks through, in lower case. */
  words: string;
}

export function outlineOf(report: Report, scanner: string): Outline {
  const { metadata } = report;
  const subject = reportSubject(metadata);
  const totals = noteOf(report)?.totals;
  const found = new Set(findingsIn(report).flatMap(Object.values));
  const words = [describe(subject), scanner, ...found].join(' ').toLowerCase();
  return { ref: refOf(report), version: metadata.resourceVersion, scanner, subject, totals, words };
}

/** The line in which a secret was found stays in the cluster. */
export function findingsIn({ metadata, report = {} }: Report): ShownFinding[] {
  const { vulnerabilities = [], secrets = [], checks = [], artifact } = report;
  return [...vulnerabilities, ...secrets, ...checks.filter(({ success }) => !success)].map((finding) => ({
    id: idOf(finding),
    severity: severityOf(finding.severity),
    title: finding.title,
    place: placeOf(finding),
    container: metadata.labels?.['trivy-operator.container.name'],
    image: artifact && [artifact.repository, artifact.tag].filter(Boolean).join(':'),
    remedy: remedyOf(finding),
  }));
}

function remedyOf(finding: ScanFinding): string | undefined {
  if ('fixedVersion' in finding) return finding.fixedVersion ? `Fixed in ${finding.fixedVersion}` : 'No fix yet';
  return 'remediation' in finding ? finding.remediation : undefined;
}
