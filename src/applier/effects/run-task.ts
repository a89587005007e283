import type { TaskOperation } from '../../model/operation.ts';
import type { Step } from '../../model/plan.ts';
import { TrimtabError } from '../../model/problem.ts';
import { type ExecuteContext, type PlannedTask, TaskFailed } from '../../planner/module-task.ts';
import { readOutputs, writeOutputs } from '../../state/outputs.ts';
import type { JournalEntry } from '../../state/state.ts';
import type { Idle, Run } from '../run.ts';

export function taskOf({ id, action, target }: Step, { input, observed }: TaskOperation): PlannedTask {
  return { id, action, target, input, observed };
}

/** Has a module execute one of its own steps. A once-only step is journalled before it starts and after it ends. */
export async function runTask(run: Run, step: Step, operation: TaskOperation, idle: Idle): Promise<void> {
  const { client, state } = run;
  const name = step.module ?? '';
  const module = await run.moduleOf(name);
  if (!module.execute) throw new TrimtabError(`The module ${name} has no steps of its own.`);
  const journal = (entry: JournalEntry | undefined): Promise<void> => {
    state.setJournal(name, step.id, entry);
    return state.save(client);
  };
  const context: ExecuteContext = {
    installation: run.installation,
    settings: run.settings,
    client: client.as(step.serviceAccount),
    outputs: (task) => readOutputs(client, state.installationRef, task),
    records: state.records(name),
    record: (key, value) => {
      state.setRecord(name, key, value);
      return state.save(client);
    },
    waitFor: async (target, gate) =>
      void (await idle(() =>
        run.waiter.object({
          target,
          gate,
          onReason: (reason) => run.emit({ type: 'progress', step, message: reason }),
        }),
      )),
    idle,
    confirm: () => run.confirm(step),
    resumable: () => run.emit({ type: 'resumable', step }),
    progress: (message) => run.emit({ type: 'progress', step, message }),
    signal: run.signal,
    stop: run.stop,
  };

  if (operation.once) await journal({ status: 'started', startedAt: new Date().toISOString() });
  const outputs = await module.execute(taskOf(step, operation), context).catch(async (error: unknown) => {
    if (operation.once && error instanceof TaskFailed) await journal(undefined);
    throw error;
  });
  if (outputs) await writeOutputs(client, state.installationRef, step.id, outputs);
  if (operation.once || outputs) await journal({ status: 'finished', outputs: outputs && true });
}
