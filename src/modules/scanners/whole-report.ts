import type { KubeClient } from '../../kube/client.ts';
import { describe, refOf } from '../../model/object.ts';
import { TrimtabError } from '../../model/problem.ts';
import type { Scope } from '../../model/settings.ts';
import { detailsOf } from './compliance/compliance.ts';
import { type Audited, type ControlResult, failingAmong } from './compliance/evaluate.ts';
import { type Config, configOf, type Scanner, scanLabels } from './config.ts';
import { filtersOf } from './findings.ts';
import { type Body, truncatedAnnotation } from './reports/bodies.ts';
import { reportKindsIn, scannerOfKind } from './reports/kinds.ts';
import { reportSubject } from './reports/metadata.ts';
import { noteOf, type Report } from './reports/store.ts';
import { processRunner } from './runners/runner.ts';
import { auditBody } from './scan/audits.ts';
import { bareEngine } from './scan/credentials.ts';
import { type ImageScanner, imageBody, imageScanners } from './scan/image-findings.ts';
import { KeptScans } from './scan/kept-scans.ts';
import { type SettingsMap, settingsRef, sourceIn } from './settings-map.ts';
import { listInScope } from './subjects/read.ts';
import { findingScopeOf, type Scannable, type ScannedObject, subjectOf } from './subjects/subject.ts';

/** The report as it would be if etcd had no limit. `namespace` is the installation's own. */
export async function wholeReport(client: KubeClient, stored: Report, namespace: string): Promise<Report> {
  const { [truncatedAnnotation]: cut, ...annotations } = stored.metadata.annotations ?? {};
  if (!cut) return stored;
  const whole = { ...stored, metadata: { ...stored.metadata, annotations } };
  const scanner = scannerOfKind(stored.kind) as Scanner;
  if (scanner === 'clusterCompliance') return { ...whole, status: await complianceStatus(client, stored) };

  const config = await appliedConfig(client, writerOf(stored), namespace);
  const imageScanner = imageScanners.find((its) => its === scanner);
  const { fields } = await (imageScanner
    ? fromKeptScan(client, config, imageScanner, stored)
    : fromNewAudit(client, config, scanner, stored));
  return { ...whole, report: { ...stored.report, ...fields } };
}

function writerOf({ metadata }: Report): string {
  return metadata.labels?.[scanLabels.scannedBy] ?? '';
}

function outdated(report: Report): TrimtabError {
  const message = `The scan or the object behind ${describe(refOf(report))} no longer exists.`;
  return new TrimtabError(message, 'Wait for the agent\'s next pass, or run "trimtab scan".');
}

async function appliedConfig(client: KubeClient, installation: string, namespace: string): Promise<Config> {
  const scope: Scope = { mode: 'OwnNamespace', namespace, targetNamespaces: [namespace], excludeNamespaces: [] };
  const map = await client.get<SettingsMap>(settingsRef(installation, scope));
  if (map) return configOf(installation, scope, sourceIn(map));
  const message = `The installation "${installation}" has no scanner settings in the namespace ${namespace}.`;
  throw new TrimtabError(message, 'Name its namespace with --state-namespace.');
}

async function fromKeptScan(client: KubeClient, config: Config, scanner: ImageScanner, stored: Report): Promise<Body> {
  const kept = new KeptScans(client, config, {});
  await kept.load();
  const { registry, artifact } = stored.report ?? {};
  const scan = kept.get(artifact?.digest ?? '');
  const place = noteOf(stored)?.place;
  if (!scan || !place || !registry || !artifact) throw outdated(stored);
  const filter = filtersOf(config, new Date())(place);
  const selection = { filter, statements: config.statements, image: { registry: registry.server, ...artifact } };
  return imageBody(scanner, kept.contents(scan), selection, Infinity);
}

/** An audit has no record but its report. */
async function fromNewAudit(client: KubeClient, config: Config, scanner: Scanner, stored: Report): Promise<Body> {
  const { namespace, ownerReferences: [owner] = [] } = stored.metadata;
  const object = owner && (await client.get<Scannable>({ ...owner, namespace }));
  const subject = object && subjectOf(object, config);
  if (!subject?.json) throw outdated(stored);
  const input = { objects: [subject.json], checks: config.checks, withPasses: config.reports.passedChecks };
  const runner = processRunner(new AbortController().signal);
  const audit = await runner.run({ name: 'audit', input, engine: bareEngine(config) });
  const results = { failures: audit.failures.flat(), passes: audit.passes.flat() };
  return auditBody(scanner, subject, results, filtersOf(config, new Date())(findingScopeOf(subject)), Infinity);
}

interface Compliance {
  spec: { compliance: { controls: { id: string; checks: { id: string }[] }[] } };
  status: { detailReport: { results: Pick<ControlResult, 'id' | 'name' | 'severity' | 'status'>[] } };
}

/** Each control keeps its verdict, and gets every object whose audit report now fails it. */
async function complianceStatus(client: KubeClient, stored: Report): Promise<object> {
  const scope = noteOf(stored)?.scope;
  if (!scope) throw outdated(stored);
  const labelSelector = `${scanLabels.scannedBy}=${writerOf(stored)}`;
  const lists = reportKindsIn(scope.mode)
    .filter(({ scanner }) => /Audit|Assessment/.test(scanner))
    .map((kind) => {
      const select = (report: Report): Audited | undefined => {
        const note = noteOf(report);
        const subject = reportSubject(report.metadata) as ScannedObject;
        return note && { scanner: kind.scanner, subject, note, findings: async () => report.report?.checks ?? [] };
      };
      return listInScope(client, scope, kind, { labelSelector, select });
    });
  const audits = (await Promise.all(lists)).flat();
  const { spec, status } = stored as unknown as Compliance;
  const outcomes = status.detailReport.results.map((result, index): ControlResult => {
    const checks = spec.compliance.controls[index]?.checks.map(({ id }) => id) ?? [];
    return { ...result, checks, failing: failingAmong(audits, checks) };
  });
  const { results } = await detailsOf(outcomes, Infinity);
  return { ...status, detailReport: { ...status.detailReport, results } };
}
