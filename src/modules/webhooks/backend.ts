import type { V1EndpointSlice, V1PodTemplateSpec, V1ServiceSpec } from '@kubernetes/client-node';
import type { LiveReader } from '../../kube/client.ts';
import type { Health } from '../../model/health.ts';
import { parseJson, valueAt } from '../../model/json.ts';
import { describe, type KubeObject, type ObjectRef } from '../../model/object.ts';
import { matchesSelector } from '../../model/selector.ts';
import { declaredObject, isIn, type Repository } from './manifests.ts';
import { coreRef } from './names.ts';
import type { ServiceRef } from './registration.ts';

export type Service = KubeObject<{ spec?: V1ServiceSpec }>;
export type Workload = KubeObject<{ spec?: { template?: V1PodTemplateSpec } }>;

export const workloadKinds = ['Deployment', 'StatefulSet', 'DaemonSet'];

/** What stands behind a webhook's Service, as far as the repository or the cluster tells. */
export interface Backend {
  service: ObjectRef;
  /** Whether the Service is a manifest. */
  isDeclared: boolean;
  /** Absent when the Service is unknown, or selects no pods. */
  selector?: Record<string, string>;
  /** Those in the repository whose pods the Service selects. */
  workloads: { ref: ObjectRef; podLabels?: Record<string, string> }[];
}

export function backendOf(repository: Repository, { namespace, name }: ServiceRef, live?: Service): Backend {
  const service = coreRef('Service', { namespace, name });
  const declared = declaredObject<Service>(repository, service);
  const isDeclared = declared !== undefined;
  const selector = (declared ?? live)?.spec?.selector;
  if (!selector || Object.keys(selector).length === 0) return { service, isDeclared, workloads: [] };
  const workloads = repository.manifests
    .filter(({ apiVersion, kind }) => (apiVersion === 'v1' ? kind === 'Pod' : apiVersion === 'apps/v1'))
    .filter((manifest) => isIn(manifest, namespace, repository))
    .map(({ apiVersion, kind, name, json }) => {
      const path = [...(kind === 'Pod' ? [] : ['spec', 'template']), 'metadata', 'labels'];
      const podLabels = (valueAt(parseJson(json), path) ?? {}) as Record<string, string>;
      return { ref: { apiVersion, kind, namespace, name }, podLabels };
    })
    .filter(({ podLabels }) => matchesSelector({ matchLabels: selector }, podLabels));
  return { service, isDeclared, selector, workloads };
}

export interface BackendState {
  service?: Service;
  health: Health;
}

/** Whether a call to the Service would reach a ready pod. */
export async function readBackend(live: LiveReader, ref: ServiceRef): Promise<BackendState> {
  const service = await live.get<Service>(coreRef('Service', ref));
  const waiting = (lack: string): BackendState => ({
    service,
    health: { state: 'progressing', reason: `${describe({ ...ref, kind: 'Service' })} ${lack}` },
  });
  if (!service) return waiting('does not exist');
  // The API server calls such a name directly, and the cluster knows nothing of what is there.
  if (service.spec?.type === 'ExternalName') return { service, health: { state: 'healthy' } };
  const port = service.spec?.ports?.find((one) => one.port === ref.port);
  if (!port) return waiting(`has no port ${ref.port}`);

  const slices = await live.list<V1EndpointSlice>(
    { apiVersion: 'discovery.k8s.io/v1', kind: 'EndpointSlice' },
    { namespace: ref.namespace, labelSelector: `kubernetes.io/service-name=${ref.name}` },
  );
  const isReady = slices.some(
    ({ ports, endpoints }) =>
      ports?.some(({ name = '' }) => name === (port.name ?? '')) &&
      endpoints?.some(({ conditions }) => conditions?.ready !== false),
  );
  return isReady ? { service, health: { state: 'healthy' } } : waiting('has no ready endpoint');
}
