import type { JsonObject } from './json.ts';

export interface ManagedFieldsEntry {
  manager: string;
  operation: 'Apply' | 'Update';
  apiVersion: string;
  subresource?: string;
  time?: string;
  fieldsType?: string;
  fieldsV1?: JsonObject;
}

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
  blockOwnerDeletion?: boolean;
}

export interface ObjectMeta {
  name: string;
  generateName?: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  finalizers?: string[];
  ownerReferences?: OwnerReference[];
  managedFields?: ManagedFieldsEntry[];
}

/** Any Kubernetes object. Name the fields that you read: `KubeObject<{ spec?: V1PodSpec }>`. */
export type KubeObject<Body = Record<string, unknown>> = {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta;
} & Body;

export interface KindRef {
  apiVersion: string;
  kind: string;
}

export interface ObjectRef extends KindRef {
  namespace?: string;
  name: string;
}

export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf('/')));
}

/** `Deployment.apps`, or `ConfigMap` in the core group. */
export function groupKindOf({ apiVersion, kind }: KindRef): string {
  const group = groupOf(apiVersion);
  return group ? `${kind}.${group}` : kind;
}

/** An object's identity, which leaves the API version out: `Deployment.apps/shop/web`, `Namespace/shop`. */
export function keyOf(ref: ObjectRef): string {
  return `${groupKindOf(ref)}/${ref.namespace ? `${ref.namespace}/` : ''}${ref.name}`;
}

export function parseKey(key: string): { groupKind: string; namespace?: string; name: string } {
  const [groupKind = '', first = '', second] = key.split('/');
  return second === undefined ? { groupKind, name: first } : { groupKind, namespace: first, name: second };
}

export function refOf({ apiVersion, kind, metadata }: KubeObject<unknown>): ObjectRef {
  return { apiVersion, kind, namespace: metadata.namespace, name: metadata.name };
}

/** For people: `Deployment shop/web`. */
export function describe({ kind, namespace, name }: { kind: string; namespace?: string; name: string }): string {
  return `${kind} ${namespace ? `${namespace}/` : ''}${name}`;
}

export function isSecret({ apiVersion, kind }: KindRef): boolean {
  return kind === 'Secret' && apiVersion === 'v1';
}

export const crdGroupKind = 'CustomResourceDefinition.apiextensions.k8s.io';

export function isBuiltIn({ apiVersion }: Pick<KindRef, 'apiVersion'>): boolean {
  return /^([^.]*|(rbac\.authorization|networking|storage|scheduling|node|coordination|discovery|events|certificates|admissionregistration|apiregistration|apiextensions|flowcontrol\.apiserver|resource)\.k8s\.io)$/.test(
    groupOf(apiVersion),
  );
}
