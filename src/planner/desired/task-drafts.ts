import { digestOf } from '../../model/digest.ts';
import type { JournalEntry } from '../../state/state.ts';
import { diffOf } from '../diff/diff.ts';
import { maskedButNamed, secretWord } from '../diff/display.ts';
import { type Draft, lazyDiff, outline } from '../draft.ts';
import type { Task } from '../module-task.ts';
import type { Planning } from '../planning.ts';

/** `inFlight` are the ids of the steps that this process is running, which the journal alone would show as interrupted. */
export function taskDrafts({ state }: Planning, name: string, tasks: Task[], inFlight?: ReadonlySet<string>): Draft[] {
  const journalOf = ({ id, once }: Task): JournalEntry | undefined => (once ? state.journal(name).get(id) : undefined);
  return tasks
    .filter((task) => journalOf(task)?.status !== 'finished')
    .map((task) => {
      const { id, action, target, input, observed, sensitive, onFailure, independent } = task;
      const before = sensitive ? maskedButNamed(task.before, task.after, secretWord('old')) : task.before;
      const after = sensitive ? maskedButNamed(task.after, task.before, secretWord('new')) : task.after;
      const interrupted = inFlight?.has(id) ? undefined : journalOf(task);
      const step = outline(
        {
          id,
          action,
          target,
          cause: 'repository',
          module: name,
          risks: interrupted ? [{ type: 'unknown-outcome', detail: 'an earlier run was interrupted' }] : [],
          sensitive: sensitive || undefined,
          operation: { type: 'task', input, observed, once: task.once || undefined, onFailure, independent },
          waitsWith: task.waitsWith,
        },
        task,
      );
      const work = sensitive ? state.keyStatus === 'stored' && digestOf(input, state.key) : input;
      return {
        step,
        position: task.position,
        diff: lazyDiff(() => diffOf(before, after)),
        // Consent to repeat an interrupted run must not also cover a repeat that is interrupted in its turn.
        covers: interrupted?.startedAt ? [work, interrupted.startedAt] : work,
        values: { before, after },
      };
    });
}
