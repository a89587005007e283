import type { Policy } from '../generated/policy.ts';
import type { Gate, HealthReport } from './health.ts';
import type { Json } from './json.ts';
import type { KubeObject, ObjectRef } from './object.ts';
import type { Operation, Precondition } from './operation.ts';
import type { Notice, Problem } from './problem.ts';
import type { Resolved } from './repository.ts';
import type { Settings } from './settings.ts';

export const actions = ['create', 'update', 'replace', 'delete', 'release', 'run'] as const;
export type Action = (typeof actions)[number];

/** `drift` and `upkeep` are what the accepted units call for too. Upkeep is what they imply over time. */
export type Cause = 'repository' | 'drift' | 'command' | 'upkeep';

export interface Target {
  /** Absent when the target is no Kubernetes object. */
  apiVersion?: string;
  kind: string;
  namespace?: string;
  name: string;
}

export interface Need {
  /** A step's id. The id of an object's step is its key. */
  step: string;
  gate: Gate;
}

export interface Risk {
  /** What policies match on. Modules may add their own. */
  type:
    | 'data-loss'
    | 'replacement'
    | 'mass-deletion'
    | 'irreversible'
    | 'loosened-safeguard'
    | 'unknown-outcome'
    | 'competing-reconciler'
    | 'substituted-value'
    | 'still-in-use'
    | 'restart'
    | (string & {});
  detail: string;
}

/** What Kubernetes deletes along with a step's target. */
export interface AlsoDeleted {
  /** Those that hold the step come first, marked `precious`: data, or objects that are still declared. */
  objects: (ObjectRef & { precious?: true })[];
  /** How many more there are than the list has room for. */
  more?: number;
  /** How many kinds could not be listed. None of them is known to hold data. */
  unlistedKinds?: number;
}

export interface Finding {
  id: string;
  severity: string;
  title: string;
  scanner: string;
  /** The image, package or object that it is about. */
  subject: string;
}

export interface Findings {
  added: Finding[];
  removed: Finding[];
}

export interface Step {
  id: string;
  action: Action;
  target: Target;
  cause: Cause;
  /** The declarations, as `Kind/name`, whose change calls for it. They and all their steps run or wait together. */
  causedBy?: string[];
  /** The App that it is part of. */
  app?: string;
  /** As `namespace/name`. The step is run with this account's rights. */
  serviceAccount?: string;
  /** For drift: the field managers that did it. */
  driftBy?: string[];
  /** `file:line`. */
  source?: string;
  /** The other files from which Kustomize builds it. `*` stands for any. */
  shapedBy?: string[];
  /** The module that planned it. */
  module?: string;
  /** A heading that related steps share, such as "upgrade postgresql 12.19-1 to 14.17-5". */
  group?: string;
  /** One line on what the step does, where action and target do not say it. */
  summary?: string;
  /** Of a declaration's step: what the declaration does, in a sentence. */
  purpose?: string;
  needs: Need[];
  /** Objects that have no step in this plan but must pass a gate first. */
  awaits?: { target: ObjectRef; gate: Gate }[];
  /** Steps that go first, whether or not they succeed. */
  after?: string[];
  /** Steps that it does not need, and with any of which it waits. */
  waitsWith?: string[];
  /** The keys of the managed workloads and custom resources that use it. Their health is part of the sync's. */
  usedBy?: string[];
  risks: Risk[];
  alsoDeletes?: AlsoDeleted;
  findings?: Findings;
  /** The policies that hold it. */
  heldBy: string[];
  digest: string;
  /** Lines that start with `+`, `-` or a space; `@@` marks lines left out. It holds no secret value. */
  diff: string;
  /** The server cannot judge this step until the steps that it needs have run. */
  unvalidated?: true;
  /** The credentials may not dry-run this step, so the diff is a local guess. */
  unverified?: true;
  /** The operation holds secret values, so it is left out wherever the plan is written. */
  sensitive?: true;
  precondition?: Precondition;
  /** What the applier does. */
  operation?: Operation;
}

export interface Verdict {
  policy: string;
  effect: Policy['spec']['effect'];
  step: string;
  source?: string;
  message: string;
  /** The condition failed to evaluate, which denies. */
  failed?: true;
}

export interface AcceptedDeclaration {
  kind: string;
  name: string;
  /** Keyed if the declaration was decrypted. */
  digest: string;
  /** Absent if it was decrypted. */
  value?: KubeObject;
  resolved?: Resolved;
  /** The commit that holds it and its files, where that is not the revision of the loose manifests. */
  revision?: string;
  /** The App that declares it. */
  app?: string;
  /** Of an App. */
  terms?: AppTerms;
}

/** How an App's objects are removed, which must be known when its declaration is gone or encrypted. */
export interface AppTerms {
  /** They are released. */
  keep?: true;
  /** They are released when the App itself goes. */
  keepOnRemoval?: true;
  /** The ids of the declarations whose objects go after them. */
  dependsOn?: string[];
  serviceAccount?: string;
}

export interface PlannedApp {
  name: string;
  /** The App that declares it. */
  parent?: string;
  /** Apps, among them those that declare the charts which it depends on. */
  dependsOn?: string[];
  /** `unseen`: its declaration may be in an App that is unreadable. `unresolved`: what it depends on may be. */
  state?: 'unreadable' | 'unseen' | 'unresolved' | 'suspended';
}

/** The id of a declaration's step. */
export function declarationId({ kind, name }: { kind: string; name: string }): string {
  return `${kind}/${name}`;
}

/** The units that are in force: the agent enforces them, and their settings and policies judge the next commit. */
export interface Accepted {
  /** Of the loose manifests, and of each declaration that names none. */
  revision?: string;
  dirty?: boolean;
  /** What the remote bases and charts of the loose manifests stand for, where they can move. */
  resolved?: Resolved;
  settings: Settings;
  /** The repository's own, by name. */
  policies: Record<string, Policy['spec']>;
  /** The modules' declarations. */
  declarations: AcceptedDeclaration[];
}

export interface Plan {
  apiVersion: 'trimtab.dev/v1';
  kind: 'Plan';
  formatVersion: 1;
  installation: string;
  revision?: string;
  dirty?: boolean;
  /** Covers the repository-caused and the held steps. */
  digest: string;
  /** The landmark is the state namespace or, before that exists, kube-system; credentials may not reach either. */
  cluster: { server: string; landmark?: { namespace: string; uid: string } };
  /** In an order that respects `needs`. */
  steps: Step[];
  /** The declared Apps, and those that leave. Absent if there is none. */
  apps?: PlannedApp[];
  unchanged: number;
  verdicts: Verdict[];
  /** In a plan that the agent shows: why each step waits, by its id. */
  waiting?: Record<string, string>;
  problems: Problem[];
  notices: Notice[];
  /** What the modules say of the things that they look after. */
  health: HealthReport[];
  /** By module name; policies see them. */
  facts: Record<string, Json>;
  /** The installations found in a cluster that lacks this one. Applying then needs `--new`. */
  otherInstallations?: string[];
  /** The cluster has traces of this installation, but not what it had accepted. `objects`: they are the only trace. */
  lostState?: 'records' | 'objects';
  /** Some step is unverified, so the plan cannot be applied or approved. */
  unverified?: true;
  /** What ties the secret values of a saved plan to those that get applied. Absent when it has none. */
  secretsBoundBy?: 'hmac' | 'commit' | 'nothing';
  /** How many times the installation had accepted a change; a plan made on another count is stale. */
  basis: number;
  /** What applying accepts. Absent when the repository failed to load. */
  candidate?: Accepted;
}

/** What a person or an approval lets through. */
export interface Consent {
  /** Policy names, step ids or step digests. */
  allow: string[];
  /** Needed to lift a denial. */
  reason?: string;
  by?: string;
}

/** The verdicts with this effect that `consent` does not lift. */
export function standingVerdicts(
  plan: { steps: Pick<Step, 'id' | 'digest'>[]; verdicts: Verdict[] },
  effect: 'hold' | 'deny',
  consent?: Consent,
): Verdict[] {
  const allowed = new Set(effect === 'deny' && !consent?.reason ? [] : consent?.allow);
  const approved = new Set(plan.steps.filter((step) => allowed.has(step.digest)).map((step) => step.id));
  return plan.verdicts.filter(
    ({ effect: its, policy, step }) =>
      its === effect && !allowed.has(policy) && !allowed.has(step) && !approved.has(step),
  );
}

/** The plan with only some of its steps, and their verdicts. Its digest stays the same. */
export function withSteps(plan: Plan, isKept: (step: Step) => boolean): Plan {
  const steps = plan.steps.filter(isKept);
  const kept = new Set(steps.map(({ id }) => id));
  return { ...plan, steps, verdicts: plan.verdicts.filter(({ step }) => kept.has(step)) };
}

export function totalsOf(steps: readonly Pick<Step, 'action'>[]): Record<Action, number> {
  const totals = { create: 0, update: 0, replace: 0, delete: 0, release: 0, run: 0 };
  for (const { action } of steps) totals[action]++;
  return totals;
}

/** The plan as it may leave the process. */
export function withoutSecrets(plan: Plan): Plan {
  const seal = ({ operation: _, precondition, ...step }: Step): Step => ({
    ...step,
    // Before the first apply the key is a throwaway, so no other process could check a fingerprint made with it.
    precondition:
      plan.secretsBoundBy === 'hmac' ? precondition : precondition && { ...precondition, fingerprint: undefined },
  });
  return { ...plan, steps: plan.steps.map((step) => (step.sensitive ? seal(step) : step)) };
}

/** The step that makes a change of the Installation or of a Policy count. */
export function acceptsSafeguard({ operation, target }: Pick<Step, 'operation' | 'target'>): boolean {
  return operation?.type === 'accept' && (target.kind === 'Installation' || target.kind === 'Policy');
}
