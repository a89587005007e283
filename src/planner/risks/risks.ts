import { groupBy } from '../../model/group-by.ts';
import type { Risk } from '../../model/plan.ts';
import type { Draft } from '../draft.ts';
import type { OldPodUse } from '../live/old-pods.ts';
import type { Planning } from '../planning.ts';
import { agentRightsRisks } from './agent-rights.ts';
import { type Destruction, isDestroying } from './destruction.ts';
import { freshStartRisks } from './fresh-starts.ts';
import { lockOutRisks } from './lock-out.ts';
import { massDeletionRisks } from './mass-deletion.ts';
import { prunedFieldRisks } from './pruned-fields.ts';
import { stillInUseRisks } from './still-in-use.ts';

/**
 * Runs the rules that look at more than one object, and gives their risks by step id. `gone` are the inventory keys
 * whose objects turned out not to exist.
 */
export async function findRisks(
  planning: Planning,
  drafts: Draft[],
  {
    oldPods,
    destruction,
    gone,
  }: { oldPods: OldPodUse[]; destruction: ReadonlyMap<string, Destruction>; gone: string[] },
): Promise<Map<string, Risk[]>> {
  const destroying = drafts.filter(isDestroying);
  const risks = [
    ...stillInUseRisks(oldPods),
    ...(await lockOutRisks(planning, destroying)),
    ...[...destruction].flatMap(([step, { loss }]) => (loss ? { step, type: 'data-loss', detail: loss } : [])),
    ...(await prunedFieldRisks(planning, drafts)),
    ...freshStartRisks(drafts),
    ...agentRightsRisks(planning, drafts),
    ...massDeletionRisks(planning, drafts, gone),
  ];
  return new Map(
    [...groupBy(risks, ({ step }) => step)].map(([id, found]) => [
      id,
      found.map(({ type, detail }) => ({ type, detail })),
    ]),
  );
}
