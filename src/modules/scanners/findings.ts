import type { Config } from './config.ts';
import { matchesGlob, matchesImage } from './globs.ts';
import type { Severity } from './severity.ts';

// The three kinds of finding have the fields that they have in a report.

export interface Vulnerability {
  vulnerabilityID: string;
  resource: string;
  installedVersion: string;
  fixedVersion: string;
  publishedDate: string;
  lastModifiedDate: string;
  severity: Severity;
  title: string;
  primaryLink?: string;
  links: string[];
  packagePURL?: string;
  score?: number;
  description?: string;
  cvss?: Record<string, object>;
  target?: string;
  class?: string;
  packagePath?: string;
  packageType?: string;
}

export interface ExposedSecret {
  target: string;
  ruleID: string;
  title: string;
  category: string;
  severity: Severity;
  match: string;
}

export interface Check {
  checkID: string;
  title: string;
  description: string;
  severity: Severity;
  category: string;
  success: boolean;
  messages: string[];
  remediation: string;
}

export type ScanFinding = Vulnerability | ExposedSecret | Check;

export function idOf(finding: ScanFinding): string {
  if ('vulnerabilityID' in finding) return finding.vulnerabilityID;
  return 'ruleID' in finding ? finding.ruleID : finding.checkID;
}

/** Where in its image or object a finding is. */
export function placeOf(finding: ScanFinding): string {
  if ('vulnerabilityID' in finding) return `${finding.resource} ${finding.installedVersion}`;
  return 'ruleID' in finding ? finding.target : finding.messages.join(' ');
}

/** Trivy has spelt one check `KSV001`, `KSV-0001` and `AVD-KSV-0001`. Any other id stays as it is. */
export function canonicalId(id: string): string {
  const [, family, number] = id.match(/^(?:AVD-)?(K[SC]V)-?(\d+)$/i) ?? [];
  return family && number ? `AVD-${family.toUpperCase()}-${number.padStart(4, '0')}` : id;
}

/** Decides which findings are reported in one place. Equal filters report the same, so it is plain data. */
export interface Filter extends Pick<Config, 'severities' | 'ignoreUnfixed'> {
  /** In upper case. */
  excepted: string[];
}

export interface FindingScope {
  namespace?: string;
  /** The object's, and its controller's. */
  names: string[];
  image?: string;
}

export function hasExpired({ expires }: { expires: string }, now: Date): boolean {
  return expires < now.toISOString().slice(0, 10);
}

/** Gives the filter for each place, as it stands at `now`. */
export function filtersOf(
  { exceptions, severities, ignoreUnfixed }: Config,
  now: Date,
): (place: FindingScope) => Filter {
  const standing = exceptions
    .filter((exception) => !hasExpired(exception, now))
    .map((exception) => ({ ...exception, id: canonicalId(exception.id).toUpperCase() }));
  return (place) => ({
    severities,
    ignoreUnfixed,
    excepted: standing.filter((exception) => holdsAt(exception, place)).map(({ id }) => id),
  });
}

function holdsAt({ namespaces, names, images }: Config['exceptions'][number], place: FindingScope): boolean {
  return (
    (!namespaces || matchesGlob(namespaces, place.namespace ?? '')) &&
    (!names || place.names.some((name) => matchesGlob(names, name))) &&
    (!images || (place.image !== undefined && matchesImage(images, place.image)))
  );
}

export function isExcepted(filter: Filter, finding: ScanFinding): boolean {
  return filter.excepted.includes(idOf(finding).toUpperCase());
}

export function reported<Finding extends ScanFinding>(filter: Filter, findings: Finding[]): Finding[] {
  const isUnfixed = (finding: ScanFinding): boolean => 'fixedVersion' in finding && finding.fixedVersion === '';
  return findings.filter(
    (finding) =>
      filter.severities.includes(finding.severity) &&
      !(filter.ignoreUnfixed && isUnfixed(finding)) &&
      !isExcepted(filter, finding),
  );
}
