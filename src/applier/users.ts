import type { ApplyEvent, StepResult } from '../model/event.ts';
import type { Step } from '../model/plan.ts';
import type { Run } from './run.ts';
import { awaitUnsettled, markUnsettled } from './unsettled.ts';
import type { Expectation } from './waiter.ts';

/** Waits for the objects that have no step in a batch, and use something that it writes. */
export class Users {
  /** By the user's key, the ids of the steps that it uses and that have not run yet. */
  readonly #pending = new Map<string, Set<string>>();
  readonly #reached = new Set<string>();
  readonly #waits: Promise<StepResult[]>[] = [];
  readonly #settleTime: number | undefined;

  constructor(steps: Step[], settleTime?: number) {
    this.#settleTime = settleTime;
    const written = new Set(steps.flatMap(({ id, operation }) => (operation?.type === 'apply' ? id : [])));
    for (const { id, usedBy = [] } of steps) {
      for (const key of usedBy) {
        if (!written.has(key)) this.#pending.set(key, (this.#pending.get(key) ?? new Set<string>()).add(id));
      }
    }
  }

  has(key: string): boolean {
    return this.#pending.has(key);
  }

  /** The wait for a user starts once the last of the steps that it uses has ended. */
  note(run: Run, event: ApplyEvent): void {
    if (event.type !== 'applied' && event.type !== 'finished') return;
    for (const key of event.step.usedBy ?? []) {
      const steps = this.#pending.get(key);
      if (event.type === 'applied') this.#reached.add(key);
      if (!steps?.delete(event.step.id) || steps.size > 0) continue;
      const change = this.#reached.has(key) ? { at: Date.now(), settleTime: this.#settleTime } : undefined;
      if (change) markUnsettled(run.state, key, true);
      if (run.state.inventory.get(key)?.unsettled) this.#waits.push(awaitUser(run, key, event.step, change));
    }
  }

  /** Call it when all steps have ended. It gives a result for each user that is not healthy. */
  async results(): Promise<StepResult[]> {
    return (await Promise.all(this.#waits)).flat();
  }
}

async function awaitUser(run: Run, key: string, step: Step, change: Expectation['change']): Promise<StepResult[]> {
  const onReason = (reason: string): void => run.emit({ type: 'watching', step, user: key, reason });
  const results = await awaitUnsettled(run, [key], { change, onReason });
  run.emit({ type: 'watching', step, user: key });
  return results;
}
