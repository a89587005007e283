import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';
import pRetry from 'p-retry';

/** Below the range that outgoing connections draw from, so that none takes it while its server is down. */
export function freePort(): Promise<number> {
  const attempt = async (): Promise<number> => {
    const port = randomInt(15_000, 30_000);
    const probe = createServer().listen(port, '127.0.0.1');
    await once(probe, 'listening');
    await once(probe.close(), 'close');
    return port;
  };
  return pRetry(attempt, { retries: 20, minTimeout: 0 });
}
