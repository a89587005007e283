import { destination, type Logger, pino, stdTimeFunctions } from 'pino';

/** One JSON object for each line of standard error. */
export function createLog(level: string): Logger {
  const formatters = { level: (label: string) => ({ level: label }) };
  return pino(
    { level, base: null, timestamp: stdTimeFunctions.isoTime, formatters },
    destination({ dest: 2, sync: true }),
  );
}
