import { marks, specName } from '../names.ts';
import type { DoguNamespace } from '../namespace.ts';

/** Its configuration is written before any of these exist, so an interrupted install still counts as not started. */
export function hasStarted({ live }: DoguNamespace, dogu: string): boolean {
  const isKept = live.configMap.get(specName(dogu))?.metadata.annotations?.[marks.keptVersion] !== undefined;
  return isKept || live.deployment.has(dogu) || Boolean(live.dogu.get(dogu)?.status?.installedVersion);
}

/** The set brings the namespace's first dogus. Later, a change to the global configuration would restart them all. */
export function isNewEcosystem(ns: DoguNamespace): boolean {
  const registered = [...ns.live.configMap.values()].flatMap(({ metadata }) => metadata.labels?.['dogu.name'] ?? []);
  const members = ns.dogus.map(({ name }) => name);
  return members.length > 0 && ![...members, ...registered].some((name) => hasStarted(ns, name));
}
