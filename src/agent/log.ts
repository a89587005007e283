import { destination, type Logger, pino, stdTimeFunctions } from 'pino';

/** One JSON object for each line of standard error. */
export function createLog(level: string): Logger {
  const formatters = { level: (label: string) => ({ level: label }) };
  const log = pino(
    { level, base: null, timestamp: stdTimeFunctions.isoTime, formatters },
    destination({ dest: 2, sync: true }),
  );
  // Node would print its own warnings as plain text.
  process
    .removeAllListeners('warning')
    .on('warning', ({ name, message, stack }) => log.warn({ warning: name, stack }, message));
  return log;
}
