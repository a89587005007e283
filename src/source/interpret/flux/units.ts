import { forbidsPruning, hiddenFromFlux, marksOn } from '../../../model/foreign-annotations.ts';
import { invalid } from '../../../model/problem.ts';
import { type Foreign, Refusal } from '../foreign.ts';
import { fluxNamespace } from './catalog.ts';
import type { Estate } from './estate.ts';

/** What Kustomizations and HelmReleases have in common. */

/** Their accounts are among Flux's components, and may do anything. */
const controllers = ['kustomize-controller', 'helm-controller'];

/** As `namespace/name`. Undefined where nothing confines it. */
export function accountOf(unit: Foreign<{ serviceAccountName?: string }>, { lockdown }: Estate): string | undefined {
  const name = unit.spec.serviceAccountName || lockdown(unit).defaultServiceAccount;
  const isFluxs = unit.namespace === fluxNamespace && controllers.includes(name ?? '');
  return name && !isFluxs ? `${unit.namespace}/${name}` : undefined;
}

/** Whether Flux would leave the object in the cluster, and so all that it made, when it leaves git. */
export function outlivesRemoval({ metadata }: Foreign): boolean {
  return forbidsPruning(marksOn(metadata));
}

export function refuseIfHidden({ metadata, document }: Foreign): void {
  const mark = hiddenFromFlux(marksOn(metadata));
  if (!mark) return;
  const message = `${document.kind} ${document.name} has ${mark}, so the one in the cluster may differ from this one.`;
  throw new Refusal([
    invalid(message, document.locate(['metadata', 'annotations', mark]), 'Remove it, or set "suspend: true".'),
  ]);
}
