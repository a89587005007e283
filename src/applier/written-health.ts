import type { ApplyEvent } from '../model/event.ts';
import type { HealthReport } from '../model/health.ts';
import { keyOf, type ObjectRef } from '../model/object.ts';
import type { WaitMode } from './schedule.ts';

/** What the events of a batch tell of the health of the objects that it writes, and of their users. */
export class WrittenHealth {
  /** By key. One that was seen to be healthy has no report. */
  readonly objects = new Map<string, HealthReport | undefined>();
  /** The keys of the objects that use one of those. */
  readonly users = new Set<string>();
  readonly #wait: WaitMode;

  constructor(wait: WaitMode) {
    this.#wait = wait;
  }

  get unhealthy(): HealthReport[] {
    return [...this.objects.values()].filter((report) => report !== undefined);
  }

  /** Nobody has looked at the users, or will. */
  get isUnseen(): boolean {
    return this.#wait === 'none' && this.users.size > 0;
  }

  note(event: ApplyEvent): void {
    const { operation, target } = event.step;
    if (event.type === 'applied') for (const user of event.step.usedBy ?? []) this.users.add(user);
    if (operation?.type !== 'apply' || operation.share) return;
    const key = keyOf(target as ObjectRef);
    if (event.type === 'applied') {
      // Only the agent, which waits where a step needs it, goes on to watch the others.
      const state = this.#wait === 'needed' ? 'progressing' : 'unknown';
      this.objects.set(key, event.isHealthy ? undefined : { ...target, state });
    } else if (event.type === 'finished' && event.outcome === 'unhealthy') {
      this.objects.set(key, { ...target, state: 'failed', reason: event.message });
    } else if (event.type === 'finished' && event.outcome === 'done' && this.#wait === 'all') {
      this.objects.set(key, undefined);
    }
  }
}
