import { groupBy } from '../../../model/group-by.ts';
import type { AttachmentTask } from '../change.ts';
import type { Observed } from '../observe.ts';
import type { PolicyReading } from './observe.ts';
import type { PolicyTask } from './tasks.ts';

/**
 * A policy exists before it is attached, and a commit attaches it with the rules that it declares. A node that joins
 * waits for no repair, which may be held: the present rules are better than none.
 */
export function afterTheirPolicies(
  attachments: AttachmentTask[],
  policyTasks: PolicyTask[],
  { policies }: Observed,
): AttachmentTask[] {
  const series = groupBy(policyTasks, ({ input }) => input.policy);
  return attachments.flatMap((task) => {
    const path = task.input.to ?? '';
    const last = series.get(path)?.at(-1);
    const reading = policies.get(path) as PolicyReading | undefined;
    // Its creation could not be planned, and a problem says why.
    if (reading && !reading.live && !last) return [];
    const isNeeded = last?.action === 'create' || (last?.cause === 'repository' && task.cause === 'repository');
    return last && isNeeded ? { ...task, needs: [{ step: last.id, gate: 'applied' }] } : task;
  });
}
