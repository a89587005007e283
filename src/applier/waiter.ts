import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { hasPods } from '../health/built-in.ts';
import type { HealthChecker } from '../health/checker.ts';
import { podTrouble } from '../health/pods.ts';
import { plain, progressing, withoutQuotes } from '../health/states.ts';
import { HealthTracker } from '../health/tracker.ts';
import type { KubeClient } from '../kube/client.ts';
import { type Observation, type ReadOptions, readAll } from '../kube/read-many.ts';
import { type Gate, type Health, isSettled } from '../model/health.ts';
import { describe, type KubeObject, keyOf, type ObjectRef } from '../model/object.ts';
import { messageOf, TrimtabError } from '../model/problem.ts';
import { gateHealth } from './gates.ts';
import { StartingWorkloads } from './starting-workloads.ts';

/** Something did not get where it had to, in time or at all. */
export class Stuck extends TrimtabError {}

export interface Expectation {
  target: ObjectRef;
  gate: Gate | 'gone';
  /** For `gone`: a namesake with another UID does not count as still there. */
  uid?: string;
  /** What it means that the object is not there. By default, that it is still to come. */
  whenAbsent?: () => Health;
  /** Controllers quote an object's values in their messages. */
  sensitive?: boolean;
  /** It has just been changed, and its status cannot tell whether its controller has seen that. */
  mayBeStale?: boolean;
  /** Something that it uses was changed `at` this time. Its health counts only after `settleTime` milliseconds. */
  change?: { at: number; settleTime?: number };
  onReason?(reason: string): void;
}

interface Wait {
  target: ObjectRef;
  check(observation: Observation | undefined, waited: number): Promise<Health>;
  explain(health: Health, observation: Observation | undefined): Promise<string>;
  onReason?(reason: string): void;
  since: number;
  nextLook: number;
  reason?: string;
  settle(outcome: Health | { error: unknown }): void;
}

const tick = 25;
/** How long a running controller takes to say that a change has made it busy. */
const reactionTime = 3000;
/** Most workloads are up by then, and their pods need not be read. */
const podsReadAfter = 1000;

/** Polls for all of an apply's waits together, so that a thousand of them cost a few lists. */
export class Waiter {
  readonly starting: StartingWorkloads;
  readonly #client: KubeClient;
  readonly #reading: ReadOptions;
  readonly #checker: HealthChecker;
  readonly #tracker: HealthTracker;
  readonly #timeout: number;
  readonly #stop: AbortSignal;
  readonly #waits = new Set<Wait>();
  #isPolling = false;

  constructor(client: KubeClient, reading: ReadOptions, checker: HealthChecker, timeout: number, stop: AbortSignal) {
    this.#client = client.until(stop);
    this.#reading = reading;
    this.#checker = checker;
    this.#tracker = new HealthTracker(this.#client);
    this.starting = new StartingWorkloads(this.#client, reading, this.#tracker.evidence);
    this.#timeout = timeout;
    this.#stop = stop;
  }

  /** Gives the health that it passed with, which may be `suspended`, or have an assumption as its reason. */
  object(expectation: Expectation): Promise<Health> {
    const { target, gate, uid, whenAbsent, sensitive, onReason } = expectation;
    const check = async ({ object, error }: Partial<Observation> = {}, waited: number): Promise<Health> => {
      if (error) throw error;
      if (gate === 'gone') {
        if (!object || (uid && object.metadata.uid !== uid)) return { state: 'healthy' };
        const finalizers = object.metadata.finalizers?.join(', ');
        return {
          state: 'progressing',
          reason: finalizers ? `it is held by the finalizers ${finalizers}` : 'it is still terminating',
        };
      }
      if (object && gate === 'applied') return { state: 'healthy' };
      const health = object
        ? await gateHealth(this.#client, object, gate, await this.#healthOf(object, expectation, waited))
        : whenAbsent?.();
      if (!health) return { state: 'progressing', reason: 'it does not exist' };
      return sensitive ? withoutQuotes(health) : health;
    };
    const explain = async (
      { reason = '', ownReason }: Health,
      observation: Observation | undefined,
    ): Promise<string> => {
      const trouble =
        observation?.object && gate !== 'gone' && !sensitive && !ownReason
          ? await podTrouble(this.#client, observation.object)
          : undefined;
      return [reason, trouble].filter(Boolean).join('; ');
    };
    return this.#wait(describe(target), gate, { target, check, explain, onReason });
  }

  async #healthOf(object: KubeObject, expectation: Expectation, waited: number): Promise<Health> {
    const reading = await this.#checker.read(object);
    const isLastLook = waited >= this.#timeout;
    if (!isLastLook && hasPods(object) && reading.state === 'progressing' && waited < podsReadAfter)
      return plain(reading);
    if (!isLastLook && expectation.mayBeStale && isSettled(reading) && waited < reactionTime)
      return progressing('its controller may not have seen this change');
    const { change } = expectation;
    if (!isLastLook && change && reading.state === 'healthy' && waited < (change.settleTime ?? reactionTime))
      return progressing('it may not have seen this change');
    // What would be assumed in the end is assumed when time is up.
    const patience =
      isLastLook && (reading.assumption || isSettled(reading))
        ? { limit: 0 }
        : { limit: Number.POSITIVE_INFINITY, isTooEarly: () => this.starting.any(), changedAt: change?.at };
    return this.#tracker.look(expectation, reading, object, patience);
  }

  #wait(what: string, gate: string, wait: Pick<Wait, 'target' | 'check' | 'explain' | 'onReason'>): Promise<Health> {
    const explain: Wait['explain'] = async (health, observation) => {
      const outcome =
        health.state === 'failed' ? 'failed' : `is not ${gate} after ${Math.round(this.#timeout / 100) / 10} s`;
      return `${what} ${outcome}: ${await wait.explain(health, observation)}`;
    };
    return new Promise((resolve, reject) => {
      const entry: Wait = {
        ...wait,
        explain,
        since: performance.now(),
        nextLook: performance.now(),
        settle: (outcome) => {
          this.#waits.delete(entry);
          if ('error' in outcome) reject(outcome.error);
          else resolve(outcome);
        },
      };
      this.#waits.add(entry);
      if (!this.#isPolling) void this.#poll();
    });
  }

  async #poll(): Promise<void> {
    this.#isPolling = true;
    while (this.#waits.size > 0) {
      await sleep(tick);
      if (this.#stop.aborted) for (const wait of this.#waits) wait.settle({ error: this.#stop.reason });
      const due = [...this.#waits].filter(({ nextLook }) => nextLook <= performance.now());
      for (const wait of due) wait.nextLook = Number.POSITIVE_INFINITY;
      // Not awaited: one slow API must not hold up the looks at others.
      if (due.length > 0) void this.#lookAt(due);
    }
    this.#isPolling = false;
  }

  async #lookAt(waits: Wait[]): Promise<void> {
    const startedAt = performance.now();
    const targets = new Map(waits.map(({ target }) => [keyOf(target), target]));
    const observations = await readAll(this.#client, targets.values(), this.#reading);

    await pLimit(16).map(waits, async (wait) => {
      const observation = observations.get(keyOf(wait.target));
      const waited = performance.now() - wait.since;
      const health = await wait
        .check(observation, waited)
        .catch((error): Health => ({ state: 'unknown', reason: messageOf(error) }));
      if (isSettled(health)) return wait.settle(health);
      if (this.#stop.aborted) return wait.settle({ error: this.#stop.reason });
      if (health.state === 'failed' || waited >= this.#timeout) {
        return wait.settle({ error: new Stuck(await wait.explain(health, observation)) });
      }
      if (health.reason && health.reason !== wait.reason) wait.onReason?.(health.reason);
      wait.reason = health.reason;
    });

    // Looks thin out as a wait ages, and fall on shared instants so that they can be batched.
    const cost = performance.now() - startedAt;
    for (const wait of waits) {
      const pause = 2 ** Math.ceil(Math.log2(Math.max(64, cost, Math.min((performance.now() - wait.since) / 8, 1024))));
      wait.nextLook = Math.min(Math.ceil(performance.now() / pause) * pause, wait.since + this.#timeout);
    }
  }
}
