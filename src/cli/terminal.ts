import pc from 'picocolors';
import type { Colors } from 'picocolors/types';
import { TrimtabError } from '../model/problem.ts';

/** picocolors alone would colour a pipe whenever CI is set. */
export function colorsFor(stream: NodeJS.WriteStream): Colors {
  const { NO_COLOR, FORCE_COLOR, TERM } = process.env;
  return pc.createColors(!NO_COLOR && (FORCE_COLOR ? FORCE_COLOR !== '0' : stream.isTTY === true && TERM !== 'dumb'));
}

/** Asks on standard error, so that standard output stays the result. */
export async function confirm(question: string): Promise<boolean> {
  const { createInterface } = await import('node:readline');
  process.stderr.write(`${question} [y/N] `);
  const lines = createInterface({ input: process.stdin, terminal: false });
  const { value, done } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  if (!done) return /^y(es)?$/i.test(value.trim());
  process.stderr.write('\n');
  throw new TrimtabError('There is no terminal to ask for confirmation, so nothing was applied.', 'Pass --yes.');
}
