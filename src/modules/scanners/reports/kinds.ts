import type { KindRef, ObjectRef } from '../../../model/object.ts';
import type { Scanner } from '../config.ts';

export const reportGroup = 'aquasecurity.github.io';
const reportApiVersion = `${reportGroup}/v1alpha1`;

export interface ReportKind extends KindRef {
  scanner: Scanner;
  plural: string;
  shortNames: string[];
  namespaced: boolean;
}

const kind = (name: string, scanner: Scanner, ...shortNames: string[]): ReportKind => ({
  apiVersion: reportApiVersion,
  kind: `${name}Report`,
  scanner,
  plural: `${name.toLowerCase()}reports`,
  shortNames,
  namespaced: !name.startsWith('Cluster'),
});

export const reportKinds: ReportKind[] = [
  kind('Vulnerability', 'vulnerability', 'vuln', 'vulns'),
  kind('ClusterVulnerability', 'vulnerability', 'clustervuln'),
  kind('ExposedSecret', 'exposedSecret', 'exposedsecret', 'exposedsecrets'),
  kind('Sbom', 'sbom', 'sbom', 'sboms'),
  kind('ClusterSbom', 'sbom', 'clustersbom'),
  kind('ConfigAudit', 'configAudit', 'configaudit', 'configaudits'),
  kind('ClusterConfigAudit', 'configAudit', 'clusterconfigaudit'),
  kind('RbacAssessment', 'rbacAssessment', 'rbacassessment', 'rbacassessments'),
  kind('ClusterRbacAssessment', 'rbacAssessment', 'clusterrbacassessmentreport'),
  kind('InfraAssessment', 'infraAssessment', 'infraassessment', 'infraassessments'),
  kind('ClusterInfraAssessment', 'infraAssessment', 'clusterinfraassessment'),
  kind('ClusterCompliance', 'clusterCompliance', 'compliance'),
];

export function reportRef(scanner: Scanner, namespace: string | undefined, name: string): ObjectRef {
  const fitting = reportKinds.find((its) => its.scanner === scanner && its.namespaced === Boolean(namespace));
  return { apiVersion: reportApiVersion, kind: (fitting as ReportKind).kind, namespace, name };
}

export const policyReportApiVersion = 'wgpolicyk8s.io/v1alpha2';

export function policyReportKindsIn(mode: string): Omit<ReportKind, 'scanner' | 'shortNames'>[] {
  return ['PolicyReport', ...(mode === 'AllNamespaces' ? ['ClusterPolicyReport'] : [])].map((kind) => ({
    apiVersion: policyReportApiVersion,
    kind,
    plural: `${kind.toLowerCase()}s`,
    namespaced: kind === 'PolicyReport',
  }));
}

export function scannerOfKind(kind: string): Scanner | undefined {
  return reportKinds.find((known) => known.kind === kind)?.scanner;
}

/** Outside AllNamespaces, only the compliance reports are cluster-scoped. */
export function reportKindsIn(mode: string): ReportKind[] {
  return reportKinds.filter((its) => its.namespaced || mode === 'AllNamespaces' || its.scanner === 'clusterCompliance');
}
