import { union } from '../../../kube/field-set.ts';
import { fieldManager } from '../../../model/names.ts';
import { type KubeObject, type ManagedFieldsEntry, refOf } from '../../../model/object.ts';
import { PlanAgain, TaskFailed } from '../../../planner/module-task.ts';
import { editShared } from '../config/store.ts';
import { type Deployment, hasEnded, isOperator, isScaledUp, type Pod } from '../ecosystem.ts';
import { type Kind, kinds, refTo, routesLabel } from '../names.ts';
import { recall, remember } from '../records.ts';
import { type TaskContext, waitUntil } from './run.ts';

/** The dogu holds accounts from `producers`. */
export type HandoverWork = { do: 'handover'; uid: string; producers: string[] };

const operatorFinalizers = ['k8s.cloudogu.com/dogu-cleanup', 'dogu-finalizer'];
const dependentKinds: Kind[] = [
  'claim',
  'secret',
  'configMap',
  'deployment',
  'service',
  'networkPolicy',
  'registration',
  'exposition',
  'menuEntry',
];

/**
 * A Dogu destroys data in two ways: the garbage collector takes what it owns, and its finalizer has the operator drop
 * its databases. Both are disarmed before it is deleted, so that an interruption at any point loses nothing.
 */
export async function handover({ uid, producers }: HandoverWork, run: TaskContext): Promise<void> {
  const { client, dogu } = run;
  const ref = refTo('dogu', dogu.namespace, dogu.name);
  await awaitOperatorExit(run);
  for (const producer of producers) {
    // From now on, a Secret that loses the account is noticed.
    const serial = recall(run.records, dogu, 'account', producer)?.serial ?? 0;
    await remember(run, dogu, ['account', producer], { serial, issued: true });
  }
  await Promise.all(dependentKinds.map((kind) => disown(run, kind, uid)));
  await editShared(client, ref, (resource, exists) => {
    if (!exists) return undefined;
    if (resource.metadata.uid !== uid) throw new TaskFailed(`Dogu ${dogu.name} was replaced since the plan.`);
    const finalizers = resource.metadata.finalizers?.filter((name) => !operatorFinalizers.includes(name));
    return { ...resource, metadata: { ...resource.metadata, finalizers } };
  });
  // Orphaning also frees the objects of other kinds, such as those that the image ships.
  await client.delete(ref, { uid }, 'Orphan');
  await run.waitFor(ref, 'gone');
}

export async function endHandover(_: { do: 'endHandover' }): Promise<void> {
  throw new PlanAgain("The operator's Dogu resources are gone. The next plan adopts the dogus.");
}

/** A pod that is shutting down no longer counts for its Deployment, and may still be at work. */
async function awaitOperatorExit(run: TaskContext): Promise<void> {
  const { namespace } = run.dogu;
  await waitUntil(run, async () => {
    const operators = (await run.client.list<Deployment>(kinds.deployment, { namespace })).filter(isOperator);
    if (operators.some(isScaledUp)) throw new TaskFailed("Cloudogu's operator has been started again.");
    const pod = (await run.client.list<Pod>(kinds.pod, { namespace })).find(
      (one) => !hasEnded(one) && operators.some(({ metadata }) => one.metadata.name.startsWith(`${metadata.name}-`)),
    );
    return pod ? `the operator's pod ${pod.metadata.name} is still running` : true;
  });
}

async function disown({ client, dogu }: TaskContext, kind: Kind, uid: string): Promise<void> {
  const isOwned = ({ metadata }: KubeObject): boolean => !!metadata.ownerReferences?.some((it) => it.uid === uid);
  const listed = await client.list(kinds[kind], { namespace: dogu.namespace, metadataOnly: true });
  for (const { metadata } of listed.filter(isOwned)) {
    await editShared(client, refOf({ ...kinds[kind], metadata }), (object, exists) => {
      const { ownerReferences = [], labels, managedFields = [] } = object.metadata;
      object.metadata.ownerReferences = ownerReferences.filter((owner) => owner.uid !== uid);
      if (kind === 'exposition' || kind === 'menuEntry')
        object.metadata.labels = { ...labels, [routesLabel]: dogu.name };
      if (kind === 'deployment') object.metadata.managedFields = asLeftovers(managedFields);
      return exists ? object : undefined;
    });
  }
}

/** The operator's init containers have the names of ours. Left its fields, an apply would give a blend of the two. */
function asLeftovers(entries: ManagedFieldsEntry[]): ManagedFieldsEntry[] {
  const taken = entries.filter(({ subresource, manager }) => !subresource && manager !== 'kube-controller-manager');
  const [first] = taken;
  if (!first) return entries;
  const fieldsV1 = union(taken.map((entry) => entry.fieldsV1));
  return [
    ...entries.filter((it) => !taken.includes(it)),
    { ...first, manager: fieldManager, operation: 'Update', fieldsV1 },
  ];
}
