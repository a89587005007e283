import type { Config } from '../config.ts';
import {
  type Check,
  canonicalId,
  type ExposedSecret,
  idOf,
  placeOf,
  type ScanFinding,
  type Vulnerability,
} from '../findings.ts';
import { bySeverity, severityOf } from '../severity.ts';

type Texts<Names extends string> = Partial<Record<Names, string>>;

/** What we read of Trivy's JSON report. */
export interface Output {
  Trivy?: { Version: string };
  Metadata?: { OS?: { Family: string; Name: string; EOSL?: boolean }; RepoDigests?: string[]; ImageID?: string };
  Results?: Result[];
}

export interface Package extends Texts<'Name' | 'Version' | 'Release' | 'SrcName'> {
  Identifier?: { PURL?: string };
  Repository?: { Class?: string };
}

interface Result extends Texts<'Class' | 'Type'> {
  Target: string;
  Packages?: Package[];
  Vulnerabilities?: Advisory[];
  Secrets?: Record<'RuleID' | 'Category' | 'Severity' | 'Title', string>[];
  Misconfigurations?: (Texts<'Title' | 'Description' | 'Resolution' | 'Severity' | 'Message' | 'Status'> & {
    ID: string;
  })[];
}

interface Advisory
  extends Record<'VulnerabilityID' | 'PkgName' | 'InstalledVersion' | 'Severity', string>,
    Texts<'FixedVersion' | 'PublishedDate' | 'LastModifiedDate' | 'Title' | 'PrimaryURL'>,
    Texts<'Description' | 'PkgPath' | 'SeveritySource'> {
  PkgIdentifier?: { PURL?: string };
  References?: string[];
  CVSS?: Record<string, { V3Score?: number }>;
}

/** The most severe first, and the same order whatever order Trivy found them in. */
function sorted<Finding extends ScanFinding>(findings: Finding[]): Finding[] {
  const compare = (left: string, right: string): number => Number(left > right) - Number(left < right);
  return findings.sort(
    (left, right) =>
      bySeverity(left, right) ||
      compare(idOf(left), idOf(right)) ||
      compare(placeOf(left), placeOf(right)) ||
      compare(JSON.stringify(left), JSON.stringify(right)),
  );
}

export function vulnerabilitiesIn(
  { Results = [], Metadata }: Output,
  fields: Config['reports']['vulnerabilityFields'],
): Vulnerability[] {
  const optional = <T>(field: (typeof fields)[number], value: T): T | undefined =>
    fields.includes(field) ? value : undefined;
  const found = Results.flatMap(({ Target, Class, Type, Vulnerabilities = [] }) =>
    Vulnerabilities.map((advisory) => ({
      vulnerabilityID: advisory.VulnerabilityID,
      resource: advisory.PkgName,
      installedVersion: advisory.InstalledVersion ?? '',
      fixedVersion: advisory.FixedVersion ?? '',
      publishedDate: advisory.PublishedDate ?? '',
      lastModifiedDate: advisory.LastModifiedDate ?? '',
      severity: severityOf(advisory.Severity),
      title: advisory.Title ?? '',
      primaryLink: advisory.PrimaryURL,
      packagePURL: advisory.PkgIdentifier?.PURL,
      score: scoreOf(advisory),
      links: optional('Links', advisory.References) ?? [],
      description: optional('Description', advisory.Description),
      cvss: optional('CVSS', advisory.CVSS),
      // Trivy names the system's packages after what it was given, which differs between an image and its SBOM.
      target: optional('Target', Class === 'os-pkgs' ? `${Type} ${Metadata?.OS?.Name}` : Target),
      class: optional('Class', Class),
      packagePath: optional('PackagePath', advisory.PkgPath),
      packageType: optional('PackageType', Type),
    })),
  );
  return sorted(found);
}

/** The score of whoever rated the severity, then any vendor's, then the NVD's. */
function scoreOf({ CVSS = {}, SeveritySource = '' }: Advisory): number | undefined {
  const vendors = [SeveritySource, ...Object.keys(CVSS)].filter((source) => source !== 'nvd');
  return [...vendors, 'nvd'].map((source) => CVSS[source]?.V3Score).find(Boolean);
}

export function secretsIn({ Results = [] }: Output): ExposedSecret[] {
  const found = Results.flatMap(({ Target, Secrets = [] }) =>
    Secrets.map(({ RuleID, Category, Severity, Title }) => ({
      target: Target,
      ruleID: RuleID,
      title: Title,
      category: Category,
      severity: severityOf(Severity),
      // Trivy masks only what its rule matched, and the rest of the line may hold another secret.
      match: '********',
    })),
  );
  return sorted(found);
}

/** As in trivy-operator, a check that fails for two containers is listed twice. */
export function checksIn({ Misconfigurations = [] }: Result): Check[] {
  return sorted(
    Misconfigurations.map(({ ID, Title = '', Description = '', Severity, Message = '', Resolution = '', Status }) => ({
      checkID: canonicalId(ID),
      title: Title,
      description: Description,
      severity: severityOf(Severity),
      category: 'Kubernetes Security Check',
      success: Status === 'PASS',
      messages: Status === 'PASS' ? [] : [Message],
      remediation: Resolution,
    })),
  );
}
