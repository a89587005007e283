// Reads the logs of the API server and the stand-ins, and what people were shown, into the oracle's terms.
import type { Plan, Target } from '../../../src/model/plan.ts';
import type { ReceivedRequest } from '../../../src/sandbox/compute/index.ts';
import type { HistoryEntry as StoredEntry } from '../../../src/state/history.ts';
import { decodeRecord } from '../../../src/state/record.ts';
import type { Status } from '../../../src/state/status.ts';
import { type AuditedWrite, isBookkeeping } from '../../support/audit.ts';
import type { HistoryEntry, ShownStep, Timeline, Write } from './timeline.ts';
import { absent, armor, isOfWiki, marksIn } from './units.ts';

const nameOf = ({ kind, name }: Target) => `${kind}/${name}`;

/** Deleting these does not mean that their unit is gone. */
const isDeletedInPassing = (object: string) => /^Job\/|^NetworkPolicy\/.*-ingress$/.test(object) || isOfWiki(object);

export function clusterWrites(audited: AuditedWrite[]): Write[] {
  return audited
    .filter((write) => !isBookkeeping(write))
    .map(({ at, verb, target, request, hasSucceeded }) => {
      const object = nameOf(target);
      if (verb.startsWith('delete')) {
        return { at, object, hasSucceeded, isDeletion: true, content: isDeletedInPassing(object) ? undefined : absent };
      }
      return { at, object, hasSucceeded, content: contentOf(object, request) };
    });
}

/** Several marks are joined, and so match no version. */
export function contentOf(object: string, request: any) {
  const secretValues = object.startsWith('Secret/') ? Object.values<string>(request?.data ?? {}).map(atob) : [];
  // An annotation that the Defaults has filled in is not the object's own content.
  const text = JSON.stringify([request, secretValues]).replace(/example\.com\/mark-\d+/g, '');
  return [...new Set(marksIn(text))].join(' and ') || undefined;
}

export type CloudRequest = ReceivedRequest & { isRefused: boolean };

export function cloudWrites(requests: CloudRequest[]): Write[] {
  return requests
    .filter(({ call, validateOnly }) => !/\.(get|list|aggregatedList|wait)$/.test(call) && !validateOnly)
    .map(({ at, call, path, body, isRefused }) => {
      const isAttachment = call === 'instances.setSecurityPolicy';
      const isOfArmor = /\/securityPolicies\/armor\b/.test(path) || body.name === 'armor';
      const object = isAttachment ? attachmentOf(path.split('/').at(-2)!) : isOfArmor ? armor : `${call} ${path}`;
      const isDeletion = isAttachment ? !body.securityPolicy : call.endsWith('.delete');
      return {
        at,
        object,
        content: isDeletion ? absent : contentOf(object, body),
        isDeletion,
        hasSucceeded: !isRefused,
      };
    });
}

export const attachmentOf = (node: string) => `NodePolicyAttachment/${node}/nic0`;

/** Every version of a part of the state that the API server stored. The history forgets, and the audit log does not. */
function versionsOf<T>(part: RegExp, audited: AuditedWrite[]) {
  return audited
    .filter(({ target, verb, hasSucceeded }) => part.test(target.name) && verb !== 'delete' && hasSucceeded)
    .map(({ at, target, response }) => ({ at, name: target.name, value: decodeRecord<T>(response) }));
}

export function reportsIn(audited: AuditedWrite[]): Timeline['reports'] {
  return versionsOf<Status>(/^trimtab\.\w+\.status$/, audited).map(({ at, value: { head, sync, revision } }) => ({
    at,
    head,
    synced: sync === 'synced' ? revision : undefined,
  }));
}

/** An entry that was never completed covers the rest of its process's life, unless that process took it back. */
export function historyIn(audited: AuditedWrite[], starts: number[]): HistoryEntry[] {
  const entries = new Map<string, HistoryEntry>();
  const ended = new Set<string>();
  const deletions = audited.filter(({ verb }) => verb === 'delete');
  for (const { at, name, value } of versionsOf<StoredEntry>(/^trimtab\.\w+\.history\./, audited)) {
    const from = Date.parse(value.startedAt);
    // Health is added to an entry later, which must not make it cover more.
    if (ended.has(`${name} ${from}`)) continue;
    if (!value.unfinished) ended.add(`${name} ${from}`);
    const held = new Set(value.results.filter(({ outcome }) => outcome === 'held').map(({ step }) => step));
    const targets = value.plan.steps.filter(({ id }) => !held.has(id)).map(({ target }) => nameOf(target));
    const until = value.unfinished ? (starts.find((start) => start > at) ?? Infinity) : at;
    const isWithdrawn = deletions.some((one) => one.target.name === name && one.at > at && one.at < until);
    entries.set(`${name} ${from}`, { from, until, targets: isWithdrawn ? [] : targets });
  }
  return [...entries.values()];
}

/** The steps of `trimtab status --plan`. */
export function stepsInPlan({ steps }: Pick<Plan, 'steps'>, lifted: string[]): ShownStep[] {
  return steps.map(({ id, target, diff }) => ({ target: nameOf(target), diff, isLifted: lifted.includes(id) }));
}

/** The steps that a review comment shows as the pull request's own. `approved` are the policies that an approver named. */
export function stepsInComment(comment: string, approved: string[] = []): ShownStep[] {
  const [own = ''] = comment.split('#### Other pending changes');
  const folded = own.matchAll(/<details><summary>\w+ <b><code>(.+?)<\/code>(.*?)<\/details>/gs);
  const listed = own.matchAll(/^- \w+ `(.+?)`()(?:, by `(.+?)`)?/gm);
  return [...folded, ...listed].map(([, described, diff, heldBy]) => ({
    target: described!.replace(/ (chaos\/|shop\/)?/, '/'),
    diff: diff!,
    ...(approved.includes(heldBy!) && { isLifted: true }),
  }));
}
