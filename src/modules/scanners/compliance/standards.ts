import type { Config } from '../config.ts';
import { canonicalId } from '../findings.ts';
import type { Severity } from '../severity.ts';
import { cisControls } from './cis.ts';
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
    relatedResources: ['https://www.cisecurity.org/benchmark/kubernetes'],
    controls: controlsOf(cisControls),
  },
  'k8s-pss-baseline-0.1': podSecurity('Baseline', baselineControls),
  'k8s-pss-restricted-0.1': podSecurity('Restricted', restrictedControls),
};
