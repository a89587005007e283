import { execa, type Options } from 'execa';

/** Seconds of wall time for a whole process, which must succeed. Past `timeout` it is ended, and the time is infinite. */
export async function timed(program: string, args: string[], options: Options = {}): Promise<number> {
  const result = await execa(program, args, { ...options, reject: false });
  if (result.timedOut) return Number.POSITIVE_INFINITY;
  if (result.failed) throw new Error(result.message.slice(0, 2000));
  return result.durationMs / 1000;
}

export async function median(runs: number, measure: (run: number) => Promise<number>): Promise<number> {
  const times: number[] = [];
  for (let run = 0; run < runs; run++) times.push(await measure(run));
  return times.sort((left, right) => left - right)[Math.floor(runs / 2)]!;
}
