import { Alarm } from '../../model/alarm.ts';
import { backoff } from '../../model/backoff.ts';
import { messageOf } from '../../model/problem.ts';

/** So many attempts in a row may fail before the status reports it. */
export const toleratedFailures = 2;

interface Reporting {
  report(): Promise<void>;
  /** In milliseconds. */
  interval(): number;
  onErrorChanged(): void;
}

/** Reports apart from the reviews: while a slow plan kept a failure from being told, a later installation's soak would run out. */
export class ReleaseReports {
  error: string | undefined;
  readonly #signal: AbortSignal;
  readonly #alarm: Alarm;

  constructor(signal: AbortSignal) {
    this.#signal = signal;
    this.#alarm = new Alarm(signal);
  }

  wake(): void {
    this.#alarm.ring();
  }

  async run({ report, interval, onErrorChanged }: Reporting): Promise<void> {
    for (let failures = 0; !this.#signal.aborted; ) {
      const error = await report().then(() => undefined, messageOf);
      failures = error ? failures + 1 : 0;
      if (error !== this.error && (!error || failures > toleratedFailures)) {
        this.error = error;
        onErrorChanged();
      }
      await this.#alarm.sleep(error ? backoff(failures - 1, { first: 1000, longest: interval() }) : interval());
    }
  }
}
