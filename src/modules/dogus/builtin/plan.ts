import type { Need } from '../../../model/plan.ts';
import type { Configuration } from '../config/level.ts';
import { type Dogu, dependenciesOf, isInService } from '../dogu-set.ts';
import { storedDescriptor } from '../ecosystem.ts';
import { frozen, isolated } from '../isolation.ts';
import type { DeclaredNamespace } from '../namespace.ts';
import { type Graph, withAncestors } from '../order.ts';
import { routerOf } from '../routing/router.ts';
import type { DoguPlan } from '../tasks/index.ts';
import { satisfies } from '../version.ts';
import { isUp, planLateAccounts } from './late-producers.ts';
import { planDogu } from './plan-dogu.ts';
import { planHealthEntry } from './plan-shared.ts';
import { installedVersion, targetVersionOf } from './target-version.ts';

/** Plans the members, each after those that it depends on. */
export function planBuiltin(
  ns: DeclaredNamespace,
  graph: Graph,
  global: Configuration,
  shared: Need[],
): { plans: DoguPlan[]; serving: Map<string, Dogu> } {
  const planned = new Map<string, Dogu>();
  const serving = new Map<string, Dogu>();
  const groups = new Map<string, string>();
  const changing: string[] = [];
  const order = withAncestors(graph, graph.keys()).flatMap((name) => ns.dogus.filter((dogu) => dogu.name === name));
  const router = routerOf(ns, global.entries);
  const up = order.filter((dogu) => isUp(ns, dogu));

  function leaveAlone(dogu: Dogu, reason?: string): DoguPlan {
    const descriptor = storedDescriptor(ns.live, dogu.name);
    if (descriptor) planned.set(dogu.name, { ...dogu, descriptor });
    const isDeployed = ns.owned.has(dogu.name) && ns.live.deployment.get(dogu.name)?.spec.replicas;
    if (descriptor && isDeployed) serving.set(dogu.name, { ...dogu, descriptor });
    return {
      ...frozen(ns, dogu.name),
      notices: reason ? [{ message: `${dogu.name} is left as it is, ${reason}.`, position: dogu.locate() }] : [],
    };
  }

  function planMember(member: Dogu): DoguPlan {
    if (member.spec.pauseReconciliation) {
      const isBehind = installedVersion(ns, member.name) !== member.spec.version;
      return leaveAlone(member, isBehind ? `and not brought to ${member.spec.version}, while it is paused` : undefined);
    }
    const targetVersion = targetVersionOf(ns, member);
    const { dogu } = targetVersion;
    const dependencies = dependenciesOf(ns.set, dogu.descriptor);
    const required = dependencies.filter(({ optional }) => !optional);
    // The declared versions fit, but a dependency that is left alone stays at the installed one.
    const unknown = dependencies.find(({ name, optional, constraint }) => {
      const version = planned.get(name)?.descriptor.version;
      return version ? !satisfies(version, constraint) : !optional;
    });
    if (unknown) return leaveAlone(member, `because ${unknown.name} cannot be planned`);

    const ancestors = withAncestors(graph, graph.get(dogu.name) ?? []);
    const later = up.filter((other) => order.indexOf(other) > order.indexOf(member));
    const { plan, changesPod } = planDogu(ns, targetVersion, {
      global,
      router,
      shared,
      planned,
      serving,
      later,
      ancestors,
    });
    const down = required.find(({ name }) => !serving.has(name));
    if (down && changesPod && isInService(dogu)) return leaveAlone(member, `until ${down.name} is in service`);

    planned.set(dogu.name, dogu);
    if (isInService(dogu)) serving.set(dogu.name, dogu);
    if (changesPod) changing.push(dogu.name);
    groups.set(dogu.name, plan.objects?.[0]?.group ?? dogu.name);
    return plan;
  }

  const plans = order.map((dogu) => isolated(ns, dogu.name, () => planMember(dogu)));
  const awaited = withAncestors(
    graph,
    changing.filter((name) => serving.has(name)),
  );
  for (const [name, group] of groups) {
    const isChanging = changing.includes(name);
    const heading = isChanging ? group : `note the health of ${name}`;
    plans.push(planHealthEntry(ns, planned.get(name) as Dogu, isChanging || awaited.includes(name), heading));
  }
  const inService = [...serving.values()];
  for (const [index, dogu] of inService.entries()) {
    if (!changing.includes(dogu.name)) continue;
    const earlier = inService.slice(0, index).filter(({ name }) => groups.has(name));
    plans.push(planLateAccounts(ns, dogu, earlier, groups.get(dogu.name) as string));
  }
  return { plans, serving };
}
