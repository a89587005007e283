import { readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';

export type Flags = Record<string, string | undefined>;

/** What cannot be read on a node is left unexamined. */
export function attempt<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

/** The flags of each running program, by its name. Of several with one name, the oldest counts. */
export function runningPrograms(proc: string): Map<string, Flags> {
  const ids = readdirSync(proc).filter((name) => /^\d+$/.test(name));
  const programs = new Map<string, Flags>();
  for (const id of ids.sort((left, right) => Number(right) - Number(left))) {
    const [program, ...words] = attempt(() => readFileSync(join(proc, id, 'cmdline'), 'utf8').split('\0')) ?? [];
    if (program) programs.set(basename(program), flagsIn(words));
  }
  return programs;
}

/** Reads `--name=value`, `--name value` and a bare `--name`. As in Kubernetes' programs, `_` in a name is `-`. */
function flagsIn(words: string[]): Flags {
  const flags: Flags = {};
  for (const [index, word] of words.entries()) {
    const [, written, given] = word.match(/^--([^=]+)(?:=(.*))?$/s) ?? [];
    if (!written) continue;
    const [name, next] = [written.replaceAll('_', '-'), words[index + 1]];
    const value = given ?? (next && !next.startsWith('-') ? next : 'true');
    // Gates add up when the flag is repeated.
    flags[name] = name === 'feature-gates' && flags[name] ? `${flags[name]},${value}` : value;
  }
  return flags;
}
