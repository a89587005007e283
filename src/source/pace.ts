import { setImmediate } from 'node:timers/promises';

const turnMilliseconds = 4;
let turnStarted = 0;

/** Await this in long loops, so that requests which are under way are answered meanwhile. */
export async function pace(signal?: AbortSignal): Promise<void> {
  if (performance.now() - turnStarted < turnMilliseconds) return;
  await setImmediate();
  signal?.throwIfAborted();
  turnStarted = performance.now();
}
