import pLimit from 'p-limit';
import { ComputeError } from './compute-error.ts';

/**
 * Bounds the writes that are being submitted. When one gives up on a zone in which nothing has succeeded since it
 * began, those that queue behind it fail too, rather than each sitting out the outage in turn.
 */
export class WriteQueue {
  readonly #limit = pLimit(64);
  readonly #queued = new Set<() => void>();
  readonly #lastSuccess = new Map<string, number>();
  readonly #lastOutage = new Map<string, { at: number; error: ComputeError }>();

  /** Tells the writes that are queued that one ahead of them has had to retry. */
  reportDelay(): void {
    for (const onDelay of this.#queued) onDelay();
    this.#queued.clear();
  }

  run<T>(zone: string, write: () => Promise<T>, onDelay: () => void): Promise<T> {
    const queuedAt = performance.now();
    this.#queued.add(onDelay);
    return this.#limit(async () => {
      this.#queued.delete(onDelay);
      const outage = this.#lastOutage.get(zone);
      if (outage && outage.at > queuedAt) throw outage.error;
      const startedAt = performance.now();
      try {
        const result = await write();
        this.#lastSuccess.set(zone, performance.now());
        return result;
      } catch (error) {
        const isOutage = error instanceof ComputeError && error.kind === 'outage';
        if (isOutage && (this.#lastSuccess.get(zone) ?? 0) < startedAt) {
          this.#lastOutage.set(zone, { at: performance.now(), error });
        }
        throw error;
      }
    });
  }
}
