import { setTimeout as sleep } from 'node:timers/promises';
import { milliseconds } from '../../../model/duration.ts';
import { messageOf } from '../../../model/problem.ts';
import { type ExecuteContext, TaskFailed } from '../../../planner/module.ts';
import type { DoguRef } from '../names.ts';

/** What every task runs with. */
export interface Run extends ExecuteContext {
  dogu: DoguRef;
}

/** Asks until `look` gives something else than text, which is the reason why it has to wait. */
export function waitUntil<T extends object | true>(
  run: Run,
  look: () => Promise<T | string>,
  timeout = milliseconds(run.settings.sync.timeout),
): Promise<T> {
  const deadline = Date.now() + timeout;
  return run.idle(async () => {
    for (let pause = 50, told = ''; ; pause = Math.min(pause * 1.2, 2000)) {
      const answer = await look();
      if (typeof answer !== 'string') return answer;
      if (Date.now() > deadline) throw new TaskFailed(`Gave up waiting: ${answer}.`);
      if (answer !== told && pause > 500) {
        told = answer;
        run.resumable();
        run.progress(`waiting: ${answer}`);
      }
      await sleep(pause);
      run.stop.throwIfAborted();
    }
  });
}

/** For the part of a once-only task that comes before its effect: whatever goes wrong there, nothing has happened. */
export async function harmless<T>(preparation: Promise<T>): Promise<T> {
  try {
    return await preparation;
  } catch (cause) {
    throw new TaskFailed(messageOf(cause), { cause });
  }
}
