import type { Need } from './plan.ts';

export function applied(step: string): Need {
  return { step, gate: 'applied' };
}
