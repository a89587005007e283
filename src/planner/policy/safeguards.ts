import { builtInPolicies } from '../../generated/built-in-policies.ts';
import { milliseconds } from '../../model/duration.ts';
import { type Json, sameJson } from '../../model/json.ts';
import { declarationApiVersion } from '../../model/names.ts';
import { type Accepted, declarationId } from '../../model/plan.ts';
import type { Position } from '../../model/problem.ts';
import type { Repository } from '../../model/repository.ts';
import { namespaceFilter, type Settings } from '../../model/settings.ts';
import { diffOf } from '../diff/diff.ts';
import { type Draft, lazyDiff, outline } from '../draft.ts';
import type { Planning } from '../planning.ts';

type PolicySpec = Accepted['policies'][string];

/** The built-in policies, as a repository's own override them. */
export function policiesInForce({ policies }: Pick<Accepted, 'policies'>): Map<string, PolicySpec> {
  return new Map([
    ...builtInPolicies.map(({ metadata, spec }) => [metadata.name, spec] as const),
    ...Object.entries(policies),
  ]);
}

/** Steps for changes to the Installation and the Policies. The accepted policies apply to them as to any step. */
export async function safeguardDrafts(
  planning: Planning,
  repository: Repository,
  candidate: Accepted,
  facts: Record<string, Json>,
): Promise<Draft[]> {
  const drafts = changesOf(repository, planning.state.accepted, candidate);
  const hasPolicy = drafts.some(({ step, values }) => step.target.kind === 'Policy' && values?.after);
  return hasPolicy ? (await import('./trial.ts')).withPolicyTrials(planning, drafts, facts) : drafts;
}

function changesOf(repository: Repository, accepted: Accepted | undefined, candidate: Accepted): Draft[] {
  if (!accepted) return [];
  const drafts: Draft[] = [];
  const add = (
    kind: string,
    name: string,
    position: Position | undefined,
    change: { before?: object; after?: object; loosens: string[] },
  ): void => {
    const [before, after] = [change.before, change.after] as (Json | undefined)[];
    if (sameJson(before, after)) return;
    const step = outline(
      {
        id: declarationId({ kind, name }),
        action: before ? (after ? 'update' : 'delete') : 'create',
        target: { apiVersion: declarationApiVersion, kind, name },
        cause: 'repository',
        risks: change.loosens.map((detail) => ({ type: 'loosened-safeguard', detail })),
        operation: { type: 'accept' },
      },
      { position },
    );
    const asObject = (spec: Json | undefined): Json | undefined =>
      spec && { apiVersion: declarationApiVersion, kind, metadata: { name }, spec };
    drafts.push({
      step,
      position,
      diff: lazyDiff(() => diffOf(before, after)),
      covers: after,
      values: { before: asObject(before), after: asObject(after) },
    });
  };

  const { installation } = repository;
  const [before, after] = [accepted.settings, candidate.settings];
  add('Installation', installation.name, installation.position, {
    before,
    after,
    loosens: loosenedSettings(before, after),
  });

  const [were, are] = [policiesInForce(accepted), policiesInForce(candidate)];
  for (const name of Object.keys({ ...accepted.policies, ...candidate.policies }).sort()) {
    const position = repository.declarations.find(
      (declaration) => declaration.kind === 'Policy' && declaration.name === name,
    )?.position;
    add('Policy', name, position, {
      before: were.get(name),
      after: are.get(name),
      loosens: weakenedPolicy(were.get(name), are.get(name)),
    });
  }
  return drafts;
}

const approvals = ['auto', 'reviewed', 'manual'];
const effects = ['warn', 'hold', 'deny'];

function loosenedSettings(before: Settings, after: Settings): string[] {
  const [was, is] = [before.sync, after.sync];
  const addsSigner = is.signers.length === 0 || is.signers.some((signer) => !was.signers.includes(signer));
  const forge = (settings: Settings): unknown => ({
    ...settings.review,
    interval: undefined,
    approvers: undefined,
    scan: undefined,
  });
  const added = after.review?.approvers?.filter((one) => !before.review?.approvers?.includes(one)) ?? [];
  return [
    ...widenedScope(before, after),
    approvals.indexOf(is.approval) < approvals.indexOf(was.approval) &&
      `approval goes from ${was.approval} to ${is.approval}`,
    before.review &&
      before.review.scan !== false &&
      after.review?.scan === false &&
      'pull requests are no longer scanned',
    added.length > 0 && `${added.join(', ')} may now approve held steps`,
    ...shortenedSoaks(was.after ?? [], is.after ?? []),
    gainsAny(identityOf(before), identityOf(after)) && "the agent's environment or cloud identity changes",
    was.signers.length > 0 && addsSigner && 'more keys may sign commits',
    after.unverifiedSources?.some((url) => !before.unverifiedSources?.includes(url)) && 'more sources go unverified',
    was.windows.length > 0 && !sameJson(was.windows, is.windows) && 'the sync windows change',
    before.dataKinds?.some((row) => !after.dataKinds?.some((next) => sameJson(next, row))) &&
      'an entry of dataKinds changes or goes, so fewer deletions may be held',
    before.review &&
      after.review &&
      !sameJson(forge(before), forge(after)) &&
      'reviews, and their credentials, go to another forge',
  ].filter((reason) => typeof reason === 'string');
}

/** A variable can make the agent run any code, and a label or an annotation can give it rights in a cloud. */
function identityOf({ agent = {} }: Settings): unknown[] {
  const marks = [agent.podLabels, agent.serviceAccountLabels, agent.serviceAccountAnnotations];
  return [...(agent.env ?? []), ...marks.flatMap((map) => Object.entries(map ?? {}))];
}

function gainsAny(before: unknown[], after: unknown[]): boolean {
  return after.some((one) => !before.some((known) => sameJson(known, one)));
}

type Stages = NonNullable<Settings['sync']['after']>;

function shortenedSoaks(before: Stages, after: Stages): string[] {
  const soakOf = ({ soak = '0s' }: Stages[number]): number => milliseconds(soak);
  return before
    .filter((was) => !after.some((is) => is.installation === was.installation && soakOf(is) >= soakOf(was)))
    .map(({ installation }) => `commits wait less for ${installation}, or not at all`);
}

export function widenedScope(before: Settings, after: Settings): string[] {
  if (after.mode !== 'AllNamespaces') {
    const wasCovered = namespaceFilter(before);
    const added = after.targetNamespaces.filter((namespace) => !wasCovered(namespace));
    return added.length > 0 ? [`the scope gains ${added.join(', ')}`] : [];
  }
  if (before.mode !== 'AllNamespaces') return ['the scope becomes the whole cluster'];
  const dropped = before.excludeNamespaces.filter((glob) => !after.excludeNamespaces.includes(glob));
  return dropped.length > 0 ? [`the scope no longer excludes ${dropped.join(', ')}`] : [];
}

function weakenedPolicy(before: PolicySpec | undefined, after: PolicySpec | undefined): string[] {
  if (!before) return [];
  if (!after) return ['the policy is removed'];
  if (effects.indexOf(after.effect) < effects.indexOf(before.effect))
    return [`its effect goes from ${before.effect} to ${after.effect}`];
  // Whether one condition implies another cannot be decided in general.
  return before.effect !== 'warn' && before.when.trim() !== after.when.trim()
    ? ['its condition changes, and may catch less']
    : [];
}
