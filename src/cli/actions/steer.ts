import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { authorizePerson } from '../../applier/authorize.ts';
import type { KubeClient } from '../../kube/client.ts';
import { currentUser } from '../../kube/user.ts';
import { noHolds, skipsPromotion } from '../../model/allow-words.ts';
import { type Plan, standingVerdicts, withSteps } from '../../model/plan.ts';
import { messageOf, TrimtabError } from '../../model/problem.ts';
import { didYouMean } from '../../model/suggestion.ts';
import { renderPlanText } from '../../render/plan-text.ts';
import { type Approval, type Control, changeControl, type OperatorCommand, readControl } from '../../state/control.ts';
import { readHistoryEntry } from '../../state/history.ts';
import { currentLeader } from '../../state/manual-apply.ts';
import { giveCommand } from '../../state/operator-commands.ts';
import { readRecord } from '../../state/record.ts';
import { readStatus } from '../../state/status.ts';
import type { InstallationRef } from '../../state/stored.ts';
import { type Preview, readPendingPlan, type StoredPlan } from '../../state/stored-plan.ts';
import { connectToInstallation, type InstallationFlags } from '../agent-flags.ts';
import { exitStatus } from '../exit-status.ts';
import { colorsFor, confirm } from '../terminal.ts';

interface Flags extends InstallationFlags {
  allow?: string[];
  reason?: string;
  yes?: boolean;
}

const previewPatience = 180_000;

export async function approve(digest: string, flags: Flags): Promise<void> {
  if (digest.length < 8)
    throw new TrimtabError(`"${digest}" is too short for a digest.`, 'Give at least 8 characters.');
  const { client, installationRef } = await connectToInstallation(flags);
  const [status, plan] = await Promise.all([
    readStatus(client, installationRef),
    readPendingPlan(client, installationRef),
  ]);
  if (!status?.pending || !plan)
    throw new TrimtabError(`No plan of ${installationRef.installation} is waiting.`, 'See "trimtab status".');
  if (!plan.digest.startsWith(digest)) {
    throw new TrimtabError(
      `The waiting plan is ${plan.digest}, not ${digest}.`,
      'Read it with "trimtab status --plan".',
    );
  }
  const { obstacle } = status.pending;
  if (obstacle.type === 'unsigned') throw new TrimtabError(obstacle.message, 'Push a signed commit.');
  const holds = [...new Set(plan.verdicts.filter(({ effect }) => effect === 'hold').map(({ policy }) => policy))];
  // An approval is bound to the digest, so naming the policies lets through these held steps and no others.
  const approval = approvalOf(plan, await orderOf(client, flags), flags.allow ?? holds);
  if (!approval) return;
  // A denied repair does not make the whole plan a denied one, but here it is all there is to approve.
  const denials = obstacle.type === 'denied' ? standingVerdicts(plan, 'deny', approval) : [];
  if (denials[0] && denials.length === standingVerdicts(plan, 'deny').length) {
    return refuseAsDenied(`The policy ${denials[0].policy} denies ${denials[0].step}.`);
  }
  await changeControl(client, installationRef, () => ({ approval }));
  const stillWaits =
    obstacle.type === 'promotion'
      ? !approval.allow.includes(skipsPromotion)
      : /^(suspended|window)$/.test(obstacle.type);
  console.log(`${approval.by} has approved ${plan.digest}.${stillWaits ? ` It still waits: ${obstacle.message}` : ''}`);
}

export async function suspend(flags: Flags): Promise<void> {
  const { client, installationRef } = await connectToInstallation(flags);
  const suspended = await orderOf(client, flags);
  const { revision } = (await readStatus(client, installationRef).catch(() => undefined)) ?? {};
  await command(client, installationRef, { ...suspended, type: 'suspend', revision }, { suspended });
  console.log(
    `${installationRef.installation} is suspended: the agent applies no commits and repairs no drift until you run "trimtab resume". Upkeep, such as renewing certificates, continues.`,
  );
}

export async function resume(flags: Flags): Promise<void> {
  const { client, installationRef } = await connectToInstallation(flags);
  const { suspended, pinned, rolledBack, suspendedApps = {} } = await readControl(client, installationRef);
  for (const app of Object.keys(suspendedApps))
    console.error(`The App ${app} stays suspended until "trimtab resume ${app}".`);
  if (!suspended && !pinned && !rolledBack)
    return console.log(`${installationRef.installation} is neither suspended nor rolled back.`);
  const isDone = await showThenOrder(client, installationRef, flags, {
    question: `Let the agent of ${installationRef.installation} follow git again?`,
    control: () => ({ pinned: undefined }),
  });
  if (isDone) console.log(`${installationRef.installation} follows git again.`);
}

export async function suspendApp(given: string, flags: Flags): Promise<void> {
  const app = given.replace(/^App\//i, '');
  const { client, installationRef } = await connectToInstallation(flags);
  const { apps = [] } = (await readStatus(client, installationRef)) ?? {};
  const { revision, name } = apps.find((one) => one.name === app) ?? {};
  if (!name) {
    const remedy =
      didYouMean(
        app,
        apps.map((one) => one.name),
      ) ?? '"trimtab status" lists those that the agent knows.';
    throw new TrimtabError(`${installationRef.installation} has no App "${app}".`, remedy);
  }
  const order = await orderOf(client, flags);
  await command(client, installationRef, { ...order, type: 'suspend', revision, app }, ({ suspendedApps }) => ({
    suspendedApps: { ...suspendedApps, [app]: order },
  }));
  console.log(
    `The App ${app} is suspended: its commits are not applied and its drift is not repaired until you run "trimtab resume ${app}".`,
  );
}

/** It consents to nothing, since a plan's digest also covers the other Apps. */
export async function resumeApp(given: string, flags: Flags): Promise<void> {
  const app = given.replace(/^App\//i, '');
  if (flags.allow)
    throw new TrimtabError(
      'Resuming one App approves nothing.',
      'Leave out --allow, and run "trimtab approve" afterwards.',
    );
  const { client, installationRef } = await connectToInstallation(flags);
  const { suspendedApps = {}, pinned } = await readControl(client, installationRef);
  if (!Object.hasOwn(suspendedApps, app)) {
    const remedy = didYouMean(app, Object.keys(suspendedApps)) ?? 'If its declaration suspends it, change that in git.';
    throw new TrimtabError(`No command has suspended an App "${app}".`, remedy);
  }
  const plan = await preview(client, installationRef, pinned?.revision);
  process.stdout.write(
    renderPlanText(
      withSteps(plan, (step) => step.app === app),
      { colors: colorsFor(process.stdout) },
    ),
  );
  if (!flags.yes && !(await confirm(`Let the App ${app} follow git again?`)))
    throw new TrimtabError('Nothing was changed.');
  const order = await orderOf(client, flags);
  await command(client, installationRef, { ...order, type: 'resume', revision: plan.revision, app }, (now) => {
    const { [app]: _, ...others } = now.suspendedApps ?? {};
    return { suspendedApps: Object.keys(others).length > 0 ? others : undefined };
  });
  console.log(`The App ${app} follows git again.`);
}

export async function rollback(given: string, flags: Flags): Promise<void> {
  const { client, installationRef } = await connectToInstallation(flags);
  const revision = (await revisionOfEntry(client, installationRef, given)) ?? given;
  const shown = await showThenOrder(client, installationRef, flags, {
    revision,
    question: `Roll ${installationRef.installation} back, and keep it there?`,
    control: (plan, order) => ({ pinned: { ...order, revision: plan.revision as string } }),
  });
  if (shown)
    console.log(
      `${installationRef.installation} is pinned to ${shown.revision}, and ignores new commits until you run "trimtab resume". To watch the rollback, run "trimtab status --wait".`,
    );
}

/** git abbreviates a commit to seven digits or more. A tag that is a number is still meant where no entry has it. */
async function revisionOfEntry(
  client: KubeClient,
  installationRef: InstallationRef,
  given: string,
): Promise<string | undefined> {
  const entry = /^\d{1,6}$/.test(given) ? await readHistoryEntry(client, installationRef, Number(given)) : undefined;
  if (entry && (!entry.revision || entry.dirty))
    throw new TrimtabError(
      `Sync ${given} applied files that were not committed, so it cannot be restored.`,
      'Choose another from "trimtab history".',
    );
  return entry?.revision;
}

interface Change {
  /** The head of the branch when absent. */
  revision?: string;
  question: string;
  control(plan: Plan, order: OperatorCommand): Control;
}

/** Has the agent plan a revision, shows that, asks, and leaves consent to exactly that plan. */
async function showThenOrder(
  client: KubeClient,
  installationRef: InstallationRef,
  flags: Flags,
  change: Change,
): Promise<Plan | undefined> {
  const plan = await preview(client, installationRef, change.revision);
  process.stdout.write(renderPlanText(plan, { colors: colorsFor(process.stdout) }));
  const order = await orderOf(client, flags);
  // Drift is corrected again even where the head is broken, so that is no reason to stay suspended.
  const isHopeless = !change.revision && !flags.allow && authorizePerson({ plan, isNew: true }).commitWait;
  if (isHopeless)
    console.error('The newest commit cannot be applied. The agent will keep the cluster at the accepted revision.');
  const approval = isHopeless ? undefined : approvalOf(plan, order, flags.allow ?? []);
  if (!approval && !isHopeless) return undefined;
  if (!flags.yes && !(await confirm(change.question))) throw new TrimtabError('Nothing was changed.');
  await command(
    client,
    installationRef,
    { ...order, type: change.revision ? 'rollback' : 'resume', revision: plan.revision },
    { ...change.control(plan, order), suspended: undefined, rolledBack: undefined, approval },
  );
  if (approval && standingVerdicts(plan, 'hold', approval).length > 0) process.exitCode = exitStatus.held;
  return plan;
}

async function command(...given: Parameters<typeof giveCommand>): Promise<void> {
  const { unrecorded } = await giveCommand(...given);
  if (unrecorded)
    console.error(
      `notice: The command took effect, but could not be recorded in the history. ${messageOf(unrecorded)}`,
    );
}

async function preview(
  client: KubeClient,
  installationRef: InstallationRef,
  revision: string | undefined,
): Promise<StoredPlan> {
  if (!(await currentLeader(client, installationRef))) {
    throw new TrimtabError(
      `No agent of ${installationRef.installation} is running, so none can show its plan.`,
      'Start it, or use "trimtab apply --ref".',
    );
  }
  const id = randomUUID();
  await changeControl(client, installationRef, () => ({ preview: { id, revision } }));
  for (const deadline = performance.now() + previewPatience; performance.now() < deadline; await sleep(25)) {
    const answer = await readRecord<Preview>(client, installationRef, 'preview');
    if (answer?.id !== id) continue;
    if (answer.plan) return answer.plan;
    throw new TrimtabError(answer.error as string);
  }
  throw new TrimtabError(
    'The agent has not answered with a plan.',
    'It answers once no hook or script is running: see "trimtab status".',
  );
}

/** Undefined, with the exit status set, if a denial stands. */
function approvalOf(plan: StoredPlan, order: OperatorCommand, names: string[]): Approval | undefined {
  const allow = names.flatMap((name) => name.split(','));
  const known = [...plan.verdicts.flatMap(({ policy, step }) => [policy, step]), noHolds, skipsPromotion];
  const idle = allow.find((name) => !known.includes(name));
  if (idle)
    throw new TrimtabError(
      `--allow ${idle} matches no policy or step that holds or denies in this plan.`,
      didYouMean(idle, known),
    );
  const approval = { ...order, digest: plan.digest, revision: plan.revision, allow };
  const refusal = authorizePerson({ plan, consent: approval, isNew: true }).commitWait;
  if (!refusal) return approval;
  if (refusal.reason !== 'denied') throw new TrimtabError(refusal.message, refusal.remedy);
  return refuseAsDenied(refusal.message);
}

function refuseAsDenied(message: string): undefined {
  console.error(`${message} To override a denial, pass --allow POLICY and --reason TEXT.`);
  process.exitCode = exitStatus.denied;
}

async function orderOf(client: KubeClient, { reason }: Flags): Promise<OperatorCommand> {
  return {
    by: await currentUser(client),
    at: new Date().toISOString(),
    reason: reason?.trim().slice(0, 500) || undefined,
  };
}
