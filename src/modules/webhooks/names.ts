import { agentName, servedByLabel } from '../../model/agent.ts';
import type { KindRef, KubeObject, ObjectRef } from '../../model/object.ts';

export const admissionPort = 9443;

/** On a namespace, with any value: no webhook of trimtab's intercepts it. */
export const optOutLabel = 'webhooks.trimtab.dev/exclude';
/** On a configuration: the expressions of its namespace selector that are trimtab's, as JSON. */
export const ownSelectorAnnotation = 'trimtab.dev/own-selector.v1';
/** On a configuration: a digest of what it was last written for, without the CA and what others added. */
export const digestAnnotation = 'trimtab.dev/declared-digest';
export const injectionAnnotation = 'cert-manager.io/inject-ca-from';
export const conversionShare = 'conversion';

const admission = 'admissionregistration.k8s.io/v1';
export const configurationKinds = {
  Validating: { apiVersion: admission, kind: 'ValidatingWebhookConfiguration' },
  Mutating: { apiVersion: admission, kind: 'MutatingWebhookConfiguration' },
} satisfies Record<string, KindRef>;
export const crdKind: KindRef = { apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition' };

export function coreRef(kind: string, { namespace, name }: { namespace?: string; name: string }): ObjectRef {
  return { apiVersion: 'v1', kind, namespace, name };
}

export function defaultsPath(name: string): string {
  return `/defaults/${name}`;
}

export function admissionSecretName(installation: string): string {
  return `${agentName(installation)}-admission`;
}

/** The labels and annotations of a live object that this module set. */
export function ourMetadata({ metadata }: KubeObject): Record<string, Record<string, string> | undefined> {
  const pick = (from: Record<string, string> = {}, keys: string[]): Record<string, string> | undefined => {
    const found = Object.entries(from).filter(([key]) => keys.includes(key));
    return found.length > 0 ? Object.fromEntries(found) : undefined;
  };
  return {
    labels: pick(metadata.labels, [servedByLabel]),
    annotations: pick(metadata.annotations, [ownSelectorAnnotation, digestAnnotation]),
  };
}

/** Ends the name of the webhook that a Defaults amounts to. */
export const defaultsSuffix = '.defaults.trimtab.dev';
