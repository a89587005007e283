import { tolerate } from '../kube/api-error.ts';
import { groupBy } from '../model/group-by.ts';
import { parseJson } from '../model/json.ts';
import { describe, type KubeObject } from '../model/object.ts';
import type { Desired } from './desired.ts';
import type { Draft, Planning } from './draft.ts';
import { referencesOf } from './references.ts';

const usedByPods = ['ConfigMap', 'Secret', 'ServiceAccount', 'PersistentVolumeClaim'];

/** Looks after deletions of what pods use, where the workload has no step that would order them. */
export async function guardWhatPodsUse(
  { live, state, notices }: Planning,
  drafts: Draft[],
  desired: Desired[],
): Promise<void> {
  const deletions = drafts.filter(
    ({ step }) =>
      (step.action === 'delete' && usedByPods.includes(step.target.kind)) ||
      (step.action === 'replace' && step.target.kind === 'PersistentVolumeClaim'),
  );
  if (deletions.length === 0) return;
  const workloads = groupBy(
    desired.filter(({ json }) => json.includes('"containers":')),
    ({ ref }) => ref.namespace ?? '',
  );

  for (const [namespace, inNamespace] of groupBy(deletions, ({ step }) => step.target.namespace ?? '')) {
    const steps = new Map(inNamespace.map(({ step }) => [step.id, step]));
    for (const { json, ref, details } of workloads.get(namespace) ?? []) {
      const object = parseJson<KubeObject>(json);
      for (const key of referencesOf({ ...object, metadata: { ...object.metadata, namespace } })) {
        const used = steps.get(key)?.target;
        if (used)
          notices.push({
            message: `${describe(ref)} still uses ${describe(used)}, which this plan deletes.${used.kind === 'PersistentVolumeClaim' ? ' Stop its pods first: until then the claim only terminates.' : ''}`,
            position: details.position,
          });
      }
    }

    // After a rollout that got stuck, the pods that still serve are the old ones.
    const stuck = (workloads.get(namespace) ?? []).filter(({ key }) => state.inventory.get(key)?.unsettled);
    if (stuck.length === 0) continue;
    const pods = await live.list({ apiVersion: 'v1', kind: 'Pod' }, { namespace }).catch(tolerate(403));
    for (const key of pods ? new Set(pods.flatMap(referencesOf)) : steps.keys()) {
      steps.get(key)?.needs.push(...stuck.map((workload) => ({ step: workload.key, gate: 'healthy' as const })));
    }
  }
}
