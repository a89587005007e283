import type { LiveReader } from '../kube/client.ts';
import type { HealthReport } from '../model/health.ts';
import type { FieldPath, Json, JsonObject } from '../model/json.ts';
import type { KindRef, KubeObject } from '../model/object.ts';
import type { Filled, InventoryEntry } from '../model/operation.ts';
import type { Outputs } from '../model/output.ts';
import type { AcceptedDeclaration, Cause, Findings, Need, Risk, Step } from '../model/plan.ts';
import type { PolicyRule } from '../model/policy-rule.ts';
import type { Notice, Position, Problem } from '../model/problem.ts';
import type { Declaration, Files, Manifest, Repository, Resolved } from '../model/repository.ts';
import type { Settings } from '../model/settings.ts';
import type { AnyTask, ExecuteContext, PlannedTask, Task } from './module-task.ts';

export interface ManifestOptions {
  download: boolean;
  /** For a declaration whose credentials or values are in the cluster. It throws where there is none. */
  connect?(): LiveReader;
}

export interface Refusal extends Problem {
  /** The built-in policy that denies it. */
  policy: string;
}

/**
 * Everything that trimtab knows about some kinds of declaration. It still runs, with no declarations, for as long
 * as the state holds objects or records of its own.
 */
export interface Module<Observed = unknown, OwnTask extends AnyTask = Task> {
  /** Checks what the schema cannot, without a cluster. A module with problems is not asked to plan. */
  validate?(declared: Declared): Problem[] | Promise<Problem[]>;
  /** The denials that are certain without a cluster, for `trimtab validate`. A plan leaves them to the policies. */
  refusals?(declared: Declared): Refusal[];
  /** The ordinary manifests that its declarations stand for, as far as that can be told without a cluster, and the kinds that it may read to make them. */
  manifests?(
    declared: Declared,
    options: ManifestOptions,
  ): Promise<{ manifests: Manifest[]; problems: Problem[]; notices: Notice[]; mayRead?: KindRef[] }>;
  /**
   * Makes a pull request's declarations safe to plan before anybody has approved them, and returns all of them.
   * `base` is the branch that it is to be merged into. With any problem, the pull request is not planned.
   */
  confine?(
    proposed: Declared,
    base: Declared,
  ): Promise<{ declarations: Declaration[]; problems: Problem[]; notices: Notice[] }>;
  /** The RBAC rules that the agent needs. They are also the only way past the scope: a `patch` right admits the module's objects. */
  rights?(declared: Declared): PolicyRule[];
  /** What it observes besides its own objects. The agent watches these, and plans the module again when one changes. */
  inputs?(declared: Declared): Input[];
  /** Reads, and never writes. Throwing makes the whole module unknown: nothing of it is changed or pruned. */
  observe?(context: ObserveContext): Promise<Observed>;
  /** Pure. It asks only for the work that is still to do, given what was observed. */
  plan(context: PlanContext, observed: Observed): ModulePlan<OwnTask>;
  /** Says why a task of a saved plan is stale, before anything is written. */
  check?(task: PlannedTask<OwnTask>, live: LiveReader): Promise<string | undefined>;
  /** Does a task. Once a `once` task has started, any error but `TaskFailed` leaves its outcome unknown. */
  execute?(task: PlannedTask<OwnTask>, context: ExecuteContext): Promise<Outputs | undefined>;
  /** Looks for findings in what a plan changes, when asked to with `--scan`. */
  inspect?(
    context: ObserveContext,
    changes: Change[],
  ): Promise<{ findings: Map<string, Findings>; problems: Problem[] }>;
}

/**
 * Checks a module against its own types, and hides them from the engine. To the engine a task's input is JSON that it
 * stores and hands back, unread, to the module that planned it.
 */
export function defineModule<Observed, OwnTask extends AnyTask = Task>(module: Module<Observed, OwnTask>): Module {
  return module as Module<unknown, AnyTask> as Module;
}

/** A step with its target before and after. These may hold secret values. */
export interface Change {
  step: Omit<Step, 'awaits' | 'after' | 'heldBy' | 'digest' | 'diff'>;
  before?: KubeObject;
  after?: KubeObject;
}

export interface Declared extends Pick<Repository, 'apps' | 'liveInputs'> {
  installation: string;
  settings: Settings;
  /** Of this module's kinds only. */
  declarations: Declaration[];
  manifests: readonly Manifest[];
  /**
   * The files that a declaration's paths refer to. Declarations may come from different revisions, so a cache must be
   * keyed by content and never by path. Without a declaration: the files of the revision that is being planned.
   */
  filesOf(declaration: Pick<Declaration, 'files'> | undefined): Files;
}

export interface Input extends KindRef {
  /** `cluster` is one watch across the cluster; `targets` is every namespace in scope. */
  where: PolicyRule['where'];
  labelSelector?: string;
  /** The part of an object that matters; a change elsewhere, such as a heartbeat, replans nothing. */
  select(object: KubeObject): unknown;
}

/** One object, or without a name all of its kind: in one namespace, or without one in the whole cluster. */
export interface Query extends KindRef {
  namespace?: string;
  name?: string;
}

export interface PlanContext extends Declared {
  now: Date;
  /** Whether the cluster has accepted exactly this declaration. */
  isAccepted(declaration: Declaration): boolean;
  /** The module's declarations as the cluster last accepted them, but for the encrypted ones. */
  accepted: KubeObject[];
  /** The same with their names and what they were resolved to, the encrypted ones included. */
  acceptedUnits: AcceptedDeclaration[];
  /** What the module's tasks have recorded. */
  records: ReadonlyMap<string, Json>;
  /** The inventory keys of the objects that the module manages. */
  inventory: ReadonlySet<string>;
  /** What the inventory has under a key, whoever manages the object. */
  entryOf(key: string): InventoryEntry | undefined;
  /** Whether this is what was last applied. The object must have its namespace. */
  isApplied(desired: DesiredObject): boolean;
  /** Whether a `once` task with this id has run. */
  journal(task: string): 'started' | 'finished' | undefined;
  /** The policies that held this step in the last apply. */
  heldBy(step: string): string[];
  /** A digest under the installation's key, safe for secret values. It is stable from the first apply on. */
  keyedDigest(value: unknown): string;
  /** What a person's command asks of this module, such as a restart. */
  request?: Json;
}

export interface ObserveContext extends PlanContext {
  live: LiveReader;
  /** What a task returned when it last ran. */
  outputs(task: string): Promise<Outputs | undefined>;
  /** What earlier plans gave as `memos`. Undefined where they cannot be read, and in an exhaustive plan. */
  memos(): Promise<ReadonlyMap<string, Buffer> | undefined>;
  /** Lives as long as the agent does. It may save reads, and must never change the plan. */
  cache: Map<string, unknown>;
  /** The keys of the inputs and of the module's objects that changed since the last pass. Absent on a full pass, which trusts no cache. */
  changed?: ReadonlySet<string>;
  /** The declarations come from a pull request: credentials go only where `accepted` sends them. */
  untrusted: boolean;
  signal?: AbortSignal;
}

export interface ModulePlan<OwnTask extends AnyTask = Task> {
  /** Diffed like manifests. One that the module managed and no longer lists is pruned. */
  objects?: DesiredObject[];
  tasks?: OwnTask[];
  /** Inventory keys to leave exactly as they are, still managed: the unknown, the paused and the retained. */
  retain?: string[];
  /** Declarations, as `Kind/name`, of which nothing could be planned. Their accepted versions stay in force. */
  unplanned?: string[];
  /** More for the steps that add, change or remove the module's declarations, by `Kind/name`. */
  declarations?: Record<string, DeclarationDetails>;
  admission?: AdmissionRule[];
  /** What the repository's own manifests wait for, by object key. A need that would close a cycle is left out. */
  order?: Record<string, Need[]>;
  /** How to prune objects that are no longer listed, by inventory key. */
  removals?: Record<string, StepDetails & { release?: boolean }>;
  /** Objects that another tool made for a declaration which has no use for them. They are pruned, as `removals` says. */
  inherited?: Record<string, Pick<InventoryEntry, 'apiVersion' | 'uid' | 'app' | 'declaredBy'>>;
  /** What it has read that `inputs` could not foresee. The agent watches these too. */
  queries?: Query[];
  /** For the next apply to store in the cluster, or to drop. They save later plans work, and must never change one. */
  memos?: { name: string; content?: () => Buffer }[];
  /** Tasks whose outputs and journal entries have served their purpose. The next apply drops them. */
  forget?: string[];
  /** Records that no longer say anything. The next apply drops them. */
  dropRecords?: string[];
  problems?: Problem[];
  notices?: Notice[];
  health?: HealthReport[];
  /** For policies, `status` and the UI. It holds no secret value. */
  facts?: Json;
  /** Prometheus gauges, which the agent publishes from its last plan. */
  gauges?: { name: string; help: string; labels?: Record<string, string>; value: number }[];
}

export interface DeclarationDetails extends Pick<StepDetails, 'summary' | 'risks'> {
  /** Steps that must run while the old declaration is still in force. By default the declaration's step goes first. */
  needs?: Need[];
  /** Shown in the diff, beside the declaration. */
  effects?: JsonObject;
  /** Fields of the old or the new declaration whose values no diff shows. */
  secretFields?: FieldPath[];
  /** Part of the unit: when it differs from the accepted one, the declaration has changed. Give it in every plan. */
  resolved?: Resolved;
}

/** A rule by which the module has the API server change other objects. The updates that it causes become steps. */
export interface AdmissionRule {
  /** As `Kind/name`. */
  declaration: string;
  digest: string;
  kinds: KindRef[];
  /** The API server does not call this version of it yet, so no dry run shows its effect. */
  isPending: boolean;
  /** The steps that bring it into force. */
  needs: Need[];
  /** Undefined if it fills nothing in. */
  admit(write: AdmissionWrite): Promise<{ object: KubeObject; filled: Filled[] } | undefined>;
}

export interface AdmissionWrite {
  sent: KubeObject;
  /** What the server makes of that now. */
  result: KubeObject;
  current: KubeObject | undefined;
  isSensitive: boolean;
}

export interface StepDetails {
  position?: Position;
  /** By default, the App of the first of `causedBy`, or else that of the position. */
  app?: string;
  /** For a manifest, as it has it. */
  shapedBy?(): string[];
  /**
   * A need may name a task, or the key of any object (`KEY#PHASE` for a phase). An object that has no step is
   * awaited; a task that is not in the plan counts as done.
   */
  needs?: Need[];
  risks?: Risk[];
  /**
   * `drift` and `upkeep` count only if the module also asks for this step with the accepted declarations, and `command`
   * only with a `request`. Left out, a task is caused by the repository, and an object by the repository or by drift.
   */
  cause?: Cause;
  /**
   * The declarations, as `Kind/name`, whose change runs or waits together with the step. Left out, those are all of the
   * module's changed ones.
   */
  causedBy?: string[];
  /** Its wave annotation counts, among the manifests of its App. */
  hasWaves?: boolean;
  group?: string;
  summary?: string;
}

export interface DesiredObject extends StepDetails {
  /** Any string in it may be `outputOf(task, name)`, which makes the step need that task. */
  object: KubeObject;
  /**
   * Only these fields are ours, under a field manager of their own: the object is never labelled, created or deleted,
   * and removal gives the fields up. The step's id is `inventoryKey(key, share)`.
   */
  share?: string;
  /** Names an earlier write of an object that is listed again later. The step's id is `KEY#PHASE`. */
  phase?: string;
  /** Secrets are sensitive anyway, and so is an object with outputs. `false` hides only the outputs, and only in diffs. */
  sensitive?: boolean;
  /** Of a sensitive object, a diff hides only these, which `differingFields` names. */
  secretFields?: string[];
  /** The whole object as canonical JSON, which saves parsing a large CRD. `object` may then lack the schemas. */
  json?: string;
  /** Treated as a manifest is: in scope only, with health waits that `--no-wait` skips. */
  asManifest?: boolean;
}
