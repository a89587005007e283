import type { Health } from '../model/health.ts';
import type { KubeObject } from '../model/object.ts';

/** What an object's status says at one moment, and what time may make of that. */
export interface Reading extends Health {
  /** How many milliseconds a failure must last to be certain, or the wait before an assumption. */
  patience?: number;
  /** For a state that nothing may ever change: why the object is taken for healthy, by default after `quietTime`. */
  assumption?: string;
  /** The assumption is that no controller runs, which other objects of the kind can refute. */
  isUnanswered?: true;
  /** For a crash loop: when the container's latest run began, by the node's clock. */
  lastAttempt?: number;
}

export type Rule = (object: KubeObject) => Reading;

/** How long a running controller may take to write its first status. */
export const quietTime = 15_000;

export const healthy: Health = { state: 'healthy' };
export const progressing = (reason: string): Health => ({ state: 'progressing', reason });
export const failed = (reason: string): Health => ({ state: 'failed', reason });
export const suspended = (reason: string): Health => ({ state: 'suspended', reason });

/** An error that its controller retries. Only the timeout makes it certain. */
export const erring = (reason: string): Reading => ({ ...failed(reason), patience: Number.POSITIVE_INFINITY });

export const unseen = progressing('its controller has not seen this change');

export function plain({ state, reason, ownReason }: Reading): Health {
  if (reason === undefined) return { state };
  return ownReason === undefined ? { state, reason } : { state, reason, ownReason };
}

export const assumed = (assumption: string): Health => ({ state: 'healthy', reason: `assumed healthy: ${assumption}` });

/** For an object with secret values: drops a controller's message, which may quote the object, and keeps our own. */
export function withoutQuotes<Some extends Health>(health: Some): Some {
  const ours = /^(\d+ (of \d+|old) pods? [a-z ]+|(it|its (controller|volume|kind)|assumed healthy:) [A-Za-z ]+)$/;
  const isOurs = !health.reason || ours.test(health.reason);
  const reason = 'the reason may quote a secret value; "kubectl describe" shows it';
  return isOurs ? health : { ...health, reason, ownReason: undefined };
}
