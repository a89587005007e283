import type { LiveReader } from '../../../kube/client.ts';
import type { ModulePlan } from '../../../planner/module.ts';
import type { ExecuteContext, PlannedTask, Task } from '../../../planner/module-task.ts';
import { type Deployment, deployedVersion } from '../ecosystem.ts';
import { type DoguRef, refTo } from '../names.ts';
import { announce, copyCredentials, createAccount, discardAccounts, revokeAccount } from './accounts.ts';
import { certificate } from './certificate.ts';
import { configure, staleConfig } from './configure.ts';
import { endHandover, handover } from './handover.ts';
import { inspect } from './image.ts';
import { awaitExit, awaitVolume, purge, requestRestart, restart, withdraw } from './lifecycle.ts';
import { health, ports, service } from './network.ts';
import { notification, requireSilence } from './notification.ts';
import { routes } from './routes.ts';
import { copyScript, markUpgrade, upgradeScript } from './upgrade.ts';

/** By the `do` of the work that each takes. */
const handlers = {
  announce,
  awaitExit,
  awaitVolume,
  certificate,
  configure,
  copyCredentials,
  copyScript,
  createAccount,
  discardAccounts,
  endHandover,
  handover,
  health,
  inspect,
  markUpgrade,
  notification,
  ports,
  purge,
  requestRestart,
  requireSilence,
  restart,
  revokeAccount,
  routes,
  service,
  upgradeScript,
  withdraw,
};

export type Work = Parameters<(typeof handlers)[keyof typeof handlers]>[0];

/** Only `configure` observes anything: the live values of the keys that it changes, null where a key is absent. */
export type DoguTask = Task<Work & { dogu: DoguRef }, Record<string, string | null>>;
export type DoguPlan = ModulePlan<DoguTask>;

export async function execute({ input: work }: PlannedTask<DoguTask>, context: ExecuteContext): Promise<undefined> {
  await handlers[work.do](work as never, { ...context, dogu: work.dogu });
}

export async function check(task: PlannedTask<DoguTask>, live: LiveReader): Promise<string | undefined> {
  const { dogu, ...work } = task.input;
  if (work.do === 'configure' && task.observed) {
    return staleConfig(live, dogu, work.level, task.observed);
  }
  if (work.do !== 'markUpgrade' || !work.from) return undefined;
  const version = deployedVersion(await live.get<Deployment>(refTo('deployment', dogu.namespace, dogu.name)));
  return version && version !== work.from ? `${dogu.name} now runs ${version}` : undefined;
}
