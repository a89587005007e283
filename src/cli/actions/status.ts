import { setTimeout as sleep } from 'node:timers/promises';
import { ConnectionError } from '../../kube/api-error.ts';
import type { KubeClient } from '../../kube/client.ts';
import { milliseconds } from '../../model/duration.ts';
import { stringifyJson } from '../../model/json.ts';
import { TrimtabError } from '../../model/problem.ts';
import { modules } from '../../modules/index.ts';
import { renderPlanText } from '../../render/plan-text.ts';
import { renderStatusText } from '../../render/status-text.ts';
import type { Diagnoser } from '../../state/diagnosis.ts';
import { type Overview, readOverview } from '../../state/overview.ts';
import { type Explain, explainTheRest } from '../../state/overview-explanations.ts';
import { State } from '../../state/state.ts';
import type { InstallationRef } from '../../state/stored.ts';
import { readPendingPlan } from '../../state/stored-plan.ts';
import { connectToInstallation, type InstallationFlags } from '../agent-flags.ts';
import { exitStatus } from '../exit-status.ts';
import { colorsFor } from '../terminal.ts';

interface Flags extends InstallationFlags {
  plan?: boolean;
  wait?: string | true;
  timeout?: string;
  format: string;
}

export async function status(flags: Flags): Promise<void> {
  const deadline = performance.now() + milliseconds(flags.timeout ?? '10m');
  const commit = typeof flags.wait === 'string' ? flags.wait.toLowerCase() : undefined;
  if (commit !== undefined && !/^[0-9a-f]{7,64}$/.test(commit)) {
    throw new TrimtabError(`"${flags.wait}" is not a commit id.`, 'Pass the output of "git rev-parse".');
  }
  const { client, installationRef } = await connectToInstallation(flags);
  const overview = flags.wait
    ? await waitFor(client, installationRef, commit, deadline)
    : await readOverview(client, installationRef);
  await explainTheRest(overview, explainerFor(client, installationRef));

  const isText = flags.format !== 'json';
  const pending =
    overview.pending && (flags.plan || isText) ? await readPendingPlan(client, installationRef) : undefined;
  const plan = flags.plan ? pending : undefined;
  const given = (['installation', 'namespace', 'context', 'kubeconfig'] as const).flatMap((name) =>
    flags[name] ? `--${name}=${flags[name]}` : [],
  );
  const colors = colorsFor(process.stdout);
  if (!isText) console.log(stringifyJson({ formatVersion: 1, ...overview, plan }, 2));
  else
    process.stdout.write(
      renderStatusText(overview, pending, given, colors) +
        (plan ? `\n${renderPlanText(plan, { colors, full: true })}` : ''),
    );
}

async function waitFor(
  client: KubeClient,
  installationRef: InstallationRef,
  commit: string | undefined,
  deadline: number,
): Promise<Overview> {
  let overview = await readOverview(client, installationRef);
  for (let told: string | undefined; verdictOn(overview, commit) === undefined; ) {
    const hindrance = hindranceIn(overview);
    if (hindrance && hindrance !== told) console.error(`Waiting: ${hindrance}`);
    told = hindrance;
    if (performance.now() >= deadline) break;
    await sleep(250);
    overview = await readOverview(client, installationRef).catch((error) => {
      if (!(error instanceof ConnectionError)) throw error;
      return overview;
    });
  }
  const verdict = verdictOn(overview, commit);
  if (verdict === undefined)
    console.error(
      `${commit?.slice(0, 8) ?? installationRef.installation} did not become synced and healthy before the timeout.`,
    );
  process.exitCode = verdict ?? (overview.sync === 'waiting' ? exitStatus.held : exitStatus.error);
  return overview;
}

/** What may need a person, so that they are not left to wait in silence. */
function hindranceIn({ leader, pending, errors = [] }: Overview): string | undefined {
  if (!leader) return 'No agent is running.';
  return errors.find(({ area }) => area !== 'review')?.message ?? pending?.obstacle.message;
}

/** The exit status, once waiting longer would not change it. */
function verdictOn(overview: Overview, commit: string | undefined): number | undefined {
  const { leader, sync, health, revision, head, pinned, pending, ancestors = [], errors = [] } = overview;
  const wanted = commit ?? pinned?.revision ?? head;
  if (!leader || !wanted || sync === 'syncing') return undefined;
  if (overview.rolledBack?.from.startsWith(wanted)) return exitStatus.error;
  const isIncluded = [revision, ...ancestors].some((one) => one?.startsWith(wanted));
  if (pending && (pending.revision?.startsWith(wanted) || (isIncluded && pending.revision === revision))) {
    if (pending.obstacle.type === 'denied') return exitStatus.denied;
    return ['invalid', 'unsigned', 'rights'].includes(pending.obstacle.type) ? exitStatus.error : undefined;
  }
  if (!isIncluded) return undefined;
  if (health === 'failed') return exitStatus.error;
  // What is wrong with a newer commit, with fetching one, or with the forge, is not this one's fault.
  const faults = pending ? ['step', 'cluster'] : ['step', 'cluster', 'repository', 'rights', 'service'];
  const hasErrors = errors.some(({ area }) => faults.includes(area));
  return health === 'healthy' && !hasErrors ? exitStatus.done : undefined;
}

/** Most often there is nothing to explain, so the code and the state are read on first use. */
function explainerFor(client: KubeClient, installationRef: InstallationRef): Explain {
  const load = async (): Promise<Diagnoser> => {
    const [{ Diagnoser }, state] = await Promise.all([
      import('../../state/diagnosis.ts'),
      State.read(client, installationRef),
    ]);
    return new Diagnoser(client, state, { modules });
  };
  let diagnoser: Promise<Diagnoser> | undefined;
  return async (ref, known) => {
    diagnoser ??= load();
    return (await (await diagnoser).diagnose(ref, known)).explanation;
  };
}
