import type { VNode } from 'preact';
import { groupBy } from '../../../model/group-by.ts';
import type { HealthReport } from '../../../model/health.ts';
import { describe } from '../../../model/object.ts';
import type { Target } from '../../../model/plan.ts';
import { objectKeyOf } from '../../../model/step-id.ts';
import { Badge } from '../../../render/page/badge.tsx';
import { Name, Time } from '../../../render/page/blocks.tsx';
import { remembering } from '../../../render/page/remember.ts';
import { linkTo } from '../../../render/page/route.ts';
import type { Drift } from '../../../state/status.ts';
import type { Inventory, ManagedObject } from '../../sections.ts';
import { troublesOf } from './troubles.ts';
import type { Known } from './view.ts';

export interface ObjectRow {
  object: ManagedObject;
  health: Pick<HealthReport, 'state' | 'reason' | 'explanation'>;
  drift?: Drift;
  /** The id of its step in the plan that waits. */
  step?: string;
  /** What a filter chooses by, the worst first. */
  words: string[];
}

export const worstFirst = ['failed', 'progressing', 'drifted', 'pending', 'unknown', 'suspended', 'healthy'];

export const objectRows = remembering(
  (inventory: Inventory, overview: Known['overview'], plan: Known['plan']): ObjectRow[] => {
    const troubles = troublesOf(overview);
    const steps = new Map(overview.pending && plan?.steps.map(({ id }) => [objectKeyOf(id), id]));
    const otherwise: ObjectRow['health'] = { state: overview.isRestHealthy ? 'healthy' : 'unknown' };
    const rows = inventory.objects.map((object): ObjectRow => {
      const { health = otherwise, drift } = troubles.get(describe(object)) ?? {};
      const step = steps.get(object.id);
      const words = [health.state, drift && 'drifted', step && 'pending'];
      return { object, health, drift, step, words: worstFirst.filter((word) => words.includes(word)) };
    });
    const byWorst = groupBy(rows, ({ words }) => words[0] ?? '');
    return worstFirst.flatMap((word) => byWorst.get(word) ?? []);
  },
);

/** By `describe`, since a report may name no API group. */
export const objectsByName = remembering(
  (inventory: Inventory | undefined) => new Map(inventory?.objects.map((object) => [describe(object), object])),
);

/** Only a managed object, which has an `id`, can be opened. */
export function ObjectLink({ of, id }: { of: Target; id: string | undefined }): VNode {
  const name = <Name of={of} />;
  return id ? <a href={linkTo({ view: 'objects', item: id })}>{name}</a> : name;
}

export function ChangeCell({ drift, step }: ObjectRow): VNode | null {
  if (!drift && !step) return null;
  return (
    <span class="badges">
      {drift && <DriftCell {...drift} />}
      {step && <a href={linkTo({ view: 'plan', step })}>In the plan</a>}
    </span>
  );
}

export function DriftCell({ by, fightingUntil }: Drift): VNode {
  const who = by.join(', ') || 'somebody';
  return (
    <>
      <Badge word="drifted" />{' '}
      <span class="muted">
        {fightingUntil ? `${who} keeps changing it; the next repair is ` : `changed by ${who}`}
        {fightingUntil && <Time at={fightingUntil} />}
      </span>
    </>
  );
}
