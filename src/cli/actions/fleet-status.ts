import { setTimeout as sleep } from 'node:timers/promises';
import { contextNames } from '../../kube/kubeconfig.ts';
import { milliseconds } from '../../model/duration.ts';
import { stringifyJson } from '../../model/json.ts';
import { fleetTable } from '../../render/fleet-text.ts';
import { Fleet } from '../../state/fleet.ts';
import { type FleetRow, withBehind } from '../../state/fleet-row.ts';
import type { InstallationFlags } from '../agent-flags.ts';
import { colorsFor } from '../terminal.ts';

/** Clusters that answer within this time are printed in order. The others follow as they come. */
const patience = 1500;

export async function fleetStatus(flags: InstallationFlags & { timeout?: string; format: string }): Promise<void> {
  const contexts = contextNames(flags);
  const fleet = new Fleet({ ...flags, timeout: milliseconds(flags.timeout ?? '5s') });
  const answers = new Map<string, FleetRow[]>();
  const reading = contexts.map(async (context) => void answers.set(context, await fleet.read(context)));
  const allRead = Promise.all(reading).finally(() => fleet.close());
  const known = (): FleetRow[] => contexts.flatMap((context) => answers.get(context) ?? []);

  if (flags.format === 'json') {
    await allRead;
    return console.log(
      stringifyJson(
        withBehind(known()).map((row) => ({ formatVersion: 1, ...row })),
        2,
      ),
    );
  }
  await Promise.race([allRead, sleep(patience, undefined, { ref: false })]);
  const first = withBehind(known());
  const { heading, lineOf } = fleetTable(contexts, first, colorsFor(process.stdout));
  console.log([heading, ...first.map(lineOf)].join('\n'));
  const late = contexts.map(async (context, index) => {
    if (answers.has(context)) return;
    await reading[index];
    for (const row of withBehind(answers.get(context) ?? [], known())) console.log(lineOf(row));
  });
  await Promise.all(late);
}
