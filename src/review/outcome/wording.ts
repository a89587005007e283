import { noHolds } from '../../model/allow-words.ts';
import { explanationLines } from '../../model/explanation.ts';
import type { HealthReport } from '../../model/health.ts';
import { describe } from '../../model/object.ts';
import type { Step } from '../../model/plan.ts';
import { commandLine } from '../../model/shell.ts';
import { clip, code, prose } from '../../render/markdown/escape.ts';
import { count, short } from '../../render/words.ts';
import type { Obstacle } from '../../state/status.ts';
import type { InstallationRef } from '../../state/stored.ts';
import type { CommitStatus } from '../forges/forge.ts';
import type { Evidence, Progress } from './progress.ts';

export interface Outcome extends Pick<CommitStatus, 'state' | 'description'> {
  /** Markdown. */
  detail?: string;
  /** Nothing of the pull request is left to run or to recover. */
  isFinal?: boolean;
}

const askStatus = '`trimtab status` says why.';

// An obstacle's own message may quote any object, and more people can read a pull request than the cluster.
const waits: Record<Obstacle['type'], string> = {
  invalid: 'the repository has errors',
  unsigned: 'the commit is not signed',
  denied: 'a policy denies it',
  rights: 'the agent lacks rights',
  suspended: 'the agent is suspended',
  window: 'no sync window is open',
  promotion: 'it must first be healthy in an earlier installation',
  approval: 'it needs approval',
  review: 'its plan is not what was reviewed',
  held: 'steps need approval',
};

/** Undefined while there is nothing to tell yet. The worst of the pull request's own steps counts. */
export function outcomeOf(progress: Progress, evidence: Evidence, where: InstallationRef): Outcome | undefined {
  const { ran, overtaken, rolledBack, failed, waiting, missing, troubled, isSuperseded } = progress;
  const { status, contains } = evidence;
  const causes = causesOf(troubled);
  if (status.shadow) {
    const detail = 'Under `sync.shadow`, trimtab applies nothing.';
    return contains(status.revision) ? { state: 'success', description: 'Merged.', detail, isFinal: true } : undefined;
  }
  if (rolledBack.length > 0)
    return { state: 'failure', description: 'Applied, and rolled back.', detail: listed(rolledBack) + causes };
  if (failed.length > 0) {
    const detail = `${listed(failed)}. ${askStatus}${causes}`;
    return { state: 'failure', description: 'Merged, but applying it failed.', detail };
  }
  const detail = listed(troubled.map(describe)) + causes;
  const hasFailed = troubled.some(({ state }) => state === 'failed');
  if (isSuperseded) {
    const description = `Applied, and replaced by a later commit ${hasFailed ? 'after it failed' : 'before it was healthy'}.`;
    return { state: 'failure', description, detail, isFinal: waiting.length === 0 };
  }
  if (hasFailed) return { state: 'failure', description: 'Applied, but not healthy.', detail };
  if (waiting.length > 0) return waitOf(waiting, evidence, where);
  if (missing.length > 0 || ran.length === 0) return unseen(progress, evidence, where);
  if (troubled.length > 0) return { state: 'pending', description: 'Applied, and not healthy yet.', detail };
  const revision = evidence.entries.find((entry) => contains(entry.revision))?.revision ?? status.revision;
  const came = `The sync was of commit ${code(short(revision))}.`;
  if (overtaken.length === 0) return { state: 'success', description: 'Applied.', detail: came, isFinal: true };
  return {
    state: 'success',
    description: 'Applied, together with changes from a later commit.',
    detail: `${came} By then ${listed(overtaken)} had changed again, and so never ran as shown below.`,
    isFinal: true,
  };
}

/** For steps that have neither run nor been seen to wait, and for a pull request that has none. */
function unseen(
  { ran, missing, isUnknown }: Progress,
  evidence: Evidence,
  where: InstallationRef,
): Outcome | undefined {
  const { status, contains, entries } = evidence;
  const { sync, head, revision, pending, errors } = status;
  if (sync === 'syncing' || !contains(head)) return undefined;
  if (!contains(revision) && !contains(pending?.revision))
    return { state: 'pending', description: 'Merged, and waiting: the cluster is held at an earlier revision.' };
  if (pending && ['invalid', 'unsigned'].includes(pending.obstacle.type) && !contains(revision))
    return waitOf([], evidence, where);
  // The plan that waits may be too large to list its steps.
  if (!contains(revision) && (isUnknown || (missing.length > 0 && evidence.pending?.shortened)))
    return waitOf([], evidence, where);
  if (isUnknown) {
    const detail = 'No plan of it could be made before that, so trimtab cannot say what has become of its own changes.';
    return { state: 'failure', description: 'Merged, and overtaken by a later commit.', detail, isFinal: true };
  }
  if (missing.length === 0) return { state: 'success', description: 'No changes.', isFinal: true };
  // Another change's error keeps the status from saying that steps are still running.
  if (sync === 'failed' && entries.at(-1)?.unfinished) return undefined;
  // An error hides steps, and a failed step keeps back those that need it.
  if (errors.some(({ area }) => area !== 'review' && area !== 'git'))
    return { state: 'failure', description: 'Merged, and not applied: the sync has errors.', detail: askStatus };
  return {
    state: 'failure',
    description:
      ran.length > 0 ? 'Applied in part: a later commit reverted the rest.' : 'Reverted before it was applied.',
    detail: `The branch no longer has the changes to ${listed(missing)}.`,
    isFinal: true,
  };
}

function waitOf(own: Step[], { status, pending: plan }: Evidence, where: InstallationRef): Outcome | undefined {
  if (!status.pending || !plan) return undefined;
  const { obstacle, digest } = status.pending;
  const description = `Merged, and held: ${waits[obstacle.type]}.`;
  const { type, message } = obstacle;
  if (type === 'promotion') return { state: 'pending', description, detail: prose(clip(message, 1000)) };
  if (type === 'suspended' || type === 'window') return { state: 'pending', description };
  if (!['review', 'approval', 'held'].includes(type)) return { state: 'failure', description, detail: askStatus };

  const held = own.filter(({ heldBy }) => heldBy.length > 0);
  if (type === 'held' && held.length === 0) {
    const detail = `It waits with another change's held steps. ${askStatus}`;
    return { state: 'pending', description: 'Merged, and waiting for another change.', detail };
  }
  // Without --allow, the command would also let through what other changes have left held.
  const named = held.length > 0 ? held.slice(0, stepsNamed).map(({ id }) => id) : [noHolds];
  const allow = plan.steps.some(({ heldBy }) => heldBy.length > 0) ? named.map((id) => `--allow=${id}`) : [];
  const flags = [`--installation=${where.installation}`, `--namespace=${where.namespace}`];
  const command = code(commandLine(['trimtab', 'approve', digest, ...allow, ...flags]), Number.POSITIVE_INFINITY);
  const others = plan.steps.filter(({ cause, heldBy }) => cause === 'repository' && heldBy.length === 0).length;
  const lets = [
    ...held.slice(0, stepsNamed).map(({ action, target }) => `${action} ${code(describe(target))}`),
    ...(type === 'held' ? [] : [`the ${count(others, 'step')} of the waiting plan that no policy holds`]),
  ];
  const differences = type === 'review' ? `${prose(clip(message, 1000))} ` : '';
  return { state: 'pending', description, detail: `${differences}${command} allows this: ${lets.join(', ')}.` };
}

const stepsNamed = 8;

function listed(names: string[]): string {
  const more = names.length > 5 ? ` and ${names.length - 5} more` : '';
  return (
    names
      .slice(0, 5)
      .map((name) => code(name, 200))
      .join(', ') + more
  );
}

/** A list for the comment, which has only so much room for its outcome. The cluster's words are shown as code. */
function causesOf(troubled: HealthReport[]): string {
  const lines = troubled
    .filter(({ state, explanation }) => state === 'failed' || explanation)
    .flatMap(({ state, reason, explanation, ...target }) => [
      `\n- ${code(describe(target))}: ${code(reason ?? state)}`,
      ...explanationLines(explanation, reason).map((line) => `\n  - ${code(line)}`),
    ]);
  let room = 3500;
  const fitting = lines.filter((line) => {
    room -= line.length;
    return room > 0;
  });
  return fitting.length > 0 ? `\n${fitting.join('')}` : '';
}
