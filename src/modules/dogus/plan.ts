import { parseKey } from '../../model/object.ts';
import type { PlanContext } from '../../planner/module.ts';
import { planBuiltin } from './builtin/plan.ts';
import { planRemoval } from './builtin/plan-removal.ts';
import { planSharedObjects } from './builtin/plan-shared.ts';
import { planComponents } from './components/plan.ts';
import type { Configuration } from './config/level.ts';
import { planGlobalConfig } from './config/plan.ts';
import { type Dogu, dependenciesOf } from './dogu-set.ts';
import { planHandover } from './handover/plan.ts';
import { frozen, isolated } from './isolation.ts';
import { isPurged, leavingDogus } from './leaving.ts';
import { keyTo, sharedNames } from './names.ts';
import type { DeclaredNamespace, DoguNamespace } from './namespace.ts';
import { planDoguResource, planDoguResourceRemoval } from './operator/plan.ts';
import { type Graph, orderOf, withAncestors } from './order.ts';
import { tidy } from './records.ts';
import { planRestart, type RestartRequest } from './restart.ts';
import { factsOf, healthReports } from './status.ts';
import { combine, Steps } from './steps.ts';
import type { DoguPlan } from './tasks/index.ts';

export function plan(context: PlanContext, observed: Omit<DoguNamespace, 'context'>[]): DoguPlan {
  const doguNamespaces = observed.map((ns) => ({ ...ns, context }));
  if (context.request)
    return { ...planRestart(doguNamespaces, context.request as RestartRequest), retain: [...context.inventory] };
  const namespaces = doguNamespaces.map(({ namespace }) => namespace);
  const plans = [
    ...doguNamespaces.map(unlistedRemovals),
    ...doguNamespaces.map(planNamespace),
    tidy(context, namespaces),
  ];
  return { ...combine(plans), facts: doguNamespaces.flatMap(factsOf) };
}

/** Names the cause for the objects that are pruned merely because no dogu lists them any more. */
function unlistedRemovals({ context, namespace, causedBy }: DoguNamespace): DoguPlan {
  const keys = [...context.inventory].filter((key) => parseKey(key).namespace === namespace);
  return { removals: Object.fromEntries(keys.map((key) => [key, { causedBy }])) };
}

function planNamespace(ns: DoguNamespace): DoguPlan {
  const { set, problems, context, namespace } = ns;
  const report = { problems, health: healthReports(ns) };
  if (problems.some(({ type }) => type === 'invalid')) return { ...report, retain: [...context.inventory] };

  const handover = planHandover(ns);
  const { plans, serving } = set
    ? planMembers({ ...ns, set, handedOver: handover.needs })
    : { plans: [], serving: new Map() };
  const removals = leavingDogus(ns).map((name) =>
    isolated(ns, name, () =>
      ns.driver === 'operator' ? planDoguResourceRemoval(ns, name) : planRemoval(ns, name, serving),
    ),
  );
  // A pod that is not allowed to go yet still mounts these.
  const shared = set
    ? []
    : [sharedNames.health, sharedNames.timezone].map((name) => keyTo('configMap', namespace, name));
  return combine([report, handover.plan, planComponents(ns), ...plans, ...removals, { retain: shared }]);
}

function planMembers(ns: DeclaredNamespace): { plans: DoguPlan[]; serving: Map<string, Dogu> } {
  const { set, dogus, live } = ns;
  const steps = new Steps(ns, 'global', set.locate('globalConfig'));
  const global = planGlobalConfig(ns, steps);
  const { graph } = orderOf(
    set,
    dogus.map(({ descriptor }) => descriptor),
  );
  const { plans, serving } =
    ns.driver === 'builtin'
      ? planBuiltin(ns, graph, global, planSharedObjects(ns, steps))
      : { plans: planWithOperator(ns, graph, global), serving: new Map() };

  if (ns.driver === 'builtin' && dogus.length > 0 && !global.entries.has('fqdn')) {
    steps.notice('The global configuration has no fqdn, which most dogus need: set it in globalConfig.');
  }
  for (const name of set.spec.purge ?? []) {
    if (!isPurged(ns, name) && (live.claim.has(name) || live.dogu.has(name))) {
      steps.notice(`${name} is not purged, because this installation did not install it.`);
    }
  }
  const unresolved = set.members.filter(({ name }) => !graph.has(name)).map(({ name }) => frozen(ns, name));
  return { plans: [steps.under(`configure the ecosystem in ${ns.namespace}`), ...plans, ...unresolved], serving };
}

function planWithOperator(ns: DeclaredNamespace, graph: Graph, global: Configuration): DoguPlan[] {
  // Those that exist, or will: nothing can wait for any other.
  const present = new Set([...ns.owned.keys()]);
  return withAncestors(graph, graph.keys())
    .flatMap((name) => ns.dogus.filter((dogu) => dogu.name === name))
    .map((dogu) =>
      isolated(ns, dogu.name, () => {
        const absent = dependenciesOf(ns.set, dogu.descriptor).find(
          ({ name, optional }) => !optional && !present.has(name),
        );
        if (absent) {
          const message = `${dogu.name} is left as it is, because ${absent.name} cannot be planned.`;
          return { ...frozen(ns, dogu.name), notices: [{ message, position: dogu.locate() }] };
        }
        const ancestors = withAncestors(graph, graph.get(dogu.name) ?? []).filter((name) => present.has(name));
        const result = planDoguResource(ns, dogu, global, ancestors);
        present.add(dogu.name);
        return result;
      }),
    );
}
