/** The longest delay that `setTimeout` takes. */
export const longestDelay = 2 ** 31 - 1;

/** Lets one sleeper be woken early. A ring while nobody sleeps is kept for the next sleep. */
export class Alarm {
  #hasRung = false;
  #wake: (() => void) | undefined;

  constructor(signal: AbortSignal) {
    signal.addEventListener('abort', () => this.ring());
  }

  get hasRung(): boolean {
    return this.#hasRung;
  }

  ring(): void {
    this.#hasRung = true;
    this.#wake?.();
  }

  async sleep(milliseconds = Number.POSITIVE_INFINITY): Promise<void> {
    if (!this.#hasRung) {
      const woken = new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
      const timer = setTimeout(() => this.ring(), Math.min(Math.max(0, milliseconds), longestDelay));
      await woken;
      clearTimeout(timer);
    }
    this.#hasRung = false;
  }
}
