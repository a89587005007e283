import { fieldsOnlyCreated } from '../model/foreign-annotations.ts';
import { canonicalJson, isJsonObject, type Json, type JsonObject, objectsAt, valueAt } from '../model/json.ts';
import { annotations } from '../model/names.ts';
import { crdGroupKind, groupKindOf, isBuiltIn, isSecret, type KubeObject } from '../model/object.ts';
import { podSpecOf } from '../model/pod-spec.ts';
import { TrimtabError } from '../model/problem.ts';
import { checkBase64, checkQuantities } from './value-checks.ts';

/** Part of every desired digest. Raise it when this file changes what is sent, so that cached answers lapse. */
export const normalizationVersion = 1;

/** What `kubectl get -o yaml` leaves in a manifest. The server or a controller writes these. */
const exportedMetadata = ['uid', 'resourceVersion', 'generation', 'creationTimestamp', 'selfLink', 'managedFields'];
const exportedAnnotations = [
  'kubectl.kubernetes.io/last-applied-configuration',
  'deployment.kubernetes.io/revision',
  'deprecated.daemonset.template.generation',
];

const caBundles: Record<string, string> = {
  [crdGroupKind]: 'spec.conversion.webhook.clientConfig.caBundle',
  'APIService.apiregistration.k8s.io': 'spec.caBundle',
  'MutatingWebhookConfiguration.admissionregistration.k8s.io': 'webhooks[*].clientConfig.caBundle',
  'ValidatingWebhookConfiguration.admissionregistration.k8s.io': 'webhooks[*].clientConfig.caBundle',
};

/**
 * Changes a manifest, in place, where server-side apply would otherwise give a result that its author did not mean.
 * Returns the paths of the fields to ignore.
 */
export function normalize(object: KubeObject): string[] {
  const groupKind = groupKindOf(object);
  const metadata = object.metadata as unknown as JsonObject;
  delete object.status;
  for (const field of exportedMetadata) delete metadata[field];
  for (const name of exportedAnnotations) delete object.metadata.annotations?.[name];

  if (groupKind === 'Secret' || groupKind === 'ConfigMap') emptyBlankValues(object);
  // To `kubectl apply` a null is an absent field. In a custom resource or a schema it may be a value.
  dropNulls(isBuiltIn(object) && groupKind !== crdGroupKind ? (object as Json) : metadata);
  if (isSecret(object)) {
    checkBase64(object);
    foldStringData(object);
  }
  if (groupKind === 'Job.batch') dropGeneratedSelector(object);
  // A controller fills in these rules: https://github.com/fluxcd/kustomize-controller/issues/1041
  if (groupKind === 'ClusterRole.rbac.authorization.k8s.io' && object.aggregationRule) delete object.rules;
  if (groupKind === 'NetworkPolicy.networking.k8s.io') spellOutPolicyTypes(object);
  if (isBuiltIn(object)) checkQuantities(object);
  if (isBuiltIn(object)) ownBothAccountFields(podSpecOf(object));

  const caBundle = caBundles[groupKind];
  return [
    ...ignoredByAnnotation(object),
    ...(groupKind === 'PersistentVolumeClaim' ? fieldsLeftToBinding(object) : []),
    ...fieldsOnlyCreated(object),
    ...(caBundle && dropPlaceholderBundles(object) ? [caBundle] : []),
  ];
}

export function ignoredByAnnotation(object: KubeObject): string[] {
  const ignored = listIn(object.metadata.annotations?.[annotations.ignore]);
  return isSecret(object) ? ignored.map((pattern) => pattern.replace(/^(\/?)stringData\b/, '$1data')) : ignored;
}

/** The items of an annotation, separated by commas or line breaks. */
export function listIn(annotation: string | undefined): string[] {
  return (annotation ?? '')
    .split(/[,\n]/)
    .map((item) => item.trim())
    .filter(Boolean);
}

function dropNulls(value: Json | undefined): void {
  if (Array.isArray(value)) value.forEach(dropNulls);
  if (!isJsonObject(value)) return;
  for (const key in value) {
    if (value[key] === null) delete value[key];
    else dropNulls(value[key]);
  }
}

/** YAML reads a key without a value as null, which would drop the key. Its author means an empty string. */
function emptyBlankValues({ data, stringData }: KubeObject): void {
  for (const values of [data, stringData].filter(isJsonObject)) for (const key in values) values[key] ??= '';
}

/** An exported Job carries its own UID in its selector, which a new one would refuse. */
function dropGeneratedSelector({ spec, metadata }: KubeObject): void {
  if (!isJsonObject(spec) || spec.manualSelector || !canonicalJson(spec.selector).includes('controller-uid')) return;
  delete spec.selector;
  for (const labels of [metadata.labels, valueAt(spec, ['template', 'metadata', 'labels'])].filter(isJsonObject)) {
    for (const name of Object.keys(labels)) if (name.endsWith('controller-uid')) delete labels[name];
  }
}

/**
 * The server never stores `stringData`, so it would not notice when a key leaves it:
 * https://github.com/kubernetes/kubernetes/issues/108008
 */
function foldStringData(secret: KubeObject): void {
  if (!isJsonObject(secret.stringData)) return;
  const encoded = Object.entries(secret.stringData).map(([key, value]) => {
    if (typeof value === 'string') return [key, Buffer.from(value).toString('base64')];
    if (isJsonObject(value) && isJsonObject(value.$output))
      return [key, { $output: { ...value.$output, base64: true } }];
    throw new TrimtabError(`the value of stringData.${key} is not text.`, 'Put it in quotes.');
  });
  secret.data = { ...(secret.data as JsonObject), ...Object.fromEntries(encoded) };
  delete secret.stringData;
}

/** The server infers these only once, so egress rules that came later would do nothing, and ones that left would deny all. */
function spellOutPolicyTypes(policy: KubeObject): void {
  const spec = (policy.spec ?? {}) as JsonObject;
  if (!isJsonObject(spec) || valueAt(spec, ['policyTypes', 0])) return;
  policy.spec = { ...spec, policyTypes: valueAt(spec, ['egress', 0]) ? ['Ingress', 'Egress'] : ['Ingress'] };
}

/** Kubernetes fills these in. Taking them out again would mean replacing the claim, and its data. */
function fieldsLeftToBinding({ spec }: KubeObject): string[] {
  if (!isJsonObject(spec)) return [];
  if (spec.volumeName === '') delete spec.volumeName;
  return ['volumeName', 'storageClassName'].filter((field) => !(field in spec)).map((field) => `spec.${field}`);
}

/** The server copies each of these two fields into the other, so an account that left git would come back from the copy. */
function ownBothAccountFields(pod: JsonObject | undefined): void {
  const account = pod?.serviceAccountName || pod?.serviceAccount;
  if (pod && account) Object.assign(pod, { serviceAccountName: account, serviceAccount: account });
}

/**
 * A bundle that holds no certificate waits for an injector, and since 1.31 a CRD refuses it over a real one:
 * https://github.com/fluxcd/pkg/issues/800
 */
function dropPlaceholderBundles(object: KubeObject): boolean {
  const isInjected = Object.keys(object.metadata.annotations ?? {}).some((name) =>
    /\/inject-(ca|apiserver-ca)/.test(name),
  );
  const holders = [
    object.spec,
    valueAt(object, ['spec', 'conversion', 'webhook', 'clientConfig']),
    ...objectsAt(object, 'webhooks').map((webhook) => webhook.clientConfig),
  ].filter(isJsonObject);
  const placeholders = holders.filter(
    ({ caBundle }) =>
      typeof caBundle === 'string' && (isInjected || !Buffer.from(caBundle, 'base64').includes('BEGIN CERTIFICATE')),
  );
  for (const holder of placeholders) delete holder.caBundle;
  return placeholders.length > 0;
}
