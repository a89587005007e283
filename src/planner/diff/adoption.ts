import { sameJson } from '../../model/json.ts';
import type { KubeObject } from '../../model/object.ts';
import type { State } from '../../state/state.ts';
import type { Draft } from '../draft.ts';

/** Whether a step takes over an object that another tool has applied, and changes at most its metadata. */
export function isMereAdoption({ inventory }: State, { step, before, after }: Draft): boolean {
  if (step.action !== 'update' || step.operation?.type !== 'apply' || inventory.get(step.id)?.desired) return false;
  const bodyOf = ({ metadata: _metadata, status: _status, ...body }: KubeObject): unknown => body;
  return !!before && !!after && sameJson(bodyOf(before), bodyOf(after));
}
