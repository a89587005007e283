import type { V1DeploymentSpec, V1DeploymentStatus, V1PersistentVolumeClaim, V1Pod } from '@kubernetes/client-node';
import type { ListOptions, LiveReader } from '../../kube/client.ts';
import type { KubeObject } from '../../model/object.ts';
import { type Descriptor, parseDescriptor } from './descriptor.ts';
import type { Driver } from './dogu-set.ts';
import { type Kind, kinds, operatorName, specName } from './names.ts';
import type { DoguResource } from './operator/health.ts';

type ByName<T = KubeObject> = ReadonlyMap<string, T>;
type Texts = Record<string, string>;

export type DataObject = KubeObject<{ data?: Texts; stringData?: Texts; binaryData?: Texts }>;
export type Deployment = KubeObject<{ spec: V1DeploymentSpec; status?: V1DeploymentStatus }>;
export type Claim = KubeObject<Pick<V1PersistentVolumeClaim, 'spec' | 'status'>>;
export type Pod = KubeObject<Pick<V1Pod, 'spec' | 'status'>>;
export type Restart = KubeObject<{ spec?: { doguName: string }; status?: { phase?: string } }>;
export type Registration = KubeObject<{ status?: { resolvedSecretRef?: string } }>;

/** What is live in the dogus' namespace. */
export interface Ecosystem {
  configMap: ByName<DataObject>;
  secret: ByName<DataObject>;
  deployment: ByName<Deployment>;
  claim: ByName<Claim>;
  dogu: ByName<DoguResource>;
  service: ByName;
  networkPolicy: ByName;
  pod: ByName<Pod>;
  registration: ByName<Registration>;
  restart: ByName<Restart>;
  blueprint: ByName;
  ingress: ByName;
  middleware: ByName;
  exposition: ByName;
  menuEntry: ByName;
}

const shared = ['configMap', 'secret', 'deployment', 'claim', 'dogu', 'blueprint'] as const;
export const observedKinds: Record<Driver, (keyof Ecosystem)[]> = {
  builtin: [
    ...shared,
    'service',
    'networkPolicy',
    'pod',
    'registration',
    'ingress',
    'middleware',
    'exposition',
    'menuEntry',
  ],
  operator: [...shared, 'restart'],
};

const filters: Partial<Record<Kind, ListOptions>> = {
  // By type and not by label: a dogu's Secret that was overlooked would get its accounts made a second time.
  secret: { fieldSelector: 'type!=helm.sh/release.v1' },
  pod: { labelSelector: 'dogu.name' },
};

/** One list for each kind, however many dogus there are. */
export async function readEcosystem(live: LiveReader, namespace: string, driver: Driver): Promise<Ecosystem> {
  const lists = [...new Set(Object.values(observedKinds).flat())].map(async (kind) => {
    const items = observedKinds[driver].includes(kind)
      ? await live.list(kinds[kind], { namespace, ...filters[kind] })
      : [];
    return [kind, new Map(items.map((item) => [item.metadata.name, item]))];
  });
  return Object.fromEntries(await Promise.all(lists));
}

export function isOperator({ metadata }: KubeObject<unknown>): boolean {
  return (
    metadata.labels?.['app.kubernetes.io/name'] === operatorName ||
    metadata.name === `${operatorName}-controller-manager`
  );
}

export function operatorOf({ deployment }: Ecosystem): Deployment | undefined {
  return [...deployment.values()].find(isOperator);
}

/** It has pods, or is about to. */
export function isScaledUp({ spec, status }: Deployment): boolean {
  return spec.replicas !== 0 || Boolean(status?.replicas);
}

export function podsOf({ pod }: Ecosystem, dogu: string): Pod[] {
  return [...pod.values()].filter((candidate) => isPodOf(dogu, candidate));
}

/** Others may carry the label too, such as a dogu's own Jobs. */
export function isPodOf(dogu: string, pod: Pod): boolean {
  const { metadata } = pod;
  const isReplica = metadata.ownerReferences?.some(({ kind }) => kind === 'ReplicaSet') === true;
  return metadata.labels?.['dogu.name'] === dogu && isReplica && !hasEnded(pod);
}

export function hasEnded({ status }: Pod): boolean {
  return status?.phase === 'Succeeded' || status?.phase === 'Failed';
}

export function deployedVersion(deployment: Deployment | undefined): string | undefined {
  return deployment?.spec.template.metadata?.labels?.['dogu.version'];
}

/** From the registry that the dogus themselves read. Without a version, the current one. */
export function storedDescriptor({ configMap }: Ecosystem, dogu: string, version?: string): Descriptor | undefined {
  const { data = {} } = configMap.get(specName(dogu)) ?? {};
  const text = data[version ?? data.current ?? ''];
  return text === undefined ? undefined : parseDescriptor(text, `ConfigMap ${specName(dogu)}`);
}

/** The text of each key of a ConfigMap or Secret. */
export function contentsOf(object: DataObject | undefined): Map<string, string> {
  const decode = (text: string): string => (object?.kind === 'Secret' ? Buffer.from(text, 'base64').toString() : text);
  const data = Object.entries(object?.data ?? {}).map(([key, text]): [string, string] => [key, decode(text)]);
  return new Map([...data, ...Object.entries({ ...object?.stringData, ...object?.binaryData })]);
}
