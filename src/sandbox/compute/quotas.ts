import { Refusal } from './refusal.ts';

export type QuotaGroup = 'reads' | 'writes';

/** Requests a minute, for each project and region. They refill on the minute. */
export class Quotas {
  /** A group that is left out has no limit. */
  limits: Partial<Record<QuotaGroup, number>> = {};
  readonly #used = new Map<string, number>();
  #minute = 0;

  draw(group: QuotaGroup, project: string, region: string): void {
    const minute = Math.floor(Date.now() / 60_000);
    if (minute !== this.#minute) this.#used.clear();
    this.#minute = minute;

    const key = `${group}/${project}/${region}`;
    const used = this.#used.get(key) ?? 0;
    if (used >= (this.limits[group] ?? Number.POSITIVE_INFINITY)) {
      throw new Refusal(403, 'rateLimitExceeded', `Quota exceeded for quota metric '${group}_per_region'.`);
    }
    this.#used.set(key, used + 1);
  }
}
