import { Alarm } from '../../model/alarm.ts';
import { backoff } from '../../model/backoff.ts';
import { sameJson } from '../../model/json.ts';
import { messageOf } from '../../model/problem.ts';
import type { Soak } from '../../review/promotion/soak.ts';
import type { ReviewContext } from './review-rounds.ts';

interface Question {
  about: unknown;
  answer: Promise<Soak>;
}

/** Keeps asking the forge while a commit waits for other installations, and prompts the loop only when there is news. */
export class PromotionWait {
  readonly #context: ReviewContext;
  readonly #alarm: Alarm;
  /** One question is followed at a time, since an alarm wakes one sleeper. */
  #following: Promise<void> = Promise.resolve();
  #question: Question | undefined;

  constructor(context: ReviewContext) {
    this.#context = context;
    this.#alarm = new Alarm(context.signal);
  }

  /** `about` is all that the answer depends on, besides the forge. */
  async reasonFor(about: unknown, ask: () => Promise<Soak>): Promise<string | undefined> {
    const answer = (): Promise<Soak> =>
      ask().catch((error) => ({
        reason: `The status of the earlier installation could not be read from the forge. ${messageOf(error)}`,
      }));
    if (!this.#question || !sameJson(this.#question.about, about)) {
      this.stop();
      const question = { about, answer: answer() };
      this.#question = question;
      this.#following = this.#following.then(() => this.#follow(question, answer));
    }
    return (await this.#question.answer).reason;
  }

  askSoon(): void {
    this.#alarm.ring();
  }

  stop(): void {
    this.#question = undefined;
    this.askSoon();
  }

  /** A commit that has passed may still wait for a person, and meanwhile fail where it had passed. So the asking goes on. */
  async #follow(question: Question, ask: () => Promise<Soak>): Promise<void> {
    const { signal, reconsider } = this.#context;
    let last = await question.answer;
    for (let asked = 0; this.#question === question && !signal.aborted; asked++) {
      const untilSoaked = (last.endsAt ?? Number.POSITIVE_INFINITY) - Date.now();
      await this.#alarm.sleep(Math.min(backoff(asked, { first: 500, longest: 15_000 }), Math.max(untilSoaked, 100)));
      if (this.#question !== question || signal.aborted) break;
      const next = await ask();
      question.answer = Promise.resolve(next);
      if (next.reason !== last.reason) {
        asked = 0;
        reconsider();
      }
      last = next;
    }
  }
}
