import { type Health, type HealthReport, isSettled, worstOf } from '../../model/health.ts';
import { keyOf, type ObjectRef } from '../../model/object.ts';

/** A crash-looping container is ready for moments, which are no recovery. */
const recoveredAfter = 10_000;

/**
 * Works out the health that one sync ends in, from what the watches go on to see of the objects that it wrote and
 * of their users. Times are by the monotonic clock.
 */
export class SyncHealth {
  readonly #keys: Set<string>;
  /** A release that was healthy at first still counts as failed if it fails before this. */
  readonly #until: number;
  /** How the objects stood that a later sync has changed since. */
  readonly #superseded: HealthReport[] = [];
  #unhealthy: HealthReport[];
  #wellSince: number | undefined;

  constructor(keys: Iterable<string>, unhealthy: HealthReport[], until: number) {
    this.#keys = new Set(keys);
    this.#unhealthy = unhealthy;
    this.#until = until;
  }

  get health(): Health['state'] {
    return worstOf(this.unhealthy);
  }

  get unhealthy(): HealthReport[] {
    return [...this.#superseded, ...this.#unhealthy];
  }

  /** When a recovery will have lasted long enough to count. */
  get dueAt(): number {
    return (this.#wellSince ?? Number.POSITIVE_INFINITY) + recoveredAfter;
  }

  isOver(now: number): boolean {
    const isOpen = worstOf(this.#unhealthy) === 'progressing' || this.#wellSince !== undefined;
    return this.#keys.size === 0 || (now > this.#until && !isOpen);
  }

  /** A later sync has changed this object, so what becomes of it is no longer this one's doing. */
  release(key: string): void {
    if (!this.#keys.delete(key)) return;
    const index = this.#unhealthy.findIndex((report) => keyOf(report as ObjectRef) === key);
    if (index >= 0) this.#superseded.push(...this.#unhealthy.splice(index, 1));
  }

  /** A later sync has changed something that this object uses. A rollout that is under way is still this one's too. */
  releaseUser(key: string): void {
    const report = this.#unhealthy.find((one) => keyOf(one as ObjectRef) === key);
    if (report?.state !== 'progressing') this.release(key);
  }

  /** Takes all of the installation's objects that are not healthy. */
  observe(reports: HealthReport[], now: number): void {
    if (this.isOver(now)) return;
    const own = reports.filter((report) => this.#keys.has(keyOf(report as ObjectRef)));
    const [before, state] = [worstOf(this.#unhealthy), worstOf(own)];
    const isWell = isSettled({ state });
    this.#wellSince = before === 'failed' && isWell ? (this.#wellSince ?? now) : undefined;
    const isRecovery = isWell && (before !== 'failed' || now >= this.dueAt);
    if (state === 'failed' || isRecovery || (state === 'progressing' && before === 'progressing')) {
      this.#unhealthy = own;
      this.#wellSince = undefined;
    }
  }
}
