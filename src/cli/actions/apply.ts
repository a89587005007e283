import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { type ApplyInput, apply } from '../../applier/applier.ts';
import { authorizePerson } from '../../applier/authorize.ts';
import { StalePlan } from '../../applier/run.ts';
import { parseSavedPlan, refuseOtherCluster, withDeclarationSteps, withSecretsFrom } from '../../applier/saved-plan.ts';
import { parseSelector } from '../../applier/selector.ts';
import { WrittenHealth } from '../../applier/written-health.ts';
import { KubeClient } from '../../kube/client.ts';
import { milliseconds } from '../../model/duration.ts';
import type { StepResult } from '../../model/event.ts';
import { type HealthReport, worstOf } from '../../model/health.ts';
import { type Consent, type Plan, type Step, withSteps } from '../../model/plan.ts';
import { formatProblem, TrimtabError } from '../../model/problem.ts';
import { withoutPhase } from '../../model/step-id.ts';
import { didYouMean } from '../../model/suggestion.ts';
import { usingFile } from '../../model/system-error.ts';
import { modules } from '../../modules/index.ts';
import { refOfEntry } from '../../planner/live/changed-objects.ts';
import { renderPlanText } from '../../render/plan-text.ts';
import { Progress, renderResults } from '../../render/progress.ts';
import { count } from '../../render/words.ts';
import { commitsUpTo } from '../../source/commits.ts';
import { gitRootOf } from '../../source/tree/open.ts';
import { recordManualApply, refuseBesideAgent } from '../../state/manual-apply.ts';
import { State } from '../../state/state.ts';
import { exitStatus, exitStatusOf } from '../exit-status.ts';
import { type PlannedPath, type PlanOptions, planPath } from '../planning.ts';
import { colorsFor, confirm } from '../terminal.ts';

export interface ApplyOptions extends PlanOptions {
  plan?: string;
  yes?: boolean;
  new?: boolean;
  only?: string[];
  allow?: string[];
  reason?: string;
  wait?: boolean;
  timeout?: string;
  settle?: string;
  full?: boolean;
  /** For a command that asks a module for something: only the steps that it causes, which may run beside the agent. */
  commandOnly?: boolean;
}

/** Each further round follows a step that found more work, or another apply that got in between. */
const maxRounds = 5;

export async function applyAction(path: string, options: ApplyOptions): Promise<void> {
  const timeout = options.timeout === undefined ? undefined : milliseconds(options.timeout);
  const settleTime = options.settle === undefined ? undefined : milliseconds(options.settle);
  for (let round = 1; ; round++) {
    const mayRepeat = !options.plan && round < maxRounds;
    const planned = options.plan
      ? await openSavedPlan(options.plan, path, options)
      : await planPath(path, { ...options, sampleCreations: options.yes });
    const shown = options.commandOnly ? withSteps(planned.plan, ({ cause }) => cause === 'command') : planned.plan;
    process.stdout.write(
      renderPlanText(shown, {
        colors: colorsFor(process.stdout),
        full: options.full,
        given: { consent: consentOf(options), isNew: options.new },
      }),
    );
    try {
      const { status, planAgain } = await applyOnce(planned, path, { ...options, timeout, settleTime });
      process.exitCode = status;
      if (!planAgain || !mayRepeat) return;
    } catch (error) {
      if (!(error instanceof StalePlan) || !mayRepeat) throw error;
      console.error(`${error.message} Planning again.`);
    }
  }
}

async function applyOnce(
  planned: PlannedPath,
  path: string,
  options: Omit<ApplyOptions, 'timeout'> & { timeout?: number; settleTime?: number },
): Promise<{ status: number; planAgain?: boolean }> {
  const { plan } = planned;
  if (!planned.client) return { status: exitStatus.error };
  const { client, state, housekeeping } = planned;
  const consent = consentOf(options);
  const only = options.commandOnly ? ({ cause }: Step) => cause === 'command' : filterOf(options.only, plan);
  const input: ApplyInput = {
    plan,
    housekeeping,
    state,
    client,
    modules: options.modules ?? modules,
    consent,
    only,
    isNew: options.new,
  };

  const { commitWait: refusal, run: runnable } = authorizePerson(input);
  if (refusal && refusal.reason !== 'denied') throw new TrimtabError(refusal.message, refusal.remedy);
  warnOfIdleConsent(consent, plan);
  if (refusal) {
    console.error(refusal.message);
    return { status: exitStatusOf(plan, [], consent) };
  }
  if (!options.commandOnly) await refuseBesideAgent(client, state.installationRef);

  const asks = !options.yes && !options.plan && runnable.length > 0;
  if (
    asks &&
    !(await confirm(`Apply ${count(runnable.length, 'step')} to ${client.transport.contextName} (${client.server})?`))
  ) {
    throw new TrimtabError('Nothing was applied.');
  }

  const [startedAt, since] = [new Date(), performance.now()];
  const progress = new Progress(process.stderr, colorsFor(process.stderr), runnable.length);
  const interruption = stopOnSignal();
  const wait = options.wait === false ? 'none' : 'all';
  const written = new WrittenHealth(wait);
  const clone = runnable.length > 0 ? gitRootOf(resolve(path)) : undefined;
  const commits = clone ? commitsUpTo(clone, plan.revision, state.accepted?.revision) : undefined;
  const {
    results,
    planAgain,
    state: after,
  } = await apply({
    ...input,
    wait,
    timeout: options.timeout,
    settleTime: options.settleTime,
    checkFirst: asks || options.plan !== undefined,
    stop: interruption.signal,
    onEvent: (event) => {
      written.note(event);
      progress.show(event);
    },
    onLockWait: (holder) => console.error(`Waiting for the apply on ${holder}.`),
  }).finally(() => {
    progress.end();
    interruption.dispose();
  });
  if (results.length > 0) process.stdout.write(renderResults(results, colorsFor(process.stdout)));
  const sync = {
    startedAt,
    seconds: (performance.now() - since) / 1000,
    plan,
    results,
    consent,
    commits: await commits,
  };
  const failures = unhealthyIn(results, after);
  const unhealthy = [...failures, ...written.unhealthy.filter(({ state }) => state !== 'failed')];
  const health = written.isUnseen && unhealthy.length === 0 ? 'unknown' : worstOf(unhealthy);
  const recorded = await recordManualApply(client, state.installationRef, { ...sync, unhealthy, health });
  if (failures.length > 0) {
    const { explainFailures } = await import('../apply-report.ts');
    await explainFailures({ client, state: after, modules: input.modules }, failures, recorded?.number);
  }
  // Another round would run a failed step again, before anybody has read why it failed.
  const hasFailed = results.some(({ outcome }) => outcome === 'failed');
  return { status: exitStatusOf(plan, results, consent), planAgain: planAgain && !hasFailed };
}

/** The objects that were waited for in vain, be they this apply's or an earlier one's. */
function unhealthyIn(results: StepResult[], { inventory }: State): HealthReport[] {
  return results.flatMap(({ step, outcome, message }): HealthReport[] => {
    const entry = outcome === 'unhealthy' ? inventory.get(withoutPhase(step)) : undefined;
    return entry ? [{ ...refOfEntry(withoutPhase(step), entry), state: 'failed', reason: message }] : [];
  });
}

async function openSavedPlan(file: string, path: string, options: ApplyOptions): Promise<PlannedPath> {
  const bytes = usingFile(`The saved plan ${file}`, () => readFileSync(file));
  const saved = parseSavedPlan(legacyHookDecode(bytes, 'utf-8'), file);
  if (!saved.candidate) return { plan: saved };
  const client = KubeClient.connect(options);
  await refuseOtherCluster(saved, client);
  const nothingToTidy = {
    housekeeping: { entries: new Map(), tasks: [], records: [] },
    gauges: [],
    queries: new Map(),
    unchecked: new Set<string>(),
    isIncomplete: false,
  };
  const fresh = saved.secretsBoundBy && (await planPath(path, options));
  if (fresh && (!fresh.client || fresh.plan.installation !== saved.installation)) {
    const [problem] = fresh.plan.problems;
    const reason = problem ? formatProblem(problem) : `It holds the installation "${fresh.plan.installation}".`;
    throw new TrimtabError(
      `The plan's secret values cannot be read from ${path}: ${reason}`,
      'Pass the folder that was planned.',
    );
  }
  const state =
    fresh?.state ??
    (await State.read(client, { installation: saved.installation, namespace: saved.candidate.settings.namespace }));
  if (state.generation !== saved.basis) throw new StalePlan('another apply has run since it was made');
  const plan = withDeclarationSteps(
    fresh ? withSecretsFrom(saved, fresh.plan) : saved,
    state,
    options.modules ?? modules,
  );
  return { ...nothingToTidy, client, state, plan };
}

function consentOf({ allow = [], reason }: Pick<ApplyOptions, 'allow' | 'reason'>): Consent {
  return { allow: allow.flatMap((names) => names.split(',')), reason: reason?.trim() };
}

function filterOf(selectors: string[] | undefined, plan: Plan): ((step: Step) => boolean) | undefined {
  if (!selectors) return undefined;
  const filters = selectors.map(parseSelector);
  const filter = (step: Step): boolean => filters.some((fits) => fits(step));
  if (plan.steps.length === 0 || plan.steps.some(filter)) return filter;
  throw new TrimtabError(
    `No step matches --only ${selectors.join(' ')}.`,
    'Give a file, a folder, Kind/name, App/name, namespace=NAME or a label.',
  );
}

function warnOfIdleConsent({ allow }: Consent, { verdicts, steps }: Plan): void {
  const known = new Set([
    ...verdicts.flatMap(({ policy, step }) => [policy, step]),
    ...steps.map(({ digest }) => digest),
  ]);
  for (const name of allow.filter((one) => !known.has(one) && steps.length > 0)) {
    console.error(
      `--allow ${name} matches no policy or step that holds or denies in this plan. ${didYouMean(name, known) ?? ''}`.trim(),
    );
  }
}

/** The first signal lets the writes in flight finish; the second ends the process. */
function stopOnSignal(): { signal: AbortSignal; dispose(): void } {
  const controller = new AbortController();
  const dispose = (): void => void process.off('SIGINT', stop).off('SIGTERM', stop);
  const stop = (): void => {
    dispose();
    console.error('\nStopping once the writes in flight have finished.');
    controller.abort(new TrimtabError('The apply was stopped.'));
  };
  process.on('SIGINT', stop).on('SIGTERM', stop);
  return { signal: controller.signal, dispose };
}
