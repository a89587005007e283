import pRetry from 'p-retry';
import type { spawnTrimtab } from './trimtab.ts';

/** The address that a running `trimtab ui` prints. */
export function addressOf(ui: ReturnType<typeof spawnTrimtab>) {
  const printed = () => {
    if (!ui.stdout().endsWith('\n')) throw new Error(`trimtab ui printed no address: ${ui.stderr()}`);
    return ui.stdout().trim();
  };
  return pRetry(printed, { retries: 1200, factor: 1, minTimeout: 50 });
}
