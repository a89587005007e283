import type { Need } from '../../../model/plan.ts';
import { accountsOf } from '../leaving.ts';
import { configName, keyTo, refTo } from '../names.ts';
import type { DoguNamespace } from '../namespace.ts';
import { combine, Steps } from '../steps.ts';
import type { DoguPlan } from '../tasks/index.ts';

/** Frees each dogu of its Dogu resource. That changes the objects which the other steps adopt, so they are planned again. */
export function planHandover(ns: DoguNamespace): { plan: DoguPlan; needs: Need[] } {
  const { namespace, live, driver, set } = ns;
  if (driver !== 'builtin' || live.dogu.size === 0) return { plan: {}, needs: [] };
  // Those that the operator driver wrote are in the inventory, and pruning one would destroy its data.
  const kept = { retain: [...live.dogu.keys()].map((name) => keyTo('dogu', namespace, name)) };
  if (!set) return { plan: kept, needs: [] };

  const group = `take ${namespace} over from the operator`;
  const plans: DoguPlan[] = [];
  const released = [...live.dogu].map(([name, { metadata }]) => {
    const steps = new Steps(ns, name, set.locate('dogus', name));
    const producers = [...accountsOf(ns, name).keys()].sort();
    const keeps = [
      ...(live.claim.has(name) ? [`the volume ${name}`] : []),
      `the configuration ${configName(name)}`,
      ...producers.map((producer) => `its account in ${producer}`),
    ].join(', ');
    const need = steps.task(
      'handover',
      { do: 'handover', uid: metadata.uid ?? '', producers },
      {
        target: refTo('dogu', namespace, name),
        summary: `remove the Dogu resource alone, keeping ${keeps}`,
        risks: [{ type: 'dogu-handover', detail: `The builtin driver takes ${name} over, and restarts it.` }],
      },
    );
    plans.push(steps.under(group));
    return need;
  });
  const steps = new Steps(ns, 'global', set.locate('driver'));
  const summary = 'plan again, to adopt what the operator has made';
  const ended = steps.task('handover/end', { do: 'endHandover' }, { summary, needs: released });
  return { plan: combine([kept, ...plans, steps.under(group)]), needs: [ended] };
}
