import type { Need } from '../../../model/plan.ts';
import type { ModulePlan } from '../../../planner/module.ts';
import type { Configuration } from '../config/plan.ts';
import { type Dogu, dependenciesOf, isInService } from '../dogu-set.ts';
import { storedDescriptor } from '../ecosystem.ts';
import { frozen, isolated } from '../isolation.ts';
import { type Graph, withAncestors } from '../order.ts';
import type { Site } from '../site.ts';
import { courseOf } from './course.ts';
import { planDogu } from './plan-dogu.ts';
import { planHealthEntry } from './plan-shared.ts';

/** Plans the members, each after those that it depends on. */
export function planBuiltin(
  site: Site,
  graph: Graph,
  global: Configuration,
  shared: Need[],
): { plans: ModulePlan[]; serving: Map<string, Dogu> } {
  const planned = new Map<string, Dogu>();
  const serving = new Map<string, Dogu>();
  const groups = new Map<string, string>();
  const changing: string[] = [];

  function leaveAlone(dogu: Dogu, reason?: string): ModulePlan {
    const descriptor = storedDescriptor(site.live, dogu.name);
    if (descriptor) planned.set(dogu.name, { ...dogu, descriptor });
    const isDeployed = site.owned.has(dogu.name) && site.live.deployment.get(dogu.name)?.spec.replicas;
    if (descriptor && isDeployed) serving.set(dogu.name, { ...dogu, descriptor });
    return {
      ...frozen(site, dogu.name),
      notices: reason ? [{ message: `${dogu.name} is left as it is, ${reason}.`, position: dogu.locate() }] : [],
    };
  }

  function planMember(member: Dogu): ModulePlan {
    if (member.spec.pauseReconciliation) return leaveAlone(member);
    const course = courseOf(site, member);
    const { dogu } = course;
    const required = dependenciesOf(site.set, dogu.descriptor).filter(({ optional }) => !optional);
    const unknown = required.find(({ name }) => !planned.has(name));
    if (unknown) return leaveAlone(member, `because ${unknown.name} cannot be planned`);

    const ancestors = [...withAncestors(graph, graph.get(dogu.name) ?? [])];
    const { plan, changesPod } = planDogu(site, course, { global, shared, planned, serving, ancestors });
    const down = required.find(({ name }) => !serving.has(name));
    if (down && changesPod && isInService(dogu)) return leaveAlone(member, `until ${down.name} is in service`);

    planned.set(dogu.name, dogu);
    if (isInService(dogu)) serving.set(dogu.name, dogu);
    if (changesPod) changing.push(dogu.name);
    groups.set(dogu.name, plan.objects?.[0]?.group ?? dogu.name);
    return plan;
  }

  const plans = [...withAncestors(graph, graph.keys())]
    .flatMap((name) => site.dogus.filter((dogu) => dogu.name === name))
    .map((dogu) => isolated(site, dogu.name, () => planMember(dogu)));
  const awaited = withAncestors(
    graph,
    changing.filter((name) => serving.has(name)),
  );
  for (const [name, group] of groups) {
    const isChanging = changing.includes(name);
    const heading = isChanging ? group : `note the health of ${name}`;
    plans.push(planHealthEntry(site, planned.get(name) as Dogu, isChanging || awaited.has(name), heading));
  }
  return { plans, serving };
}
