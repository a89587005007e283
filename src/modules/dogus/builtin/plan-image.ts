import { digestOf } from '../../../model/digest.ts';
import { type Json, sameJson } from '../../../model/json.ts';
import { type KubeObject, keyOf, parseKey, refOf } from '../../../model/object.ts';
import { knownAfterApply } from '../../../model/output.ts';
import type { Need } from '../../../model/plan.ts';
import type { Dogu } from '../dogu-set.ts';
import { type DoguRef, keyTo, kinds, metadataFor, refTo, registrationName, sharedNames, specName } from '../names.ts';
import { type DeclaredNamespace, type DoguNamespace, isAccepted, manifestAt, mayShowLive } from '../namespace.ts';
import { recall, subjectsOf } from '../records.ts';
import type { Router } from '../routing/router.ts';
import { applied, type Steps } from '../steps.ts';
import { portName, withPorts } from '../tasks/network.ts';
import { execPodFor } from '../version-change.ts';
import { usesApi } from './deployment.ts';
import { gatewayPolicyOf, isPolicyOf } from './network-policies.ts';
import { essenceOf, networkOf } from './service.ts';
import type { TargetVersion } from './target-version.ts';

/** The manifests in the dogu's image. Until it has been inspected, those of the image before it. */
function manifestsOf({ context: { records } }: DoguNamespace, dogu: Dogu): KubeObject[] {
  const images = [dogu.descriptor.image, ...subjectsOf(records, dogu, 'image')];
  return images.map((image) => recall(records, dogu, 'image', image)).find(Boolean)?.manifests ?? [];
}

export function planInspection(ns: DeclaredNamespace, steps: Steps, dogu: Dogu): Need[] {
  const { image } = dogu.descriptor;
  if (recall(ns.context.records, dogu, 'image', image)) return [];
  const { pod, needs } = execPodFor(ns, dogu, 'execpod');
  const shown = digestOf(manifestsOf(ns, dogu));
  return [
    steps.task(
      'inspect',
      { do: 'inspect', pod, shown },
      { summary: `read the ports and manifests of ${image}`, needs },
    ),
  ];
}

/** They are planned like the repository's own manifests, which take their place if they have the same name. */
export function planShippedManifests(ns: DeclaredNamespace, steps: Steps, dogu: Dogu): Need[] {
  const account = { ...kinds.serviceAccount, metadata: metadataFor(dogu) };
  const objects = [...(usesApi(dogu.descriptor) ? [account] : []), ...manifestsOf(ns, dogu)];
  const byKey = new Map(objects.map((object) => [keyOf(refOf(object)), object]));
  return [...byKey].map(([key, object]) =>
    manifestAt(ns.context, key) ? applied(key) : steps.object(object, { asManifest: true }),
  );
}

function shippedKeys({ context: { records } }: DoguNamespace, dogu: DoguRef): string[] {
  const manifests = subjectsOf(records, dogu, 'image').flatMap(
    (image) => recall(records, dogu, 'image', image)?.manifests ?? [],
  );
  return manifests.map((object) => keyOf(refOf(object)));
}

/** Everything in the inventory that belongs to a dogu. */
export function keysOf(ns: DoguNamespace, name: string): string[] {
  const { namespace, context } = ns;
  const own = new Set([
    ...(['deployment', 'claim', 'serviceAccount'] as const).map((kind) => keyTo(kind, namespace, name)),
    ...(ns.driver === 'operator' ? [keyTo('dogu', namespace, name)] : []),
    keyTo('configMap', namespace, specName(name)),
    keyTo('registration', namespace, registrationName(name)),
    ...shippedKeys(ns, { namespace, name }),
  ]);
  const policies = keyTo('networkPolicy', namespace, name);
  return [...context.inventory].filter(
    (key) => own.has(key) || (key.startsWith(policies) && isPolicyOf(name, parseKey(key).name)),
  );
}

/** A task and not an object, because its ports come from the image, which a first plan has not seen. */
export function planService(
  ns: DeclaredNamespace,
  steps: Steps,
  { dogu, upgrade }: TargetVersion,
  { mode, hasGateway }: Router,
  needs: Need[],
): Need[] {
  const { live, set, context } = ns;
  const { image, ports } = dogu.descriptor;
  const exposure = {
    exposedPorts: ports,
    networkPolicies: set.spec.networkPolicies !== false,
    router: { mode, hasGateway },
  };
  const endpoints = recall(context.records, dogu, 'image', image);
  const wanted = endpoints && networkOf(dogu, endpoints, exposure);
  const existing = {
    service: live.service.get(dogu.name),
    policy: live.networkPolicy.get(gatewayPolicyOf(dogu).metadata.name),
  };
  const [before, after] = [existing, wanted].map(
    (it) => it && { service: essenceOf(it.service), gatewayPolicy: essenceOf(it.policy) },
  );
  if (sameJson(before, after)) return [];

  const isDrift = wanted && !upgrade && live.deployment.has(dogu.name) && isAccepted(ns);
  const visible = existing.service && mayShowLive(ns, dogu.name) ? before : undefined;
  const shown = after ?? { ...visible, service: { ...(visible?.service as object), ports: knownAfterApply } };
  return [
    steps.task(
      'service',
      { do: 'service', image, ...exposure },
      {
        action: existing.service ? 'update' : 'create',
        target: refTo('service', dogu.namespace, dogu.name),
        before: visible as Json,
        after: shown as Json,
        cause: isDrift ? 'drift' : 'repository',
        needs,
      },
    ),
  ];
}

/** Only a gateway before 3.3 reads this ConfigMap, so it is written only where it, or that gateway's seed, exists. */
export function planExposedPorts(
  ns: DeclaredNamespace,
  steps: Steps,
  { name, namespace, descriptor: { ports } }: Dogu,
): void {
  const target = refTo('configMap', namespace, sharedNames.gateway);
  const gateway = ns.live.configMap.get(target.name);
  if (
    gateway
      ? withPorts(gateway, name, ports) === gateway
      : ports.length === 0 || !ns.live.configMap.has(sharedNames.gatewaySeed)
  )
    return;
  const names = ports.map(portName).join(', ');
  if (manifestAt(ns.context, keyOf(target))) {
    steps.notice(`The repository declares ${target.name}, so it must open ${names} for ${name} itself.`);
  } else {
    const summary = names ? `open ${names} at the gateway` : 'close its ports at the gateway';
    steps.task('ports', { do: 'ports', ports }, { action: 'update', target, summary });
  }
}
