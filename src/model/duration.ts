import parse from 'parse-duration';
import { TrimtabError } from './problem.ts';

export function milliseconds(duration: string): number {
  const value = /^(\d+(\.\d+)?(ms|s|m|h|d))+$/.test(duration) ? parse(duration) : null;
  if (value === null) throw new TrimtabError(`"${duration}" is not a duration.`, 'Write it like 90s, 5m or 1h30m.');
  return value;
}
