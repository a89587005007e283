import { podHealth } from '../../health/built-in.ts';
import { healthOf } from '../../health/health.ts';
import type { Health, HealthReport } from '../../model/health.ts';
import type { Json } from '../../model/json.ts';
import { TrimtabError } from '../../model/problem.ts';
import { parseQuantity } from '../../model/quantity.ts';
import { requestOf } from './builtin/claim.ts';
import { installedVersion } from './builtin/target-version.ts';
import type { Member } from './dogu-set.ts';
import { deployedVersion, podsOf } from './ecosystem.ts';
import { leavingDogus } from './leaving.ts';
import type { DeclaredNamespace, DoguNamespace } from './namespace.ts';
import { doguHealth } from './operator/health.ts';
import { recall } from './records.ts';
import { whyUnreachable } from './routing/health.ts';
import { routerOf } from './routing/router.ts';

const progressing = (reason: string): Health => ({ state: 'progressing', reason });

export function healthReports(ns: DoguNamespace): HealthReport[] {
  return (ns.set?.members ?? []).map((member) => {
    const health = ns.driver === 'builtin' ? builtinHealth(ns, member) : operatorHealth(ns, member);
    return { kind: 'Dogu', namespace: member.namespace, name: member.name, ...health };
  });
}

function operatorHealth({ live }: DoguNamespace, { name }: Member): Health {
  const resource = live.dogu.get(name);
  if (!resource) return progressing('it is not installed');
  return resource.spec.supportMode
    ? progressing('it is in support mode')
    : { reason: resource.spec.version, ...doguHealth(resource) };
}

function builtinHealth(ns: DoguNamespace, member: Member): Health {
  const { live, context, set } = ns;
  const { name, spec } = member;
  const deployment = live.deployment.get(name);
  if (!deployment) return progressing('it is not installed');
  if (deployment.spec.replicas === 0)
    return spec.stopped ? { state: 'healthy', reason: 'stopped' } : progressing('it is stopped');
  if (spec.supportMode) return progressing('it is in support mode');
  const { from, to } = recall(context.records, member, 'upgrade') ?? {};
  if (to) return progressing(`it is going from ${from} to ${to}`);

  const health = healthOf(deployment);
  const [pod] = podsOf(live, name);
  if (health.state !== 'healthy')
    return { ...health, reason: (pod && podHealth({ status: pod.status }).reason) ?? health.reason };
  const claim = live.claim.get(name);
  const [capacity, request] = [claim?.status?.capacity?.storage, requestOf(claim)];
  if (capacity && request && parseQuantity(capacity) < parseQuantity(request))
    return progressing(`its volume has ${capacity} of ${request}`);
  const unreachable = set && routingFault({ ...ns, set }, member);
  if (unreachable) return progressing(`it runs, but is not reachable from outside: ${unreachable}`);
  return { state: 'healthy', reason: deployedVersion(deployment) };
}

function routingFault(ns: DeclaredNamespace, member: Member): string | undefined {
  try {
    const descriptor = ns.dogus.find(({ name }) => name === member.name)?.descriptor;
    // The host has no bearing on which objects there are.
    return descriptor && whyUnreachable(ns, { ...member, descriptor }, routerOf(ns, new Map()));
  } catch (error) {
    if (!(error instanceof TrimtabError)) throw error;
    return error.message;
  }
}

/** One entry for each dogu, for policies. `version` is absent from one that has left the set. */
export function factsOf(ns: DoguNamespace): Json[] {
  const { namespace, driver, live, set } = ns;
  const installed = (name: string): string | undefined =>
    driver === 'builtin' ? installedVersion(ns, name) : live.dogu.get(name)?.status?.installedVersion;
  const versions = [
    ...(set?.members ?? []).map(({ name, spec }) => ({ name, version: spec.version })),
    ...leavingDogus(ns).map((name) => ({ name })),
  ];
  return versions.map((dogu) => ({ namespace, driver, ...dogu, installedVersion: installed(dogu.name) }));
}
