// The Kubernetes Policy Working Group's report, which Policy Reporter and Open Cluster Management read.
import { type ObjectRef, refOf } from '../../../model/object.ts';
import { idOf, placeOf, type ScanFinding } from '../findings.ts';
import { policyReportApiVersion, scannerOfKind } from './kinds.ts';
import type { Report } from './store.ts';

/** Undefined for an SBOM or a compliance report, which hold no findings of their own. */
export function policyReportRef({ kind, namespace, name }: ObjectRef): ObjectRef | undefined {
  const scanner = scannerOfKind(kind);
  if (!scanner || scanner === 'sbom' || scanner === 'clusterCompliance') return undefined;
  return {
    apiVersion: policyReportApiVersion,
    kind: namespace ? 'PolicyReport' : 'ClusterPolicyReport',
    namespace,
    name: `trimtab-${scanner.toLowerCase()}-${name}`,
  };
}

export function policyReportOf(source: Report): Report | undefined {
  const ref = policyReportRef(refOf(source));
  if (!ref) return undefined;
  const { metadata, report: { vulnerabilities = [], secrets = [], checks = [], summary = {} } = {} } = source;
  const container = metadata.labels?.['trivy-operator.container.name'];
  const resultOf = (finding: ScanFinding): object => ({
    source: 'Trivy',
    category: scannerOfKind(source.kind),
    policy: idOf(finding),
    message: finding.title,
    severity: finding.severity === 'UNKNOWN' ? 'info' : finding.severity.toLowerCase(),
    result: 'success' in finding && finding.success ? 'pass' : 'fail',
    scored: true,
    properties: {
      container,
      place: placeOf(finding),
      ...('fixedVersion' in finding && { fixedVersion: finding.fixedVersion }),
    },
  });
  const [owner] = metadata.ownerReferences ?? [];
  const fail = Object.values(summary).reduce((sum, count) => sum + count, 0);
  return {
    apiVersion: ref.apiVersion,
    kind: ref.kind,
    metadata: { ...metadata, name: ref.name },
    scope: owner && {
      apiVersion: owner.apiVersion,
      kind: owner.kind,
      namespace: ref.namespace,
      name: owner.name,
      uid: owner.uid,
    },
    summary: { pass: checks.filter(({ success }) => success).length, fail, warn: 0, error: 0, skip: 0 },
    results: [...vulnerabilities, ...secrets, ...checks].map(resultOf),
  } as Report;
}
