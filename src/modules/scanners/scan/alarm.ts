/** Wakes a loop. A ring while the loop is busy is not lost. */
export class Alarm {
  #hasRung = false;
  #wake: (() => void) | undefined;

  get hasRung(): boolean {
    return this.#hasRung;
  }

  readonly ring = (): void => {
    this.#hasRung = true;
    this.#wake?.();
  };

  async wait(atMost?: number): Promise<void> {
    const timer = atMost === undefined ? undefined : setTimeout(this.ring, atMost);
    if (!this.#hasRung) {
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
    }
    clearTimeout(timer);
    this.#hasRung = false;
  }
}
