import { conditionOf } from '../../../health/conditions.ts';
import { parseQuantity } from '../../../model/quantity.ts';
import { TaskFailed } from '../../../planner/module-task.ts';
import { configObjectOf } from '../config/store.ts';
import type { Claim, Restart } from '../ecosystem.ts';
import { kinds, marks, metadataFor, refTo, taskManager } from '../names.ts';
import { restartOutcome } from '../operator/restarts.ts';
import { recall, recordKey, remember, subjectsOf } from '../records.ts';
import { dropAccount, writeOff } from './accounts.ts';
import { health, networkRefs, ports } from './network.ts';
import { livePods } from './pods.ts';
import { withdrawRoutes } from './routes.ts';
import { type TaskContext, waitUntil } from './run.ts';

export type AwaitExitWork = { do: 'awaitExit' };
export type AwaitVolumeWork = { do: 'awaitVolume'; size: string };
export type WithdrawWork = { do: 'withdraw' };
/** `consumers` hold accounts from this dogu, and it holds accounts from `producers`. */
export type PurgeWork = { do: 'purge'; consumers: string[]; producers: string[] };
export type RestartWork = { do: 'restart' | 'requestRestart'; at: string };

/** Two pods must never write to one volume, and only an existing Deployment prevents that. */
export async function awaitExit(_work: AwaitExitWork | WithdrawWork, run: TaskContext): Promise<void> {
  await waitUntil(run, async () => {
    const [pod] = await livePods(run, run.dogu.name);
    return pod ? `pod ${pod.metadata.name} is still running` : true;
  });
}

export async function awaitVolume({ size }: AwaitVolumeWork, run: TaskContext): Promise<void> {
  await waitUntil(run, async () => {
    const claim = await run.client.get<Claim>(refTo('claim', run.dogu.namespace, run.dogu.name));
    const capacity = claim?.status?.capacity?.storage ?? '0';
    // Some drivers grow the file system only when a pod mounts it, so waiting any longer would never end.
    const awaitsPod = conditionOf(claim, 'FileSystemResizePending')?.status === 'True';
    return awaitsPod || parseQuantity(capacity) >= parseQuantity(size) || `the volume still has ${capacity}`;
  });
}

/** Takes a stopped dogu off the network. */
export async function withdraw(work: WithdrawWork, run: TaskContext): Promise<void> {
  await awaitExit(work, run);
  await withdrawRoutes(run);
  await Promise.all([
    ...networkRefs(run).map((ref) => run.client.delete(ref)),
    ports({ do: 'ports', ports: [] }, run),
    health({ do: 'health', state: null }, run),
  ]);
}

export async function purge({ consumers, producers }: PurgeWork, run: TaskContext): Promise<void> {
  const { client, dogu, records } = run;
  const upgrade = recall(records, dogu, 'upgrade');
  await Promise.all([
    ...consumers.map((name) => dropAccount(run, { ...dogu, name }, dogu.name)),
    ...producers.map((producer) => writeOff(run, dogu, producer)),
    upgrade && remember(run, dogu, ['upgrade'], { serial: upgrade.serial }),
  ]);
  await Promise.all((['normal', 'sensitive'] as const).map((level) => client.delete(configObjectOf(dogu, level))));
  await Promise.all(
    subjectsOf(records, dogu, 'image').map((image) => run.record(recordKey(dogu, 'image', image), undefined)),
  );
}

/** Deleting the pod instead would start its successor while it still has the volume. */
export async function restart({ at }: RestartWork, run: TaskContext): Promise<void> {
  const deployment = refTo('deployment', run.dogu.namespace, run.dogu.name);
  const template = { metadata: { annotations: { [marks.restartedAt]: at } } };
  await run.client.patch(deployment, { spec: { template } }, { manager: taskManager });
  await run.waitFor(deployment, 'healthy');
}

export async function requestRestart({ at }: RestartWork, run: TaskContext): Promise<void> {
  const { client, dogu } = run;
  const name = `${dogu.name}-${at.replace(/\D/g, '')}`;
  await client.apply(
    { ...kinds.restart, metadata: metadataFor(dogu, name), spec: { doguName: dogu.name } },
    { manager: taskManager },
  );
  await waitUntil(run, async () => {
    const request = await client.get<Restart>(refTo('restart', dogu.namespace, name));
    if (!request) throw new TaskFailed(`DoguRestart ${name} was deleted.`);
    const phase = request.status?.phase || 'not begun';
    if (restartOutcome(request) === 'failed') throw new TaskFailed(`DoguRestart ${name} ended with "${phase}".`);
    return restartOutcome(request) === 'completed' || `DoguRestart ${name} is ${phase}`;
  });
}
