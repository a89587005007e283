import { ApiError } from '../../kube/api-error.ts';
import type { LiveReader } from '../../kube/client.ts';
import { labels } from '../../model/names.ts';
import {
  isBuiltIn,
  isSecret,
  type KindRef,
  type KubeObject,
  type ObjectMeta,
  type ObjectRef,
} from '../../model/object.ts';
import { replaceOutputRefs } from '../../model/output.ts';
import type { Risk } from '../../model/plan.ts';
import { explain, isAboutImmutability, isAdmissionDenial } from '../../ssa/refusal.ts';

// What the hooks of charts and of manifests have in common.

export const hookManager = 'trimtab-hook';

/** One run of a hook. */
export interface HookRun {
  object: KubeObject;
  sensitive?: boolean;
  deleteOnFailure: boolean;
  /** Hooks that have served their purpose once this one is through. */
  thenDelete: ObjectRef[];
}

/** Whether an object is neither a hook nor managed by trimtab. Such an object may hold the only copy of its data. */
export function isForeign({ annotations, labels: its }: ObjectMeta): boolean {
  const marks = [annotations?.['helm.sh/hook'], annotations?.['argocd.argoproj.io/hook'], its?.[labels.installation]];
  return marks.every((mark) => mark === undefined);
}

export function runsToCompletion({ apiVersion, kind }: KindRef): boolean {
  return kind === 'Job' || kind === 'Pod' || (kind === 'Workflow' && apiVersion.startsWith('argoproj.io/'));
}

/** `occupant` is the object that now has the hook's name. */
export function hookRisks(occupant: ObjectMeta | undefined): Risk[] {
  const detail =
    'an object of that name exists that neither trimtab nor a hook made; the hook overwrites or deletes it';
  return occupant && isForeign(occupant) ? [{ type: 'data-loss', detail }] : [];
}

export function ownerFault(occupant: ObjectMeta | undefined, installation: string): string | undefined {
  const owner = occupant?.labels?.[labels.installation];
  return owner && owner !== installation ? `that object belongs to the installation "${owner}"` : undefined;
}

/** What admission says, and the schema of a custom kind, may change with the steps that go before the hook. */
export async function schemaFault(
  { object, occupant, sensitive }: { object: KubeObject; occupant?: ObjectMeta; sensitive: boolean },
  live: LiveReader,
): Promise<string | undefined> {
  if (!isBuiltIn(object)) return undefined;
  let hasOutputs = false;
  const probe: KubeObject = replaceOutputRefs(object, () => {
    hasOutputs = true;
    return '';
  });
  // The earlier run is deleted first, so the new one must not be merged with it.
  const name = occupant && runsToCompletion(object) ? 'trimtab-probe' : object.metadata.name;
  const error = await live
    .dryRun('apply', { ...probe, metadata: { ...probe.metadata, name } }, { manager: hookManager, retries: 0 })
    .catch((error) => error);
  if (!(error instanceof ApiError) || error.isUnmergeable) return undefined;
  const isInvalid = error.code === 422 && !hasOutputs && !isAdmissionDenial(error) && !isAboutImmutability(error);
  return error.isMalformed || isInvalid ? explain(error, sensitive || isSecret(object)).replace(/\.$/, '') : undefined;
}
