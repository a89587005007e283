import type { ApplyEvent } from '../model/event.ts';
import type { Step } from '../model/plan.ts';

/** A shorter wait is normal. Reporting or interrupting it would only split one sync into many. */
const longWait = 1000;

/** What the steps of a batch are doing, as its events tell. */
export class Activity {
  /** The steps that have neither had their effect nor been given up. This and the maps below are by step id. */
  readonly inFlight: Map<string, Step>;
  readonly #working = new Map<string, Step>();
  readonly #waiting = new Map<string, string>();
  /** Tasks that only wait, and that the next plan takes up where they are. */
  readonly #resumable = new Set<string>();
  #lastMove = performance.now();

  constructor(steps: Step[]) {
    this.inFlight = new Map(steps.map((step) => [step.id, step]));
  }

  note(event: ApplyEvent): void {
    const { step } = event;
    if (event.type === 'progress' || event.type === 'watching') return;
    if (event.type === 'waiting') {
      this.#waiting.set(step.id, event.reason);
      // A once-only task that is cut short has an unknown outcome, so its waits count as work.
      if (step.operation?.type !== 'task' || !step.operation.once) this.#working.delete(step.id);
      return;
    }
    this.#lastMove = performance.now();
    this.#waiting.delete(step.id);
    if (event.type === 'started') this.#working.set(step.id, step);
    else this.#working.delete(step.id);
    if (event.type === 'resumable') this.#resumable.add(step.id);
    if (event.type !== 'applied' && event.type !== 'finished') return;
    this.#resumable.delete(step.id);
    this.inFlight.delete(step.id);
  }

  /** It does nothing but wait, so stopping it loses nothing. */
  get onlyWaits(): boolean {
    return this.#working.size === 0 && (this.#resumable.size > 0 || (this.#waiting.size > 0 && this.#isStill));
  }

  /** What it is waiting for, by step id. Undefined while it is moving. */
  get delays(): Map<string, string> | undefined {
    if (!this.#isStill) return undefined;
    const delays = new Map([...this.#waiting].map(([id, reason]) => [id, `waiting: ${reason}`]));
    for (const { id, summary, action } of this.#working.values()) delays.set(id, `running: ${summary ?? action}`);
    return delays;
  }

  get #isStill(): boolean {
    return performance.now() - this.#lastMove > longWait;
  }
}
