import type { LiveReader } from '../../kube/client.ts';
import { objectsAt, valueAt } from '../../model/json.ts';
import { describe, groupOf, type KubeObject, type ObjectRef } from '../../model/object.ts';
import type { Risk } from '../../model/plan.ts';

const flux = [
  {
    group: 'kustomize.toolkit.fluxcd.io',
    version: 'v1',
    kind: 'Kustomization',
    command: 'kustomization',
    controller: 'kustomize-controller',
  },
  {
    group: 'helm.toolkit.fluxcd.io',
    version: 'v2',
    kind: 'HelmRelease',
    command: 'helmrelease',
    controller: 'helm-controller',
  },
];
const application = { apiVersion: 'argoproj.io/v1alpha1', kind: 'Application' };

/** Finds out whether Flux or Argo CD still reconciles an object. Each of their units is read once. */
export class CompetingControllers {
  readonly #live: LiveReader;
  readonly #units = new Map<string, Promise<KubeObject | undefined | 'unreadable'>>();
  #applications: Promise<KubeObject[] | 'unreadable'> | undefined;

  constructor(live: LiveReader) {
    this.#live = live;
  }

  async risksOf(object: KubeObject): Promise<Risk[]> {
    const details = await Promise.all([...flux.map((tool) => this.#flux(object, tool)), this.#argo(object)]);
    return details.flatMap((detail) => (detail ? [{ type: 'competing-reconciler', detail }] : []));
  }

  #read(ref: ObjectRef): Promise<KubeObject | undefined | 'unreadable'> {
    const reading = this.#units.get(describe(ref)) ?? this.#live.get(ref).catch(() => 'unreadable' as const);
    this.#units.set(describe(ref), reading);
    return reading;
  }

  /** Scaled to zero, and its pods gone. One that is absent may run under another name. */
  async #isStopped(kind: string, namespace: string, name: string): Promise<boolean> {
    const workload = await this.#read({ apiVersion: 'apps/v1', kind, namespace, name });
    return valueAt(workload, ['spec', 'replicas']) === 0 && !valueAt(workload, ['status', 'replicas']);
  }

  async #flux(
    { metadata }: KubeObject,
    { group, version, kind, command, controller }: (typeof flux)[number],
  ): Promise<string | undefined> {
    const [name, namespace] = [metadata.labels?.[`${group}/name`], metadata.labels?.[`${group}/namespace`]];
    if (!name || !namespace) return undefined;
    const ref: ObjectRef = { apiVersion: `${group}/${version}`, kind, namespace, name };
    const unit = await this.#read(ref);
    if (!unit || valueAt(unit, ['spec', 'suspend']) === true) return undefined;
    const isSharded = unit !== 'unreadable' && unit.metadata.labels?.['sharding.fluxcd.io/key'] !== undefined;
    if (!isSharded && (await this.#isStopped('Deployment', 'flux-system', controller))) return undefined;
    const certainty = unit === 'unreadable' ? 'may still reconcile' : 'still reconciles';
    return (
      `Flux's ${describe(ref)} ${certainty} it. Detach it with "flux suspend ${command} ${name} -n ${namespace}"; ` +
      'deleting it while it is suspended leaves its objects in place.'
    );
  }

  async #argo(object: KubeObject): Promise<string | undefined> {
    const { metadata } = object;
    const tracking = metadata.annotations?.['argocd.argoproj.io/tracking-id'];
    const isArgos =
      tracking !== undefined || metadata.managedFields?.some(({ manager }) => manager.startsWith('argocd'));
    // Helm charts set the instance label too, so on its own it means nothing.
    const instance =
      metadata.labels?.['argocd.argoproj.io/instance'] ?? metadata.labels?.['app.kubernetes.io/instance'];
    const name = (tracking?.split(':')[0] ?? instance)?.split('_').at(-1);
    if (!name) return undefined;

    this.#applications ??= this.#live.list(application).catch(() => 'unreadable' as const);
    const applications = await this.#applications;
    const isServed = (await this.#live.discovery()).versionsOf('Application.argoproj.io').length > 0;
    const lists = (app: KubeObject): boolean =>
      objectsAt(app, 'status', 'resources').some(
        (item) =>
          item.kind === object.kind && item.name === metadata.name && (item.group ?? '') === groupOf(object.apiVersion),
      );
    const isKnown =
      applications !== 'unreadable' &&
      applications.some((app) => app.metadata.name === name && (isArgos || lists(app)));
    // Argo CD often runs in another cluster, where its Application cannot be seen from here.
    const isPossible = isArgos && (applications === 'unreadable' || !isServed);
    if (!isKnown && !isPossible) return undefined;
    if (await this.#isStopped('StatefulSet', 'argocd', 'argocd-application-controller')) return undefined;
    return (
      `Argo CD's Application ${name} ${isKnown ? 'still reconciles' : 'may still reconcile'} it. ` +
      `Detach it with "argocd app delete ${name} --cascade=false", which leaves its objects in place.`
    );
  }
}
