import pRetry, { AbortError } from 'p-retry';
import { fetch } from 'undici';
import { proxyDispatcher } from '../../programs/dispatcher.ts';

const dispatcher = proxyDispatcher();

/** Posts JSON, and tries again for as long as the receiver may recover. */
export function deliver(url: string, payload: object): Promise<void> {
  return pRetry(() => post(url, payload), { retries: 5, randomize: true });
}

async function post(url: string, payload: object): Promise<void> {
  const response = await fetch(url, {
    method: 'POST',
    headers: { 'Content-Type': 'application/json' },
    body: JSON.stringify(payload),
    redirect: 'manual',
    signal: AbortSignal.timeout(10_000),
    dispatcher,
  });
  await response.body?.cancel();
  if (response.ok) return;
  const isTransient = response.status === 429 || response.status >= 500;
  throw new (isTransient ? Error : AbortError)(`The receiver answered ${response.status}.`);
}
