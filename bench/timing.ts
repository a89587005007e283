import { execa, type Options } from 'execa';

/** Seconds of wall time for a whole process, which must end with `exitCode`. Past `timeout` it is ended, and the time is infinite. */
export async function timed(program: string, args: string[], options: Options = {}, exitCode = 0): Promise<number> {
  const result = await execa(program, args, { ...options, reject: false });
  if (result.timedOut) return Number.POSITIVE_INFINITY;
  if (result.exitCode !== exitCode) throw new Error((result.message ?? `${program} succeeded`).slice(0, 2000));
  return result.durationMs / 1000;
}

export async function median(runs: number, measure: (run: number) => Promise<number>): Promise<number> {
  const times: number[] = [];
  for (let run = 0; run < runs; run++) times.push(await measure(run));
  return times.sort((left, right) => left - right)[Math.floor(runs / 2)]!;
}

/** The contenders take turns, so that a machine whose speed drifts favours none. */
export async function mediansInTurn<Name extends string>(
  runs: number,
  contenders: Record<Name, (run: number) => Promise<number>>,
): Promise<Record<Name, number>> {
  const names = Object.keys(contenders) as Name[];
  const times = new Map(names.map((name) => [name, [] as number[]]));
  for (let run = 0; run < runs; run++) for (const name of names) times.get(name)!.push(await contenders[name](run));
  const medians = names.map(async (name) => [name, await median(runs, async (run) => times.get(name)![run]!)]);
  return Object.fromEntries(await Promise.all(medians));
}
