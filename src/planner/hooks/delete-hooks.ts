import { parseJson, stringifyJson } from '../../model/json.ts';
import { type KubeObject, keyOf, refOf } from '../../model/object.ts';
import type { Outputs } from '../../model/output.ts';
import type { Position } from '../../model/problem.ts';
import { deletePhasesOf, waveOf } from '../../model/sync-marks.ts';
import { readOutputs } from '../../state/outputs.ts';
import { type Desired, objectOf } from '../desired/desired.ts';
import type { Directives } from '../desired/directives.ts';
import type { Planning } from '../planning.ts';

// An App's delete hooks leave git along with it, so each sync keeps them in a Secret of the state.

interface Kept extends Pick<Desired, 'secrecy'> {
  object: KubeObject;
  position?: Position;
}

const outputName = 'delete-hooks.v1';

export function keepDeleteHooks(hooks: Desired[]): Outputs | undefined {
  const kept = hooks
    .map((hook): Kept => ({ object: objectOf(hook), secrecy: hook.secrecy, position: hook.details.position }))
    .filter(({ object }) => deletePhasesOf(object.metadata.annotations).length > 0);
  return kept.length > 0 ? { [outputName]: stringifyJson(kept) } : undefined;
}

/** The hooks that `task` has kept. The removal is a sync whose PreSync and PostSync hooks they are. */
export async function readDeleteHooks(
  { live, state, discovery }: Planning,
  task: string,
): Promise<{ hooks: Desired[]; directives: Map<string, Directives> }> {
  const text = (await readOutputs(live, state.installationRef, task))?.[outputName];
  if (text === undefined) throw new Error('the Secret that kept them is gone');
  const directives = new Map<string, Directives>();
  const hooks = parseJson<Kept[]>(String(text)).map(({ object, secrecy, position }): Desired => {
    const ref = refOf(object);
    const key = keyOf(ref);
    const { annotations } = object.metadata;
    const phases = deletePhasesOf(annotations).map((phase) => (phase === 'PreDelete' ? 'PreSync' : 'PostSync'));
    directives.set(key, { phases, wave: waveOf(annotations) });
    const resource = discovery.findAnyVersion(ref);
    return { id: key, key, entryKey: key, ref, json: stringifyJson(object), secrecy, resource, details: { position } };
  });
  return { hooks, directives };
}
