import { tolerate } from '../../kube/api-error.ts';
import type { LiveReader } from '../../kube/client.ts';
import { childOf, type FieldSet } from '../../kube/field-set.ts';
import { type Json, parseJson, valueAt } from '../../model/json.ts';
import { type KubeObject, keyOf, type ObjectRef, refOf } from '../../model/object.ts';
import { isPerson, ourFields } from '../../ssa/ownership.ts';
import type { Desired } from '../desired/desired.ts';
import type { Planning } from '../planning.ts';

const autoscalerKey = /^(HorizontalPodAutoscaler\.autoscaling|ScaledObject\.keda\.sh)\//;

/** By the workload that each scales. */
type ByTarget = Map<string, KubeObject>;

/** Knows whose replica count belongs to an autoscaler: one that is declared, or one that is live and not about to be pruned. */
export class Autoscalers {
  readonly #live: LiveReader;
  readonly #managed: ReadonlyMap<string, unknown>;
  readonly #declared: ByTarget;
  readonly #listings = new Map<string, Promise<ByTarget | undefined>>();
  readonly #mayListAcross: boolean;
  #across: Promise<ByTarget | undefined> | undefined;

  constructor({ live, state, settings }: Planning, desired: Desired[]) {
    this.#live = live;
    this.#managed = state.inventory;
    this.#mayListAcross = settings.mode === 'AllNamespaces' && settings.excludeNamespaces.length === 0;
    const declared = desired.filter(({ key }) => autoscalerKey.test(key));
    this.#declared = new Map(declared.map(({ json, ref }) => withTarget(parseJson(json), ref.namespace)));
  }

  /** `leaving` when this plan prunes it, and undefined when the credentials may not list autoscalers. */
  async of({ kind, namespace = '', name }: ObjectRef): Promise<KubeObject | 'none' | 'leaving' | undefined> {
    const target = `${kind}/${namespace}/${name}`;
    if (this.#declared.has(target)) return this.#declared.get(target);
    const listing = this.#listings.get(namespace) ?? this.#covering(namespace);
    this.#listings.set(namespace, listing);
    const listed = await listing;
    const live = listed?.get(target);
    if (!live) return listed && 'none';
    return this.#managed.has(keyOf(refOf(live))) ? 'leaving' : live;
  }

  /** Whether to leave the live count alone though git's differs. */
  async keepsCount(desired: KubeObject, current: KubeObject): Promise<boolean> {
    const [inGit, actual] = [desired, current].map(countOf);
    if (typeof actual !== 'number' || inGit === actual) return false;
    // Zero switches an autoscaler off, so git decides when to go there and when to come back.
    if (inGit === 0 || (actual === 0 && holdsCount(ourFields(current)))) return false;
    const writers = current.metadata.managedFields ?? [];
    const autoscaler = await this.of(refOf(current));
    if (autoscaler === undefined) {
      return writers.some(
        ({ manager, subresource }) => subresource === 'scale' && /controller-manager|keda|^k3s/.test(manager),
      );
    }
    if (autoscaler === 'none' || autoscaler === 'leaving') return false;
    if (actual > 0 || inGit === undefined || reachesZero(autoscaler)) return true;
    // A zero that came through the scale subresource has no manager.
    return writers.some(({ manager, fieldsV1 }) => holdsCount(fieldsV1) && !isPerson(manager));
  }

  /** Whether the live count differs from git's because of an autoscaler that this plan prunes. */
  async givesCountBack(desired: KubeObject, current: KubeObject): Promise<boolean> {
    const [inGit, actual] = [desired, current].map(countOf);
    return typeof actual === 'number' && inGit !== actual && (await this.of(refOf(current))) === 'leaving';
  }

  /** Past a few namespaces, one list of all is cheaper, if the credentials allow it. */
  async #covering(namespace: string): Promise<ByTarget | undefined> {
    if (this.#mayListAcross && this.#listings.size >= 3) this.#across ??= this.#list(undefined);
    return (await this.#across) ?? this.#list(namespace);
  }

  async #list(namespace: string | undefined): Promise<ByTarget | undefined> {
    const kind = { apiVersion: 'autoscaling/v2', kind: 'HorizontalPodAutoscaler' };
    const listed = await this.#live.list(kind, { namespace }).catch(tolerate(403));
    return listed && new Map(listed.map((autoscaler) => withTarget(autoscaler, autoscaler.metadata.namespace)));
  }
}

function withTarget(autoscaler: KubeObject, namespace: string | undefined): [string, KubeObject] {
  const target = valueAt(autoscaler, ['spec', 'scaleTargetRef']);
  return [`${valueAt(target, ['kind']) ?? 'Deployment'}/${namespace}/${valueAt(target, ['name'])}`, autoscaler];
}

/** KEDA goes to zero by itself, beside a HorizontalPodAutoscaler that it owns. */
function reachesZero({ kind, metadata, spec }: KubeObject): boolean {
  return kind === 'ScaledObject' || metadata.ownerReferences !== undefined || valueAt(spec, ['minReplicas']) === 0;
}

function countOf(workload: KubeObject): Json | undefined {
  return valueAt(workload, ['spec', 'replicas']);
}

function holdsCount(fields: FieldSet | undefined): boolean {
  return childOf(childOf(fields, 'f:spec'), 'f:replicas') !== undefined;
}
