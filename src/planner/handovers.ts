import { groupBy } from '../model/group-by.ts';
import type { Gate } from '../model/health.ts';
import { canonicalJson, type Json, objectsAt, sameJson, valueAt } from '../model/json.ts';
import { groupOf, isBuiltIn, type KubeObject } from '../model/object.ts';
import type { Step } from '../model/plan.ts';
import { containersOf, podLabelsOf } from '../model/pod-spec.ts';
import { matchesSelector } from '../model/selector.ts';
import { type Desired, objectOf } from './desired.ts';
import { comparablePart } from './display.ts';
import type { Draft, Planning } from './draft.ts';
import { closure } from './graph.ts';
import { accountOf, accountsBoundBy, referencesOf } from './references.ts';

type AddNeed = (step: Step, id: string, gate: Gate) => void;

/** Up to this many new objects may be the new names of one that goes. */
const renameCandidates = 20;
const serving = ['Deployment', 'StatefulSet', 'DaemonSet'];

/** Keeps the old at work until the new can take over. These needs are inferred, so they give way to any other. */
export function addHandoverNeeds(planning: Planning, drafts: Draft[], desired: Desired[]): void {
  const steps = new Map(drafts.map(({ step }) => [step.id, step]));
  const addNeed: AddNeed = (step, id, gate) => {
    const behind = closure([id], (other) => steps.get(other)?.needs.map((need) => need.step) ?? []);
    if (!behind.has(step.id)) step.needs.push({ step: id, gate });
  };
  const deletions = drafts.filter(({ step, before }) => step.action === 'delete' && before);
  awaitRenamed(deletions, drafts, addNeed);
  awaitRenamedWorkloads(planning, deletions, drafts, desired, addNeed);
  awaitFinalizers(deletions, addNeed);
  awaitSelectedPods(drafts, addNeed);
}

/** What is new of a kind goes first. If it says the same as what goes, such as a NetworkPolicy, it has to succeed. */
function awaitRenamed(deletions: Draft[], drafts: Draft[], addNeed: AddNeed): void {
  const placeOf = ({ step }: Draft): string => `${step.target.kind}/${step.target.namespace}`;
  const creations = groupBy(
    drafts.filter(({ step, after }) => step.action === 'create' && after),
    placeOf,
  );
  for (const draft of deletions) {
    const candidates = creations.get(placeOf(draft)) ?? [];
    if (candidates.length > renameCandidates) continue;
    draft.step.after = candidates.map(({ step }) => step.id);
    for (const { step, after } of candidates) {
      const { metadata: _, ...body } = after as KubeObject;
      const isSame = sameJson(comparablePart(draft.before as Json, body as Json, undefined), body);
      if (isSame && Object.keys(body).length > 2) addNeed(draft.step, step.id, 'applied');
    }
  }
}

/** The same images under another name or kind. The successor may be left from an earlier apply that did not see it healthy. */
function awaitRenamedWorkloads(
  { state }: Planning,
  deletions: Draft[],
  drafts: Draft[],
  desired: Desired[],
  addNeed: AddNeed,
): void {
  const leaving = deletions.filter(({ step, before }) => serving.includes(step.target.kind) && canRunTwice(before));
  if (leaving.length === 0) return;
  const created = new Set(drafts.filter(({ step }) => step.action === 'create').map(({ step }) => step.id));
  const isUnproven = ({ id, entryKey }: Desired): boolean => {
    const entry = state.inventory.get(entryKey);
    return created.has(id) || (entry !== undefined && (entry.unsettled === true || !entry.uid));
  };
  const successors = groupBy(
    desired.filter((one) => serving.includes(one.ref.kind) && isUnproven(one)),
    (one) => softwareOf(objectOf(one)),
  );
  for (const { step, before } of leaving) {
    const candidates = successors.get(softwareOf(before as KubeObject)) ?? [];
    if (candidates.length <= renameCandidates) for (const { id } of candidates) addNeed(step, id, 'healthy');
  }
}

function softwareOf(workload: KubeObject): string {
  const images = containersOf(workload).map(({ image }) => String(image).replace(/[:@][^/]*$/, ''));
  return `${workload.metadata.namespace} ${images}`;
}

function canRunTwice(workload: KubeObject | undefined): boolean {
  return !/"(claimName|hostPort|hostNetwork|podAntiAffinity)":/.test(canonicalJson(workload?.spec));
}

/** Only its operator removes a custom resource's finalizer. The operator is known by its rights on the resource's group. */
function awaitFinalizers(deletions: Draft[], addNeed: AddNeed): void {
  const objects = deletions.map(({ step, before }) => ({ step, object: before as KubeObject }));
  const finalized = objects.filter(({ object }) => !isBuiltIn(object) && object.metadata.finalizers?.length);
  for (const [group, resources] of groupBy(finalized, ({ object }) => groupOf(object.apiVersion))) {
    const coversGroup = (role: KubeObject): boolean =>
      objectsAt(role, 'rules').some(({ apiGroups }) => [apiGroups].flat().some((one) => one === group || one === '*'));
    const roles = new Set(objects.filter(({ object }) => coversGroup(object)).map(({ step }) => step.id));
    const bindings = objects.filter(({ object }) =>
      referencesOf(object).some((key) => roles.has(key) || key.endsWith('/cluster-admin')),
    );
    const accounts = new Set(bindings.flatMap(({ object }) => accountsBoundBy(object)));
    const operators = objects.filter(({ object }) => accounts.has(accountOf(object) ?? ''));
    for (const { step } of [...bindings, ...operators]) {
      for (const resource of resources) addNeed(step, resource.step.id, 'applied');
    }
  }
}

/** A Service that switched its selector while the workload's step is held would be left without endpoints. */
function awaitSelectedPods(drafts: Draft[], addNeed: AddNeed): void {
  const selectorOf = (service: KubeObject | undefined): Record<string, string> | undefined =>
    valueAt(service, ['spec', 'selector']) as Record<string, string> | undefined;
  const switching = drafts.filter(
    ({ step, before, after }) =>
      step.target.kind === 'Service' && before && selectorOf(after) && !sameJson(selectorOf(before), selectorOf(after)),
  );
  if (switching.length === 0) return;
  const workloads = groupBy(
    drafts.filter(({ step, after }) => serving.includes(step.target.kind) && after),
    ({ step }) => step.target.namespace ?? '',
  );
  for (const { step, after } of switching) {
    const isSelected = (workload: KubeObject | undefined): boolean =>
      workload !== undefined && matchesSelector({ matchLabels: selectorOf(after) }, podLabelsOf(workload));
    for (const workload of workloads.get(step.target.namespace ?? '') ?? []) {
      if (isSelected(workload.after) && !isSelected(workload.before)) addNeed(step, workload.step.id, 'applied');
    }
  }
}
