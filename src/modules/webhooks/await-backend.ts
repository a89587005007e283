import { setTimeout as sleep } from 'node:timers/promises';
import pRetry from 'p-retry';
import { digestText } from '../../model/digest.ts';
import { milliseconds } from '../../model/duration.ts';
import { messageOf } from '../../model/problem.ts';
import { type ExecuteContext, PlanAgain, TaskFailed } from '../../planner/module-task.ts';
import { readBackend } from './backend.ts';
import { trustTaskId } from './certificates/observe.ts';
import { readReplicas } from './server/replicas.ts';
import type { InputOf } from './task-input.ts';
import { entriesIn } from './webhook-entry.ts';

/** kube-proxy writes its rules at most once a second. Until it has, a ready endpoint refuses connections. */
const routingMilliseconds = 1500;

export async function awaitBackend(input: InputOf<'await'>, context: ExecuteContext): Promise<void> {
  const { settings, signal } = context;
  let lastReason: string | undefined;
  const attempt = async (): Promise<void> => {
    const reason = await whyNotReady(input, context);
    if (!reason) return;
    if (reason !== lastReason) context.progress(reason);
    lastReason = reason;
    throw new Error(reason);
  };
  const patience = { minTimeout: 100, maxTimeout: 1000, maxRetryTime: milliseconds(settings.sync.timeout) };
  await pRetry(attempt, { ...patience, retries: Number.POSITIVE_INFINITY, signal }).catch((error) => {
    throw new TaskFailed(`The webhook's backend is not ready: ${messageOf(error)}.`);
  });
  // The injection has changed the configuration, so the plan's next write of it would be stale.
  if (input.injected) throw new PlanAgain('cert-manager has injected the CA. The next plan adds the rules.');
  if (input.service) await sleep(routingMilliseconds, undefined, { signal });
  // From now on, a webhook that is missing has been deleted by someone.
  await context.record(input.id, { formatVersion: 1 });
}

async function whyNotReady(
  { service, injected, rule }: InputOf<'await'>,
  context: ExecuteContext,
): Promise<string | undefined> {
  const { client, installation, settings } = context;
  const lack = service && (await readBackend(client, service)).health.reason;
  if (lack) return lack;
  if (injected && !entriesIn(await client.get(injected))[0]?.clientConfig.caBundle) {
    return 'cert-manager has not injected the CA';
  }
  if (!rule) return undefined;

  const replicas = await readReplicas(client, { installation, namespace: settings.namespace }, new Date());
  const certificate = digestText((await context.outputs(trustTaskId(rule.certificate)))?.certificate ?? '');
  const serving = replicas.filter((one) => one.certificate === certificate && one.rules[rule.name] === rule.digest);
  const isServed = replicas.length > 0 && serving.length === replicas.length;
  return isServed ? undefined : `${serving.length} of ${replicas.length} replicas of the agent serve it`;
}
