import type { Ecosystem, Restart } from '../ecosystem.ts';

export function restartOutcome({ status }: Restart): 'completed' | 'failed' | undefined {
  if (status?.phase === 'completed') return 'completed';
  return /failed|not found/.test(status?.phase ?? '') ? 'failed' : undefined;
}

/** While one runs, the operator switches the Dogu's `spec.stopped` on and off. */
export function restartUnderWay({ restart }: Ecosystem, dogu: string): Restart | undefined {
  return [...restart.values()].find((request) => request.spec?.doguName === dogu && !restartOutcome(request));
}
