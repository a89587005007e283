import { groupBy } from '../../model/group-by.ts';
import { isJsonObject, objectsAt, valueAt } from '../../model/json.ts';
import { describe, type KubeObject, keyOf, parseKey, refOf } from '../../model/object.ts';
import { podLabelsOf } from '../../model/pod-spec.ts';
import type { Notice } from '../../model/problem.ts';
import { accountOf, accountsBoundBy, referencesOf, servicesCalledBy } from '../../model/references.ts';
import { matchesSelector } from '../../model/selector.ts';
import { type Desired, objectOf } from '../desired/desired.ts';
import type { Draft } from '../draft.ts';
import { interceptorsOf, intercepts } from '../live/environment.ts';
import { hard, type NeedEdge } from './edge.ts';

const workloadKinds = ['Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet'];

/** A CRD may have to exist before its conversion webhook can start, so that Service is not one that it needs. */
export function servicesBehind(caller: KubeObject): string[] {
  const converter = valueAt(caller, ['spec', 'conversion', 'webhook', 'clientConfig', 'service']);
  return isJsonObject(converter) ? [`Service/${converter.namespace}/${converter.name}`] : servicesCalledBy(caller);
}

/** The workloads among `candidates` that answer the Services which `caller` makes the API server call. */
export function backendsOf(caller: KubeObject, candidates: KubeObject[]): KubeObject[] {
  return selectedBy(servicesBehind(caller), candidates);
}

function selectedBy(services: string[], candidates: KubeObject[]): KubeObject[] {
  return candidates
    .filter((candidate) => services.includes(keyOf(refOf(candidate))))
    .flatMap(({ metadata, spec }) => {
      const matchLabels = valueAt(spec, ['selector']) as Record<string, string> | undefined;
      const isSelected = (workload: KubeObject): boolean =>
        workloadKinds.includes(workload.kind) &&
        workload.metadata.namespace === metadata.namespace &&
        matchesSelector({ matchLabels }, podLabelsOf(workload));
      return matchLabels ? candidates.filter(isSelected) : [];
    });
}

/**
 * Orders webhook configurations and APIServices after the declared workloads that serve them. Registered earlier, a
 * webhook could refuse its own pods: https://github.com/kubernetes/kubernetes/issues/109964
 */
export function backendsFirst(drafts: Draft[], desired: Desired[]): { edges: NeedEdge[]; notices: Notice[] } {
  const callers = drafts.flatMap(({ step: { id, operation }, after, position }) =>
    after && operation?.type === 'apply' && !operation.entry.generated && servicesCalledBy(after).length > 0
      ? [{ id, caller: after, position }]
      : [],
  );
  if (callers.length === 0) return { edges: [], notices: [] };
  const backends = new Backends(desired);
  const pairs = callers.flatMap((one) => backends.of(one.caller).map((backend) => ({ ...one, backend })));
  return {
    edges: pairs.map(({ id, caller, backend }) =>
      hard(id, keyOf(refOf(backend)), backends.injectsOwnBundle(caller, backend) ? 'running' : 'healthy'),
    ),
    notices: pairs
      .filter(({ caller, backend }) => backends.blocksOwnPods(caller, backend))
      .map(({ caller, backend, position }) => ({
        message: `${describe(refOf(caller))} fails closed and intercepts the pods of its own backend, ${describe(refOf(backend))}: once they are all down, none can start. Leave them out with a selector.`,
        position,
      })),
  };
}

/** What the declared objects tell about the workloads behind webhooks and APIServices. */
export class Backends {
  readonly #byNamespace: Map<string, Desired[]>;

  constructor(desired: Desired[]) {
    this.#byNamespace = groupBy(desired, ({ ref }) => ref.namespace ?? '');
  }

  of(caller: KubeObject): KubeObject[] {
    return this.behind(servicesBehind(caller));
  }

  /** `services` are keys. */
  behind(services: string[]): KubeObject[] {
    const namespaces = new Set(services.map((key) => parseKey(key).namespace ?? ''));
    const candidates = [...namespaces].flatMap((namespace) => this.#objects(namespace, ['Service', ...workloadKinds]));
    return selectedBy(services, candidates);
  }

  #objects(namespace: string, kinds: string[]): KubeObject[] {
    const matching = (this.#byNamespace.get(namespace) ?? []).filter(
      ({ ref, partialApply }) => kinds.includes(ref.kind) && !partialApply,
    );
    return matching.map(objectOf);
  }

  /** Some operators become ready only after writing their CA into the configuration, so it cannot wait for that. */
  injectsOwnBundle(caller: KubeObject, backend: KubeObject): boolean {
    const bindings = this.#objects('', ['ClusterRoleBinding']).filter((binding) =>
      accountsBoundBy(binding).includes(accountOf(backend) ?? ''),
    );
    const roles = new Set(bindings.flatMap(referencesOf));
    const rules = this.#objects('', ['ClusterRole'])
      .filter((role) => roles.has(keyOf(refOf(role))))
      .flatMap((role) => objectsAt(role, 'rules'));
    return rules.some(
      ({ resources, verbs }) =>
        String(resources).includes(`${caller.kind.toLowerCase()}s`) && /update|patch|\*/.test(String(verbs)),
    );
  }

  blocksOwnPods(configuration: KubeObject, backend: KubeObject): boolean {
    const name = backend.metadata.namespace ?? '';
    const declared = this.#objects('', ['Namespace']).find(({ metadata }) => metadata.name === name);
    const namespaceLabels = { ...declared?.metadata.labels, 'kubernetes.io/metadata.name': name };
    return interceptorsOf(configuration).some(
      (webhook) =>
        valueAt(webhook, ['failurePolicy']) !== 'Ignore' &&
        intercepts(webhook, { apiVersion: 'v1', plural: 'pods' }) &&
        matchesSelector(webhook.namespaceSelector, namespaceLabels) &&
        matchesSelector(webhook.objectSelector, podLabelsOf(backend)),
    );
  }
}
