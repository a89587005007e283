// Measures for how long injected faults kept requests on their way, which the oracle does not hold against the agent.
import type { Span } from './timeline.ts';

/** A request that comes again later than this is a new one, and no retry. */
const longestPause = 6000;

export class Stalls {
  readonly spans: Span[] = [];
  readonly #failedAt = new Map<string, number>();

  /** Call it for each attempt at a request, with the fault that it got. */
  note(request: string, fault: unknown) {
    const now = Date.now();
    const failedAt = this.#failedAt.get(request) ?? 0;
    if (now - failedAt < longestPause) this.spans.push({ from: failedAt, until: now });
    const { delay } = Object(fault);
    if (delay) this.spans.push({ from: now, until: now + delay });
    if (fault && !delay) this.#failedAt.set(request, now);
    else this.#failedAt.delete(request);
  }
}
