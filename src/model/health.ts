import type { Explanation } from './explanation.ts';

/** How far a step must have come before another may start. */
export type Gate = 'applied' | 'running' | 'healthy';

export interface Health {
  /** `failed` does not mend by waiting; `suspended` was paused on purpose; `unknown` could not be read. */
  state: 'healthy' | 'progressing' | 'failed' | 'suspended' | 'unknown';
  reason?: string;
  /** Present where `reason` goes on to quote a pod: the part that is about the object itself. */
  ownReason?: string;
}

export const statesWorstFirst: Health['state'][] = ['failed', 'unknown', 'progressing', 'suspended', 'healthy'];

export function byWorstHealth(left: Health, right: Health): number {
  return statesWorstFirst.indexOf(left.state) - statesWorstFirst.indexOf(right.state);
}

export function worstOf(all: Health[]): Health['state'] {
  return statesWorstFirst.find((worst) => all.some(({ state }) => state === worst)) ?? 'healthy';
}

/** Nothing is wrong, and there is nothing to wait for. */
export function isSettled({ state }: Health): boolean {
  return state === 'healthy' || state === 'suspended';
}

/** For the kinds whose status follows no convention, by `Kind.group`. */
export type HealthRules = Record<string, (object: never) => Health>;

export function healthRulesOf(modules: { health?: HealthRules }[]): HealthRules {
  return Object.assign({}, ...modules.map(({ health }) => health));
}

/** A line of `trimtab status`. */
export interface HealthReport extends Health {
  /** Absent for what is no Kubernetes object. */
  apiVersion?: string;
  kind: string;
  namespace?: string;
  name: string;
  explanation?: Explanation;
}
