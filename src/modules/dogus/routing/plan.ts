import type { Json } from '../../../model/json.ts';
import { describe, type KubeObject, keyOf, refOf } from '../../../model/object.ts';
import { knownAfterApply } from '../../../model/output.ts';
import type { Need, Risk } from '../../../model/plan.ts';
import { hasStarted } from '../config/first-start.ts';
import { documentOf } from '../config/store.ts';
import type { Dogu } from '../dogu-set.ts';
import { configName } from '../names.ts';
import { type DeclaredNamespace, type DoguNamespace, isAccepted, manifestAt, mayShowLive } from '../namespace.ts';
import { recall } from '../records.ts';
import type { Steps } from '../steps.ts';
import { compareRoutes, shownPartOf } from './compare.ts';
import { type Routing, routingKinds, routingObjectsOf } from './objects.ts';
import type { Router } from './router.ts';

export function liveRoutes({ live }: DoguNamespace): KubeObject[] {
  return routingKinds.flatMap((kind) => [...live[kind].values()]);
}

/** A task and not objects, because the routes come from the image, which a first plan has not seen. */
export function planRoutes(ns: DeclaredNamespace, steps: Steps, dogu: Dogu, router: Router, needs: Need[]): void {
  const { image, ports, menu } = dogu.descriptor;
  const routing: Routing = { router, exposedPorts: ports, menu: ns.served.menuEntry ? menu : undefined };
  const endpoints = recall(ns.context.records, dogu, 'image', image);
  const all = routingObjectsOf(dogu, endpoints?.routes ?? [], routing);
  const declared = all.map((object) => keyOf(refOf(object))).filter((key) => manifestAt(ns.context, key));
  const isOurs = (object: KubeObject): boolean => !declared.includes(keyOf(refOf(object)));
  const { changes, taken } = compareRoutes(dogu.name, all.filter(isOurs), liveRoutes(ns).filter(isOurs));
  for (const object of taken) {
    steps.notice(`${describe(refOf(object))} was not made for ${dogu.name} by trimtab, and is left as it is.`);
  }
  if (endpoints && changes.length === 0) return;

  const show = (side: 'before' | 'after'): Record<string, Json> =>
    Object.fromEntries(
      changes.flatMap(({ [side]: one }) => (one ? [[`${one.kind}/${one.metadata.name}`, shownPartOf(one)]] : [])),
    );
  const isRouted = recall(ns.context.records, dogu, 'routes') !== undefined;
  const means = { exposition: 'through an Exposition', ingress: 'through Ingresses and Services', none: 'nowhere' };
  steps.task(
    'routes',
    { do: 'routes', image, declared, ...routing },
    {
      action: isRouted ? 'update' : 'create',
      summary: `publish its web routes and exposed ports ${means[router.mode]}`,
      before: endpoints && isRouted && mayShowLive(ns, dogu.name) ? show('before') : undefined,
      after: endpoints ? show('after') : { ...(!isRouted && show('after')), routes: knownAfterApply },
      // The first time, this opens the dogu to the outside, which is no mere repair.
      cause: endpoints && isRouted && isAccepted(ns) ? 'drift' : 'repository',
      risks: isRouted || router.mode === 'none' ? [] : defaultPasswordRisks(ns, dogu),
      needs,
    },
  );
}

/** Every login goes through cas. */
function defaultPasswordRisks(ns: DeclaredNamespace, { name }: Dogu): Risk[] {
  if (name !== 'cas' || !hasStarted(ns, 'ldap')) return [];
  const stored = [ns.live.secret, ns.live.configMap].map((objects) => documentOf(objects.get(configName('ldap'))));
  if (stored.some((document) => document.entries().has('admin_password'))) return [];
  const detail = 'ldap has started without admin_password, so anybody may be able to log in as admin with "admin".';
  return [{ type: 'dogu-default-password', detail }];
}
