import { lastLogLines } from '../health/logs.ts';
import { ConnectionError } from '../kube/api-error.ts';
import type { KubeClient } from '../kube/client.ts';
import type { HealthReport } from '../model/health.ts';
import { describe, type ObjectRef } from '../model/object.ts';
import type { ModuleEntry } from '../planner/module-entry.ts';
import { causeLines } from '../render/health-text.ts';
import { printable } from '../render/words.ts';
import { Diagnoser } from '../state/diagnosis.ts';
import { History } from '../state/history.ts';
import type { State } from '../state/state.ts';
import { colorsFor } from './terminal.ts';

const objectsExplained = 10;

/** Prints why the objects that an apply waited for in vain are not healthy, and adds that, but no log, to its entry. */
export async function explainFailures(
  { client, state, modules }: { client: KubeClient; state: State; modules: ModuleEntry[] },
  failures: HealthReport[],
  entry: number | undefined,
): Promise<void> {
  const diagnoser = new Diagnoser(client, state, { modules });
  const looks = failures.slice(0, objectsExplained).map(async (report) => {
    const diagnosis = await diagnoser.diagnose(report as ObjectRef, report).catch((error: unknown) => {
      if (!(error instanceof ConnectionError)) throw error;
    });
    return { report: { ...report, explanation: diagnosis?.explanation }, failing: diagnosis?.failing };
  });
  const found = await Promise.all(looks);
  if (entry) {
    await new History(client, state.installationRef).amend(entry, ({ unhealthy = [] }) => ({
      unhealthy: [...found.map(({ report }) => report), ...unhealthy.filter((one) => one.state !== 'failed')],
    }));
  }

  const colors = colorsFor(process.stdout);
  const blocks = found.map(async ({ report, failing }) => {
    const log = failing && (await lastLogLines(client, failing));
    const { explanation } = report;
    const lines = causeLines({ explanation, log }, report.reason, colors).map((line) => `  ${line}\n`);
    return lines.length > 0
      ? `\n${colors.bold(`Why ${printable(describe(report))} is not healthy`)}\n${lines.join('')}`
      : '';
  });
  process.stdout.write((await Promise.all(blocks)).join(''));
}
