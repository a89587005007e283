import { milliseconds } from '../../../model/duration.ts';
import { NotYet, poll } from '../../../model/poll.ts';
import { messageOf } from '../../../model/problem.ts';
import { type ExecuteContext, TaskFailed } from '../../../planner/module-task.ts';
import type { DoguRef } from '../names.ts';

/** What every task runs with. */
export interface TaskContext extends ExecuteContext {
  dogu: DoguRef;
}

/** They take about two seconds, and a shorter wait is not worth a line of progress. */
const quietAttempts = 13;

/** Polls `look` for as long as it returns a string, which says what it is waiting for. */
export function waitUntil<T extends object | true>(
  run: TaskContext,
  look: () => Promise<T | string>,
  timeout = milliseconds(run.settings.sync.timeout),
): Promise<T> {
  let reported = '';
  // `run.stop` is not given to the poll, which would drop the result of an attempt that has already had its effect.
  const attempt = async (attemptNumber: number): Promise<T> => {
    if (attemptNumber > 1) run.stop.throwIfAborted();
    const answer = await look();
    if (typeof answer !== 'string') return answer;
    if (answer !== reported && attemptNumber > quietAttempts) {
      reported = answer;
      run.resumable();
      run.progress(`waiting: ${answer}`);
    }
    throw new NotYet(answer);
  };
  return run.idle(() =>
    poll(attempt, { timeout, firstPause: 50, factor: 1.2, longestPause: 2000 }).catch((error) => {
      throw error instanceof NotYet ? new TaskFailed(`Gave up waiting: ${error.message}.`) : error;
    }),
  );
}

/** For the part of a once-only task that comes before its effect: whatever goes wrong there, nothing has happened. */
export async function retryable<T>(preparation: Promise<T>): Promise<T> {
  try {
    return await preparation;
  } catch (cause) {
    throw new TaskFailed(messageOf(cause), { cause });
  }
}
