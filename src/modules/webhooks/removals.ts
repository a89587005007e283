import { sameJson } from '../../model/json.ts';
import { type KubeObject, refOf } from '../../model/object.ts';
import { splitInventoryKey } from '../../model/operation.ts';
import type { Risk } from '../../model/plan.ts';
import type { ModulePlan, Task } from '../../planner/module.ts';
import { clientConfigOf } from './configuration.ts';
import { entriesIn, withBundle } from './entry.ts';
import { declaredObject } from './manifests.ts';
import { injectionAnnotation } from './names.ts';
import type { Planning } from './observe.ts';
import type { Registration } from './registration.ts';
import type { Definition } from './resources.ts';
import { applied, taskInput } from './task-input.ts';

/** How the module's objects go that are no longer wanted. `kept` are the inventory keys of all others. */
export function planRemovals(
  registrations: Registration[],
  kept: ReadonlySet<string>,
  planning: Planning,
): Required<Pick<ModulePlan, 'removals' | 'tasks'>> {
  const { context, observed } = planning;
  const leaving = [...context.inventory].filter((id) => !kept.has(id));
  const removals: NonNullable<ModulePlan['removals']> = {};
  const tasks: Task[] = [];
  for (const id of leaving) {
    const { key, share } = splitInventoryKey(id);
    const live = observed.objects.get(key);
    if (!live) continue;
    if (share) {
      const risks = conversionRisks(declaredObject<Definition>(context, refOf(live)));
      const ending = live.metadata.annotations?.[injectionAnnotation] ? [endConversionTask(live, risks)] : [];
      tasks.push(...ending);
      removals[id] = { risks, summary: 'switch conversion off', needs: ending.map((task) => applied(task.id)) };
    } else {
      const isUnserved = registrations.some(({ targets }) => targets.some((target) => target.id === id));
      removals[id] = isUnserved
        ? { cause: 'upkeep', summary: 'no agent serves it' }
        : {
            needs: successorsOf(live, registrations)
              .filter((step) => kept.has(step))
              .map(applied),
          };
    }
  }
  return { removals, tasks };
}

/** A renamed webhook is on again before the old one goes, so that no request slips through between the two. */
function successorsOf(live: KubeObject, registrations: Registration[]): string[] {
  const addresses = entriesIn(live).map((entry) => withBundle(entry, undefined).clientConfig);
  return registrations
    .filter(
      (one) => one.spec.type !== 'Conversion' && addresses.some((address) => sameJson(address, clientConfigOf(one))),
    )
    .flatMap(({ targets }) => targets.map(({ id }) => id));
}

/** Without a webhook the API server converts by changing `apiVersion`, and prunes what the other schema lacks. */
function conversionRisks(crd: Definition | undefined): Risk[] {
  const [first, ...others] = crd?.spec?.versions ?? [];
  if (others.every(({ schema }) => sameJson(schema, first?.schema))) return [];
  const detail = `The versions of ${crd?.metadata.name} have different schemas. Without conversion, their objects lose fields.`;
  return [{ type: 'data-loss', detail }];
}

function endConversionTask(crd: KubeObject, risks: Risk[]): Task {
  const { name } = crd.metadata;
  return {
    id: `Conversion/${name}/end`,
    action: 'run',
    target: { kind: 'Conversion', name },
    summary: "switch conversion off, and drop cert-manager's CA",
    risks,
    input: taskInput({ type: 'end-conversion', crd: name }),
  };
}
