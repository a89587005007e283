import type { Config } from '../config.ts';
import { canonicalId } from '../findings.ts';
import type { Severity } from '../severity.ts';
import { cisControls } from './cis.ts';
import { eksControls } from './eks.ts';
import { nsaControls } from './nsa.ts';
import { baselineControls, restrictedControls } from './pod-security.ts';
import type { Row } from './row.ts';

export interface Control {
  id: string;
  severity: Severity;
  name: string;
  checks: string[];
}

export interface Standard {
  title: string;
  description: string;
  /** Left out, `k8s`. */
  platform?: string;
  type: string;
  version: string;
  relatedResources: string[];
  controls: Control[];
}

const controlsOf = (rows: Row[]): Control[] =>
  rows.map(([id, severity, name, ...checks]) => ({ id, severity, name, checks: checks.map(canonicalId) }));

const podSecurity = (level: string, rows: Row[]): Standard => ({
  title: `Kubernetes Pod Security Standards - ${level}`,
  description: `Kubernetes Pod Security Standards - ${level}`,
  type: `pss-${level.toLowerCase()}`,
  version: '0.1',
  relatedResources: [`https://kubernetes.io/docs/concepts/security/pod-security-standards/#${level.toLowerCase()}`],
  controls: controlsOf(rows),
});

const cisSite = 'https://www.cisecurity.org/benchmark/kubernetes';

/** Titles and descriptions are metric labels, so they are the ones that dashboards know. */
export const standards: Record<Config['compliance']['standards'][number], Standard> = {
  'k8s-nsa-1.0': {
    title: 'National Security Agency - Kubernetes Hardening Guidance v1.0',
    description: 'National Security Agency - Kubernetes Hardening Guidance',
    type: 'nsa',
    version: '1.0',
    relatedResources: [],
    controls: controlsOf(nsaControls),
  },
  'k8s-cis-1.23': {
    title: 'CIS Kubernetes Benchmarks v1.23',
    description: 'CIS Kubernetes Benchmarks',
    type: 'cis',
    version: '1.23',
    relatedResources: [cisSite],
    controls: controlsOf(cisControls),
  },
  'k8s-pss-baseline-0.1': podSecurity('Baseline', baselineControls),
  'k8s-pss-restricted-0.1': podSecurity('Restricted', restrictedControls),
  'eks-cis-1.4': {
    title: 'AWS EKS CIS Foundations v1.4',
    description: 'AWS EKS CIS Foundations',
    platform: 'eks',
    type: 'cis',
    version: '1.4',
    relatedResources: [cisSite],
    controls: controlsOf(eksControls),
  },
  // It has the general benchmark's controls. The collector knows where RKE2 keeps the files.
  'rke2-cis-1.24': {
    title: 'CIS Kubernetes Benchmark - RKE2 v1.24',
    description: 'CIS Kubernetes Benchmarks for RKE2 1.24',
    platform: 'rke2',
    type: 'cis',
    version: '1.24',
    relatedResources: [cisSite],
    controls: controlsOf(cisControls),
  },
};

/** The standards that are reported, by id. */
export function standardsOf({ compliance }: Config): Map<string, Standard> {
  const own = compliance.custom.map(
    ({ id, title, description = title, version = '1', controls }): [string, Standard] => {
      const rows = controls.map(({ id, severity, name, checks = [] }): Row => [id, severity, name, ...checks]);
      return [id, { title, description, type: 'custom', version, relatedResources: [], controls: controlsOf(rows) }];
    },
  );
  return new Map([...compliance.standards.map((id): [string, Standard] => [id, standards[id]]), ...own]);
}
