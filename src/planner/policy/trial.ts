import type { Policy } from '../../generated/policy.ts';
import { asManaged, readAll } from '../../kube/read-many.ts';
import type { Json } from '../../model/json.ts';
import { describe, type KubeObject, keyOf, refOf } from '../../model/object.ts';
import { type Action, totalsOf } from '../../model/plan.ts';
import { isPartialApply } from '../../model/step-id.ts';
import { type Draft, outline } from '../draft.ts';
import { refOfEntry } from '../live/changed-objects.ts';
import type { Planning } from '../planning.ts';
import { conditionsOver, faultIn } from './condition.ts';

const objectsNamed = 8;
const verbs = { warn: 'warn of', hold: 'hold', deny: 'deny' };

/**
 * Tries each new or changed Policy on the managed objects, as if each had to be repaired. Those with secret values are
 * left out, since a pull request's condition could ask about them.
 */
export async function withPolicyTrials(
  planning: Planning,
  drafts: Draft[],
  facts: Record<string, Json>,
): Promise<Draft[]> {
  const { installation, settings, state } = planning;
  const objects = await managedObjects(planning);
  const totals = { ...totalsOf([{ action: 'update' }]), steps: 1, managed: state.inventory.size };
  const tryOn = conditionsOver({ installation, mode: settings.mode, totals }, facts);
  const repairs = objects.map((object) =>
    (['update', 'create'] as const).map((action) => repairOf(planning, object, action)),
  );

  return drafts.map((draft) => {
    const policy = draft.step.target.kind === 'Policy' ? (draft.values?.after as unknown as Policy) : undefined;
    if (!policy || faultIn(policy.spec.when)) return draft;
    const results = repairs.map((both) => {
      const outcomes = both.map((repair) => tryOn(policy.spec.when, repair));
      return {
        name: describe((both[0] as Draft).step.target),
        matches: outcomes.some((outcome) => outcome.failure === undefined && outcome.matches),
        failure: outcomes.find(({ failure }) => failure !== undefined)?.failure,
      };
    });
    const [matched, failed] = [results.filter((one) => one.matches), results.filter((one) => one.failure)];
    const share = `${matched.length || 'none'} of the ${objects.length} managed objects without secret values`;
    const purpose = `It would ${verbs[policy.spec.effect]} a change to ${share}${matched.length > 0 ? `: ${named(matched)}` : ''}.`;
    const risks = failed.slice(0, 1).map(({ failure }) => ({
      type: 'broken-policy',
      detail: `it cannot be evaluated for ${named(failed)}: ${failure}. Check the kind and the action first, and guard absent fields with has()`,
    }));
    return { ...draft, step: { ...draft.step, purpose, risks: [...draft.step.risks, ...risks] } };
  });
}

async function managedObjects({ live, installation, settings, state }: Planning): Promise<KubeObject[]> {
  const refs = [...state.inventory]
    .filter(([key, { sensitive, uid }]) => uid && !sensitive && !isPartialApply(key))
    .map(([key, entry]) => refOfEntry(key, entry));
  const found = await readAll(live, refs, asManaged(installation, settings));
  return refs
    .map(keyOf)
    .sort()
    .flatMap((key) => found.get(key)?.object ?? []);
}

function repairOf({ state }: Planning, object: KubeObject, action: Action): Draft {
  const [target, id] = [refOf(object), keyOf(refOf(object))];
  const { module, file } = state.inventory.get(id) ?? {};
  const step = outline({ id, action, target, cause: 'drift', module }, { position: file ? { file } : undefined });
  return { step, diff: () => '', covers: null, before: action === 'update' ? object : undefined, after: object };
}

function named(results: { name: string }[]): string {
  const more = results.length > objectsNamed ? ` and ${results.length - objectsNamed} more` : '';
  return (
    results
      .slice(0, objectsNamed)
      .map(({ name }) => name)
      .join(', ') + more
  );
}
