import type { Scanners } from '../../generated/scanners.ts';
import { agentName } from '../../model/agent.ts';
import { milliseconds } from '../../model/duration.ts';
import { parseQuantity } from '../../model/quantity.ts';
import type { Scope } from '../../model/settings.ts';
import { severities } from './severity.ts';
import type { Statement } from './vex/openvex.ts';

export type Spec = Scanners['spec'];
export type Scanner = NonNullable<Spec['enabled']>[number];
type Section<Key extends keyof Spec> = NonNullable<Spec[Key]>;

export const allScanners: Scanner[] = [
  'vulnerability',
  'exposedSecret',
  'sbom',
  'configAudit',
  'rbacAssessment',
  'infraAssessment',
  'clusterCompliance',
];

/** A declaration, and what it takes from the repository's files. */
export interface Source {
  spec: Spec;
  /** Rego, by file name. */
  checks: Record<string, string>;
  /** The oldest first. */
  statements?: Statement[];
}

type Optional = 'runner' | 'broadcast' | 'customChecks' | 'vex';
type Reshaped = 'reportTTL' | 'timeout' | 'exclude' | 'compliance' | 'reports' | 'resources' | 'trivy';

/** Everything that a scan depends on, with defaults filled in. Durations are milliseconds, and sizes bytes. */
export interface Config extends Required<Omit<Spec, Optional | Reshaped>>, Pick<Spec, Optional> {
  installation: string;
  scope: Scope;
  checks: Source['checks'];
  statements: Statement[];
  reportTTL: number;
  timeout: number;
  exclude: Required<Section<'exclude'>>;
  compliance: Required<Section<'compliance'>>;
  reports: Required<Omit<Section<'reports'>, 'storage'>> & { storage: number };
  resources: Resources;
  trivy: Section<'trivy'>;
  databaseCheckInterval: number;
}

export function configOf(installation: string, scope: Scope, { spec, checks, statements = [] }: Source): Config {
  const path = process.env.TRIMTAB_TRIVY_DATABASE;
  return {
    enabled: allScanners,
    workloadKinds: ['Pod', 'ReplicaSet', 'ReplicationController', 'StatefulSet', 'DaemonSet', 'CronJob', 'Job'],
    severities: [...severities],
    ignoreUnfixed: false,
    exceptions: [],
    detailedMetrics: [],
    pullSecrets: [],
    concurrency: 4,
    jobs: {},
    ...spec,
    installation,
    scope,
    checks,
    statements,
    reportTTL: milliseconds(spec.reportTTL ?? '24h'),
    timeout: milliseconds(spec.timeout ?? '5m'),
    exclude: { namespaces: [], images: [], labels: [], initContainers: false, nodeLabels: {}, ...spec.exclude },
    compliance: {
      standards: ['k8s-nsa-1.0', 'k8s-cis-1.23', 'k8s-pss-baseline-0.1', 'k8s-pss-restricted-0.1'],
      custom: [],
      cron: '0 */6 * * *',
      reportType: 'summary',
      ...spec.compliance,
    },
    reports: {
      copyLabels: [],
      labels: {},
      vulnerabilityFields: [],
      passedChecks: false,
      policyReports: false,
      ...spec.reports,
      storage: parseQuantity(spec.reports?.storage ?? '256Mi'),
    },
    resources: resourcesOf(spec),
    trivy: path ? { ...spec.trivy, database: { path }, server: undefined } : (spec.trivy ?? {}),
    databaseCheckInterval: milliseconds(spec.trivy?.database?.checkInterval ?? '1h'),
  };
}

interface Resources {
  requests: { cpu: string | number; memory: string; 'ephemeral-storage': string };
  limits: { cpu?: string | number; memory: string; 'ephemeral-storage'?: string };
}

/** GKE Autopilot evicts a pod that uses more disk than it requests, and Trivy's two databases take several GiB. */
export function resourcesOf({ resources: { requests, limits } = {}, trivy: { database = {} } = {} }: Spec): Resources {
  const downloadsNothing = (database.path || database.claim) && !database.javaRepository;
  return {
    requests: { cpu: '100m', memory: '256Mi', 'ephemeral-storage': downloadsNothing ? '1Gi' : '5Gi', ...requests },
    limits: { memory: '2Gi', ...limits },
  };
}

export function enables({ enabled }: Config, ...scanners: Scanner[]): boolean {
  return scanners.some((scanner) => enabled.includes(scanner));
}

export function scansImages(config: Config): boolean {
  return enables(config, 'vulnerability', 'exposedSecret', 'sbom');
}

/** Outside AllNamespaces, nodes and other cluster-scoped objects lie beyond the installation's boundary. */
export function scansCluster({ scope }: Config): boolean {
  return scope.mode === 'AllNamespaces';
}

export function scansComponents(config: Config): boolean {
  return scansCluster(config) && enables(config, 'vulnerability', 'sbom');
}

export function collectsNodes(config: Config): boolean {
  return enables(config, 'infraAssessment') && scansCluster(config) && config.jobs.collectNodes !== false;
}

export function scansOnNodes(config: Config): boolean {
  return scansImages(config) && config.jobs.scanOnNodes === true;
}

/** Of the ConfigMap that holds the settings, and of the Jobs' ServiceAccount. */
export function ownName(installation: string): string {
  return `${agentName(installation)}-scanners`;
}

export const scanLabels = {
  /** On reports and kept scans: the installation that wrote them. */
  scannedBy: 'trimtab.dev/scanned-by',
  /** On scan Jobs and their pods: the installation that runs them. */
  job: 'trimtab.dev/scan-job',
} as const;
