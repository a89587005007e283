import { ApiError } from '../../kube/api-error.ts';
import { fieldsIn, pathIn } from '../../kube/error-fields.ts';
import { sameJson, valueAt } from '../../model/json.ts';
import { describe } from '../../model/object.ts';
import type { Position, Problem } from '../../model/problem.ts';
import { explain, refusingQuota, remedyFor } from '../../ssa/refusal.ts';
import type { Layout } from '../desired/layout.ts';
import type { ModuleRun } from '../desired/run-modules.ts';
import type { Failure } from '../diff/compare.ts';
import { objectDraft, type Preview } from '../diff/object-draft.ts';
import { ManifestError, type Write } from '../diff/write.ts';
import { type Draft, isDeletion } from '../draft.ts';
import type { Planning } from '../planning.ts';
import { type Unblocking, withFixes } from './fix.ts';
import { makeRoomInQuotas } from './quotas.ts';
import { fixesFor } from './rules.ts';
import { freedAddresses } from './taken-values.ts';

/**
 * The server dry-runs an object against the cluster as it is. Where the plan itself removes the reason for a refusal,
 * the object gets an unvalidated step; any other failure becomes a problem. Gives all the drafts, the given ones too.
 */
export async function settleFailures(
  planning: Planning,
  failures: Failure[],
  given: Draft[],
  { desired, definitions }: Pick<Layout, 'desired' | 'definitions'>,
  runs: ModuleRun[] = [],
): Promise<{ drafts: Draft[]; problems: Problem[] }> {
  const drafts = [...given];
  const unblockings: Unblocking[] = await makeRoomInQuotas(planning, given, failures, desired);
  const withRoom = new Set(unblockings.map(({ id }) => id));
  const open = new Set(failures);
  // A step that is itself unblocked may unblock another.
  for (let before = Number.POSITIVE_INFINITY; open.size > 0 && open.size < before; ) {
    before = open.size;
    const plan = { live: planning.live, desired, definitions, drafts: drafts.filter(changesObject) };
    for (const failure of open) {
      const { write, error } = failure;
      if (!write || !(error instanceof ApiError)) continue;
      const { id, ref } = write.desired;
      const fixes = await fixesFor({ write, error }, plan);
      if (fixes.length === 0 && !(refusingQuota(error) && withRoom.has(id))) continue;
      const preview: Preview = changesRole(write) ? { method: 'replace', immutable: ['roleRef'] } : 'unvalidated';
      const draft = objectDraft(planning, write, preview, {});
      open.delete(failure);
      if (!draft) continue;
      drafts.push(draft);
      unblockings.push({ id, target: ref, fixes });
    }
  }
  return {
    drafts: withFixes(drafts, [...unblockings, ...freedAddresses(drafts)]),
    problems: [...open].map((failure) => problemOf(failure, runs)),
  };
}

function changesObject(draft: Draft): boolean {
  return isDeletion(draft) || draft.step.operation?.type === 'apply';
}

/** The server looks for a binding's new role before it gets to say that the role cannot change. */
function changesRole({ current, sent }: Write): boolean {
  const roleOf = (binding: unknown): unknown => ['kind', 'name'].map((field) => valueAt(binding, ['roleRef', field]));
  return current !== undefined && !sameJson(roleOf(current), roleOf(sent));
}

function problemOf({ desired, error, write, isRepositoryCaused }: Failure, runs: ModuleRun[]): Problem {
  const isRefusal =
    error instanceof ManifestError ||
    (error instanceof ApiError &&
      write !== undefined &&
      !error.isTransient &&
      !error.isUnauthorized &&
      ![401, 409].includes(error.code));
  const field =
    error instanceof ApiError ? fieldsIn(error)[0] : /\b(stringData|data|spec)\.\S+/.exec(String(error))?.[0];
  const position = (): Position | undefined =>
    (field !== undefined && desired.locate?.(pathIn(JSON.parse(desired.json), field))) || desired.details.position;
  const reason = error instanceof ManifestError ? error.message : explain(error, desired.secrecy !== 'none');
  const stray =
    error instanceof ApiError && field && error.message.includes(`${field}: field not declared`)
      ? pathIn(JSON.parse(desired.json), field)
      : [];
  const pointer = stray.map((part) => `/${String(part).replaceAll('~', '~0').replaceAll('/', '~1')}`).join('');
  const ofModule =
    pointer && runs.find(({ name }) => name === desired.module)?.entry.strayFieldRemedy?.(desired.ref, pointer);
  return {
    // Only a fault of the commit stops the commit. One that a hand edit or an outage brought stops only this object.
    type: isRefusal && isRepositoryCaused ? 'invalid' : 'unknown',
    message: `${describe(desired.ref)}: ${reason.replace(/\.?$/, '.')}`,
    position: position(),
    remedy: error instanceof ManifestError ? error.remedy : ofModule || remedyFor(error),
    target: desired.key,
    app: desired.details.app,
  };
}
