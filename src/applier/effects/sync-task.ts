import { labels } from '../../model/names.ts';
import { refOf } from '../../model/object.ts';
import type { Outputs } from '../../model/output.ts';
import { messageOf } from '../../model/problem.ts';
import { hookManager, runsToCompletion } from '../../planner/hooks/hook.ts';
import type { SyncTask } from '../../planner/hooks/sync-tasks.ts';
import { defineModule } from '../../planner/module.ts';
import { type ExecuteContext, TaskFailed } from '../../planner/module-task.ts';
import { removeHook, runHook } from './run-hook.ts';

/** Executes the tasks that the engine plans for the hooks of manifests. */
export const syncTasks = defineModule<unknown, SyncTask>({
  plan: () => ({}),
  async execute({ id, input, observed }, context) {
    const failed = (error: unknown): never => {
      throw new TaskFailed(messageOf(error), { cause: error });
    };
    if (input.type === 'start') {
      await context.record(input.application, { ...input.record, startedAt: new Date().toISOString() });
      return observed as Outputs | undefined;
    }
    if (input.type === 'clean-up') {
      for (const ref of input.spent) await removeHook(ref, context).catch(failed);
    } else {
      const { startedAt } = (context.records.get(input.application) ?? {}) as { startedAt?: string };
      await release(input.object, context).catch(failed);
      const awaitHealth = !runsToCompletion(input.object);
      await runHook(input, { run: `${id} ${startedAt}`, seen: observed, awaitHealth }, context);
    }
    return undefined;
  },
});

/** The object may have been applied as an ordinary manifest, before that became a hook. */
async function release(object: Parameters<typeof refOf>[0], { client, installation }: ExecuteContext): Promise<void> {
  const live = await client.get(refOf(object), { metadataOnly: true });
  if (live?.metadata.labels?.[labels.installation] !== installation) return;
  const metadata = { uid: live.metadata.uid, labels: { [labels.installation]: null } };
  await client.patch(refOf(object), { metadata }, { manager: hookManager });
}
