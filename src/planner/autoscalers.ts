import { tolerate } from '../kube/api-error.ts';
import type { LiveReader } from '../kube/client.ts';
import { childOf } from '../kube/field-set.ts';
import { parseJson, valueAt } from '../model/json.ts';
import { groupKindOf, type KubeObject, keyOf, type ObjectRef, refOf } from '../model/object.ts';
import type { Desired } from './desired.ts';
import { ourFields } from './ownership.ts';

const autoscalerKinds = ['HorizontalPodAutoscaler.autoscaling', 'ScaledObject.keda.sh'];

/** Knows whose replica count belongs to an autoscaler: one that is declared, or one that is live and not about to be pruned. */
export class Autoscalers {
  readonly #live: LiveReader;
  readonly #managed: ReadonlyMap<string, unknown>;
  readonly #declared: Set<string>;
  readonly #unmanaged = new Map<string, Promise<Set<string> | undefined>>();

  constructor(live: LiveReader, desired: Desired[], managed: ReadonlyMap<string, unknown>) {
    this.#live = live;
    this.#managed = managed;
    const declared = desired.filter(({ ref }) => autoscalerKinds.includes(groupKindOf(ref)));
    this.#declared = new Set(declared.map(({ json, ref }) => targetOf(parseJson(json), ref.namespace)));
  }

  /** Undefined when the credentials may not list autoscalers. */
  async scales({ kind, namespace = '', name }: ObjectRef): Promise<boolean | undefined> {
    const target = `${kind}/${namespace}/${name}`;
    if (this.#declared.has(target)) return true;
    const listed = this.#unmanaged.get(namespace) ?? this.#list(namespace);
    this.#unmanaged.set(namespace, listed);
    return (await listed)?.has(target);
  }

  /** Whether to leave the live count alone though git's differs. */
  async keepsCount(desired: KubeObject, current: KubeObject): Promise<boolean> {
    const [wanted, actual] = [desired, current].map((object) => valueAt(object, ['spec', 'replicas']));
    if (typeof actual !== 'number' || wanted === actual) return false;
    // Zero switches an autoscaler off, so git decides when to go there and when to come back.
    const isOurZero = actual === 0 && childOf(childOf(ourFields(current), 'f:spec'), 'f:replicas') !== undefined;
    if (wanted === 0 || isOurZero) return false;
    const isScaledByController = current.metadata.managedFields?.some(
      ({ manager, subresource }) => subresource === 'scale' && /controller-manager|keda|^k3s/.test(manager),
    );
    return (await this.scales(refOf(current))) ?? isScaledByController ?? false;
  }

  async #list(namespace: string): Promise<Set<string> | undefined> {
    const kind = { apiVersion: 'autoscaling/v2', kind: 'HorizontalPodAutoscaler' };
    const listed = await this.#live.list(kind, { namespace }).catch(tolerate(403));
    const unmanaged = listed?.filter((autoscaler) => !this.#managed.has(keyOf(refOf(autoscaler))));
    return unmanaged && new Set(unmanaged.map((autoscaler) => targetOf(autoscaler, namespace)));
  }
}

function targetOf(autoscaler: KubeObject, namespace: string | undefined): string {
  const target = valueAt(autoscaler, ['spec', 'scaleTargetRef']);
  return `${valueAt(target, ['kind']) ?? 'Deployment'}/${namespace}/${valueAt(target, ['name'])}`;
}
