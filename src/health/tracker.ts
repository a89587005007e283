import type { LiveReader } from '../kube/client.ts';
import type { Health } from '../model/health.ts';
import type { KubeObject } from '../model/object.ts';
import { hasPods } from './built-in.ts';
import { Evidence } from './evidence.ts';
import { assumed, plain, quietTime, type Reading } from './states.ts';

/** Since when an object has been failing, or has had the same thing to assume. */
interface Spell {
  of: string;
  began: number;
  /** When its time started to count. */
  since: number;
  isCertain?: boolean;
}

interface Allowance {
  /** The most that anything is given, in milliseconds. */
  limit: number;
  /** Asked before a verdict that rests on pods or on silence: while it says yes, the clock starts anew. */
  isTooEarly?(): Promise<boolean>;
  /** When something that the object uses was changed. That may be the fix, so earlier crashes do not count. */
  changedAt?: number;
}

const underWay = (reading: Reading): Health => plain({ ...reading, state: 'progressing' });

/** Follows objects over time: a failure counts once it has lasted, and a silence once it has. */
export class HealthTracker {
  readonly evidence: Evidence;
  readonly #spells = new Map<unknown, Spell>();

  constructor(live: LiveReader) {
    this.evidence = new Evidence(live);
  }

  /** `id` is whatever the caller knows the object by. */
  async look(id: unknown, own: Reading, object: KubeObject, allowance: Allowance): Promise<Health> {
    const { limit, isTooEarly, changedAt = 0 } = allowance;
    const isUp = own.state === 'healthy' && hasPods(object) && object.kind !== 'Job' && limit > 0;
    const reading = await this.evidence.weigh(isUp ? await this.evidence.confirm(object) : own, object);
    const { state, reason = '', assumption, patience = assumption ? quietTime : 0 } = reading;
    // A node's times are in whole seconds.
    const isUntried = (reading.lastAttempt ?? changedAt) + 1000 <= changedAt;
    if (isUntried || (state !== 'failed' && !assumption)) {
      this.forget(id);
      return isUntried ? underWay(reading) : plain(reading);
    }
    const of = `${object.metadata.uid} ${object.metadata.generation} ${assumption ? reason : state}`;
    const now = performance.now();
    const known = this.#spells.get(id);
    const spell = known?.of === of ? known : { of, began: now, since: now };
    this.#spells.set(id, spell);

    const needed = Math.min(patience, limit);
    const mayDependOnOthers = reading.isUnanswered || reading !== own;
    // The kubelet's next attempt is about as far off as the trouble has lasted.
    if (!spell.isCertain && mayDependOnOthers && (await isTooEarly?.()))
      spell.since = now + (assumption ? 0 : now - spell.began);
    if (!spell.isCertain && limit > 0 && now - spell.since < needed) return underWay(reading);
    if (assumption)
      return (await this.evidence.allowsAssumption(reading, object)) ? assumed(assumption) : plain(reading);
    spell.isCertain = true;
    return plain(reading);
  }

  forget(id: unknown): void {
    this.#spells.delete(id);
  }
}
