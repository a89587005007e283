import { digestOf } from '../../model/digest.ts';
import { type Json, sameJson } from '../../model/json.ts';
import { keyOf } from '../../model/object.ts';
import { type Accepted, declarationId, type Step } from '../../model/plan.ts';
import type { PolicyRule } from '../../model/policy-rule.ts';
import { appOf, messageOf, type Problem, stopsCommit } from '../../model/problem.ts';
import type { Repository } from '../../model/repository.ts';
import { readMemos } from '../../state/memos.ts';
import { outputsReader } from '../../state/outputs.ts';
import type { Module, ModulePlan, ObserveContext } from '../module.ts';
import type { ModuleEntry } from '../module-entry.ts';
import type { Planning } from '../planning.ts';
import { stepRecord } from '../policy/step-records.ts';
import { acceptedForm, findAccepted, pinned, storedDeclaration } from '../units/declarations.ts';
import { declaredFor } from '../validate.ts';
import { desiredDigest, fromModule } from './desired.ts';

export interface ModuleRun {
  name: string;
  entry: ModuleEntry;
  module: Module;
  context: ObserveContext;
  rights: PolicyRule[];
  result: ModulePlan;
  /** It could not plan, so all that it manages stays as it is. */
  failed: boolean;
  /** The ids of the declarations that it was not given, and so takes for removed. */
  withheld?: string[];
}

/** What a long-lived caller keeps for a module between plans. */
export interface ModuleMemory {
  cache: Map<string, unknown>;
  /** Its last run on each repository, while that gave no step and no problem. */
  settled: WeakMap<Repository, { generation: number; run: ModuleRun }>;
}

export interface ModuleOptions {
  modules: ModuleEntry[];
  now: Date;
  memory: Map<string, ModuleMemory>;
  /** By module, the keys of the inputs that have changed. Absent on a full plan. */
  changed?: ReadonlyMap<string, ReadonlySet<string>>;
  requests?: Record<string, Json>;
  untrusted?: boolean;
  exhaustive?: boolean;
  signal?: AbortSignal;
}

/** Plans every module that the repository or the state mentions. */
export function runModules(planning: Planning, repository: Repository, options: ModuleOptions): Promise<ModuleRun[]> {
  const { state } = planning;
  const owners = new Set([...state.inventory.values()].map(({ module }) => module));
  const isMentioned = ({ name, kinds, isUsed }: ModuleEntry): boolean =>
    isUsed?.(planning.settings) ||
    [...repository.declarations, ...(state.accepted?.declarations ?? [])].some(({ kind }) => kinds.includes(kind)) ||
    owners.has(name) ||
    state.records(name).size + state.journal(name).size > 0 ||
    options.requests?.[name] !== undefined;

  return Promise.all(
    options.modules.filter(isMentioned).map((entry) => {
      const memory: ModuleMemory = options.memory.get(entry.name) ?? { cache: new Map(), settled: new WeakMap() };
      options.memory.set(entry.name, memory);
      const settled = memory.settled.get(repository);
      const isUntouched = options.changed && !options.changed.has(entry.name) && !options.requests?.[entry.name];
      if (isUntouched && settled?.generation === state.generation) return settled.run;
      return runModule(entry, contextFor(planning, entry, repository, { ...options, cache: memory.cache }));
    }),
  );
}

/** What a module plans from the accepted declarations and scope. Undefined if it fails, or if one of them is not at hand. */
export async function planAccepted(
  planning: Planning,
  repository: Repository,
  { entry, context, result }: ModuleRun,
  options: ModuleOptions,
): Promise<ModulePlan | undefined> {
  const { accepted, key } = planning.state;
  if (!accepted) return undefined;
  const units = accepted.declarations.filter(({ kind }) => entry.kinds.includes(kind));
  if (
    isScopeAccepted(planning) &&
    units.length === context.declarations.length &&
    context.declarations.every(context.isAccepted) &&
    units.every((one) => sameJson(one.resolved ?? {}, result.declarations?.[declarationId(one)]?.resolved ?? {}))
  ) {
    return result;
  }
  const declarations = units.flatMap((one) => {
    const found =
      findAccepted(one, context.declarations, key) ?? (one.value && storedDeclaration(one.kind, one.name, one.value));
    return found ? pinned(found, one) : [];
  });
  if (declarations.length < units.length) return undefined;
  const fresh = { ...options, changed: undefined, cache: new Map() };
  const under = { ...planning, settings: accepted.settings };
  const run = await runModule(entry, contextFor(under, entry, { ...repository, declarations }, fresh));
  return run.failed ? undefined : run.result;
}

/** Keeps the runs that gave no step and no problem, so that a partial plan can skip their modules. */
export function rememberSettled(
  memory: Map<string, ModuleMemory>,
  runs: ModuleRun[],
  steps: Step[],
  { repository, generation }: { repository: Repository; generation: number },
): void {
  for (const run of runs) {
    const isSettled = !run.result.problems?.length && !steps.some(({ module }) => module === run.name);
    const { settled } = memory.get(run.name) as ModuleMemory;
    if (isSettled) settled.set(repository, { generation, run });
    else settled.delete(repository);
  }
}

export function factsOf(runs: ModuleRun[]): Record<string, Json> {
  return Object.fromEntries(
    runs.flatMap(({ name, result }) => (result.facts === undefined ? [] : [[name, result.facts]])),
  );
}

function contextFor(
  planning: Planning,
  entry: ModuleEntry,
  repository: Repository,
  options: ModuleOptions & Pick<ModuleMemory, 'cache'>,
): ObserveContext {
  const { state, live, settings } = planning;
  const { name, kinds } = entry;
  const accepted = state.accepted?.declarations.filter(({ kind }) => kinds.includes(kind)) ?? [];
  const digests = new Set(isScopeAccepted(planning) ? accepted.map(({ digest }) => digest) : []);
  return {
    ...declaredFor(entry, repository, settings),
    now: options.now,
    isAccepted: (declaration) => digests.has(acceptedForm(declaration, state.key).digest),
    records: state.records(name),
    inventory: new Set([...state.inventory].filter(([, { module }]) => module === name).map(([key]) => key)),
    entryOf: (key) => state.inventory.get(key),
    isApplied: (object) => {
      const desired = fromModule(name, [], object);
      return state.inventory.get(keyOf(desired.ref))?.desired === desiredDigest(desired, state.key);
    },
    journal: (task) => state.journal(name).get(task)?.status,
    heldBy: (step) => stepRecord(state, step)?.policies ?? [],
    keyedDigest: (value) => digestOf(value, state.key),
    request: options.requests?.[name],
    live,
    outputs: outputsReader(live, state.installationRef, !options.changed && state.records(name).size > 3),
    memos: async () => (options.exhaustive ? undefined : readMemos(live, state.installationRef, name)),
    cache: options.cache,
    changed: options.changed && (options.changed.get(name) ?? new Set()),
    untrusted: options.untrusted ?? false,
    accepted: accepted.flatMap(({ value }) => value ?? []),
    acceptedUnits: accepted,
    signal: options.signal,
  };
}

function isScopeAccepted({ state, settings }: Planning): boolean {
  const scopeOf = ({ mode, targetNamespaces, excludeNamespaces }: Accepted['settings']): unknown => [
    mode,
    targetNamespaces,
    excludeNamespaces,
  ];
  return !!state.accepted && sameJson(scopeOf(settings), scopeOf(state.accepted.settings));
}

async function runModule(entry: ModuleEntry, context: ObserveContext): Promise<ModuleRun> {
  const { name } = entry;
  const module = await entry.load();
  const run = { name, entry, module, context, rights: [], failed: true };
  try {
    const problems = (await module.validate?.(context)) ?? [];
    if (problems.length > 0)
      return (await withoutFaultyApps(entry, context, problems)) ?? { ...run, result: { problems } };
    const result = module.plan(context, await module.observe?.(context));
    const failed =
      result.problems?.some((one) => (entry.namespaced ? stopsCommit(one) : one.type === 'invalid')) ?? false;
    return { ...run, result, failed, rights: module.rights?.(context) ?? [] };
  } catch (error) {
    context.signal?.throwIfAborted();
    const message = `The module ${name} could not be planned, so what it manages stays as it is: ${messageOf(error)}`;
    return {
      ...run,
      result: { problems: [{ type: 'unknown', message, position: context.declarations[0]?.position }] },
    };
  }
}

/** Where each declaration stands for itself, the faults of some Apps must not stop the others. Theirs become unplanned. */
async function withoutFaultyApps(
  entry: ModuleEntry,
  context: ObserveContext,
  problems: Problem[],
): Promise<ModuleRun | undefined> {
  const faulty = new Set(problems.map(appOf));
  const left = context.declarations.filter(({ app }) => faulty.has(app));
  if (!entry.namespaced || faulty.has(undefined) || left.length === 0) return undefined;
  const run = await runModule(entry, {
    ...context,
    declarations: context.declarations.filter((one) => !left.includes(one)),
  });
  const { result } = run;
  const ids = left.map(declarationId);
  return {
    ...run,
    context,
    withheld: [...(run.withheld ?? []), ...ids],
    result: {
      ...result,
      problems: [...problems, ...(result.problems ?? [])],
      unplanned: [...(result.unplanned ?? []), ...ids],
    },
  };
}
