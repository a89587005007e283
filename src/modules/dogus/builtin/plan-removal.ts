import { labels } from '../../../model/names.ts';
import type { Need } from '../../../model/plan.ts';
import { TrimtabError } from '../../../model/problem.ts';
import { relayFor } from '../components/providers.ts';
import { type Dogu, isMember } from '../dogu-set.ts';
import { podsOf, storedDescriptor } from '../ecosystem.ts';
import { holdingsOf, isPurged, removalRisk, stillUsing } from '../leaving.ts';
import { configName, keyTo, sharedNames, specName, taskId } from '../names.ts';
import type { DoguNamespace } from '../namespace.ts';
import { accountTask, recall, subjectsOf } from '../records.ts';
import { isRouteOf } from '../routing/compare.ts';
import { liveRoutes } from '../routing/plan.ts';
import { applied, at, Steps } from '../steps.ts';
import type { DoguPlan } from '../tasks/index.ts';
import { withPorts } from '../tasks/network.ts';
import { isVersion } from '../version.ts';
import { keptEntryOf } from './local-registry.ts';
import { keysOf } from './plan-image.ts';
import { installedVersion } from './target-version.ts';

/** `serving` are the dogus that can still run a script. */
export function planRemoval(ns: DoguNamespace, name: string, serving: ReadonlyMap<string, Dogu>): DoguPlan {
  const { namespace, live } = ns;
  const purges = isPurged(ns, name);
  const steps = new Steps(ns, name, ns.set?.locate(purges ? 'purge' : 'dogus'));
  const [deployment, entry] = [keyTo('deployment', namespace, name), keyTo('configMap', namespace, specName(name))];
  const others = keysOf(ns, name).filter((key) => key !== deployment && key !== entry);

  steps.after.push(...planStop(ns, steps));
  if (purges) {
    steps.after.push(...planPurge(ns, steps, serving));
    // The entry marks the dogu as ours, so it goes last.
    steps.prune(entry, { needs: others.map((key) => steps.prune(key)) });
    return steps.under(`purge ${name}`);
  }

  for (const key of others) {
    if (key.startsWith(keyTo('networkPolicy', namespace, name))) steps.prune(key);
    else steps.retain(key);
  }
  const [registered, version] = [live.configMap.get(specName(name)), installedVersion(ns, name)];
  if (registered && version) steps.object(keptEntryOf(steps.dogu, registered, version));
  else steps.retain(entry);
  return steps.under(`remove ${name}, keeping its data`);
}

function planStop(ns: DoguNamespace, steps: Steps): Need[] {
  const { namespace, live, set, context } = ns;
  const { name } = steps.dogu;
  const key = keyTo('deployment', namespace, name);
  const first = stillUsing(ns, name).map((other) =>
    applied(
      isMember(set, other) ? keyTo('deployment', namespace, other) : taskId({ namespace, name: other }, 'withdraw'),
    ),
  );
  const risk = isPurged(ns, name) ? holdingsOf(ns, name).risk : removalRisk(name);
  const risks = live.deployment.has(name) ? [risk] : [];
  const stopped = context.inventory.has(key)
    ? [steps.prune(key, { summary: `stop ${name}`, needs: first, risks })]
    : [];
  // It was never ours to stop: the plan that would have adopted it did not get that far.
  const owner = live.deployment.get(name)?.metadata.labels?.[labels.installation];
  if (live.deployment.has(name) && (stopped.length === 0 || owner !== context.installation)) {
    throw new TrimtabError(
      `Deployment ${namespace}/${name} is not managed by this installation.`,
      `Put ${name} back in the set, or delete it.`,
    );
  }

  const gateway = live.configMap.get(sharedNames.gateway);
  const traces = [
    live.deployment.has(name) || podsOf(live, name).length > 0,
    live.service.has(name) || live.networkPolicy.has(`${name}-ingress`),
    liveRoutes(ns).some((object) => isRouteOf(name, object)),
    Object.hasOwn(live.configMap.get(sharedNames.health)?.data ?? {}, name),
    gateway !== undefined && withPorts(gateway, name, []) !== gateway,
  ];
  if (!traces.includes(true)) return stopped;
  const summary = 'delete its Service and its routes, and take it out of the health map';
  return [steps.task('withdraw', { do: 'withdraw' }, { summary, needs: stopped })];
}

function planPurge(ns: DoguNamespace, steps: Steps, serving: ReadonlyMap<string, Dogu>): Need[] {
  const { live, context } = ns;
  const { name } = steps.dogu;
  const hasConfig = live.configMap.has(configName(name)) || live.secret.has(configName(name));
  if (!hasConfig && subjectsOf(context.records, steps.dogu, 'image').length === 0) return [];

  const { producers: held, consumers, risk } = holdingsOf(ns, name);
  const revoked = held.flatMap((producer) => planRevocation(ns, steps, producer, serving));
  const described = accountsDescribed(ns, name).map(({ producer }) => producer);
  const producers = [...new Set([...described, ...subjectsOf(context.records, steps.dogu, 'account')])].sort();
  const work = { do: 'purge', producers, consumers: consumers.filter((other) => !isPurged(ns, other)) } as const;
  const summary = 'destroy its configuration, then its volume';
  return [steps.task('purge', work, { action: 'delete', summary, risks: [risk], needs: revoked })];
}

/** Looks at every stored version, since a newer one may have stopped asking for an account that still exists. */
function accountsDescribed({ live }: DoguNamespace, name: string): Dogu['descriptor']['accounts'] {
  const versions = Object.keys(live.configMap.get(specName(name))?.data ?? {}).filter(isVersion);
  return versions
    .flatMap((version) => storedDescriptor(live, name, version)?.accounts ?? [])
    .filter(({ kind }) => kind !== 'k8s');
}

function planRevocation(ns: DoguNamespace, steps: Steps, producer: string, serving: ReadonlyMap<string, Dogu>): Need[] {
  const { namespace, set, context } = ns;
  const { name } = steps.dogu;
  const { kind = 'dogu', params = [] } = accountsDescribed(ns, name).find((it) => it.producer === producer) ?? {};
  const script = kind === 'dogu' ? serving.get(producer)?.descriptor.commands.get('service-account-remove') : undefined;
  if (kind === 'dogu' && !script) {
    if (isMember(set, producer) && !serving.has(producer)) {
      throw new TrimtabError(
        `${name} cannot be purged while ${producer}, which holds its account, is out of service.`,
        `Start ${producer}.`,
      );
    }
    if (ns.owned.has(producer) && !isPurged(ns, producer)) {
      steps.notice(`${producer} cannot revoke the account of ${name}, so that stays in its data.`);
    }
    return [];
  }
  const serial = (recall(context.records, steps.dogu, 'account', producer)?.serial ?? 0) + 1;
  return [
    steps.task(
      accountTask('revoke', producer, serial),
      { do: 'revokeAccount', producer, serial, params, script, relay: script ? undefined : relayFor(ns, producer) },
      {
        summary: `revoke its account in ${producer}`,
        once: true,
        risks: [{ type: 'data-loss', detail: `${producer} drops whatever it stores for ${name}.` }],
        needs: script ? [at('healthy', applied(keyTo('deployment', namespace, producer)))] : [],
      },
    ),
  ];
}
