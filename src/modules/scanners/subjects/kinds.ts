import type { KindRef } from '../../../model/object.ts';
import { type Config, collectsNodes, enables, scansCluster, scansComponents, scansImages } from '../config.ts';

export interface SubjectKind extends KindRef {
  plural: string;
  /** Which scanner audits it. A workload's is `configAudit`. */
  role: 'workload' | 'configAudit' | 'rbacAssessment' | 'infraAssessment';
  namespaced: boolean;
}

const kinds = (role: SubjectKind['role'], apiVersion: string, names: string[], namespaced = true): SubjectKind[] =>
  names.map((kind) => {
    const plural = `${kind.toLowerCase().replace(/y$/, 'ie').replace(/s$/, 'se')}s`;
    return { apiVersion, kind, plural, role, namespaced };
  });

const subjectKinds: SubjectKind[] = [
  ...kinds('workload', 'v1', ['Pod', 'ReplicationController']),
  ...kinds('workload', 'apps/v1', ['ReplicaSet', 'StatefulSet', 'DaemonSet']),
  ...kinds('workload', 'batch/v1', ['CronJob', 'Job']),
  ...kinds('configAudit', 'v1', ['Service', 'LimitRange', 'ResourceQuota', 'PersistentVolumeClaim']),
  ...kinds('configAudit', 'networking.k8s.io/v1', ['NetworkPolicy', 'Ingress']),
  ...kinds('configAudit', 'v1', ['PersistentVolume'], false),
  ...kinds('rbacAssessment', 'rbac.authorization.k8s.io/v1', ['Role', 'RoleBinding']),
  ...kinds('rbacAssessment', 'rbac.authorization.k8s.io/v1', ['ClusterRole', 'ClusterRoleBinding'], false),
  ...kinds('infraAssessment', 'v1', ['Node'], false),
];

export function subjectKindOf({ apiVersion, kind }: KindRef): SubjectKind | undefined {
  return subjectKinds.find((known) => known.kind === kind && known.apiVersion === apiVersion);
}

/** Pods and Jobs are read even when they are not scanned themselves: they tell which images their owners run. */
export function kindsToRead(config: Config): SubjectKind[] {
  const workloads: string[] = [...config.workloadKinds, 'Pod', 'Job'];
  return subjectKinds.filter(({ kind, role, namespaced }) => {
    if (!namespaced && !scansCluster(config)) return false;
    if (role === 'infraAssessment') return collectsNodes(config) || scansComponents(config);
    if (role !== 'workload') return enables(config, role);
    if (scansImages(config) || enables(config, 'configAudit')) return workloads.includes(kind);
    return kind === 'Pod' && enables(config, 'infraAssessment');
  });
}
