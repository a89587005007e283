import { type RunOptions, trimtab } from '../test/support/trimtab.ts';

/** Times the built command, which must succeed, in the environment that the tests give it. */
export async function timedTrimtab(args: string[], options: RunOptions): Promise<{ seconds: number; stdout: string }> {
  const start = performance.now();
  const { exitCode, stdout, stderr } = await trimtab(args, options);
  if (exitCode !== 0) throw new Error(`trimtab ${args[0]} failed: ${stdout.slice(-1000)}${stderr.slice(-1000)}`);
  return { seconds: (performance.now() - start) / 1000, stdout };
}
