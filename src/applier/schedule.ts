import PQueue from 'p-queue';
import type { StepOutcome, StepResult } from '../model/event.ts';
import type { Gate } from '../model/health.ts';
import { describe } from '../model/object.ts';
import type { Step } from '../model/plan.ts';
import { PlanAgain } from '../planner/module-task.ts';
import { forgetStep } from '../planner/policy/step-records.ts';
import { explain } from '../ssa/refusal.ts';
import { isAcceptedAtOnce } from './acceptance.ts';
import { dataLossCheck, mayDestroy } from './data-loss-check.ts';
import { acceptDeclaration } from './effects/accept-declaration.ts';
import { awaitKind } from './effects/await-kind.ts';
import { removeObject } from './effects/remove-object.ts';
import { resizeClaim } from './effects/resize-claim.ts';
import { runTask } from './effects/run-task.ts';
import { writeObject } from './effects/write-object.ts';
import { PassedGates } from './passed-gates.ts';
import type { Idle, Run } from './run.ts';
import { Stuck } from './waiter.ts';

/** `all` waits for everything to be healthy; `needed` only where a step needs it; `none` only for CRDs and modules' own steps. */
export type WaitMode = 'all' | 'needed' | 'none';

export interface Schedule {
  /** In an order that respects their needs, all of which are among them. */
  steps: Step[];
  wait: WaitMode;
}

const concurrency = 32;

/** A step in progress. Its promises never reject: they give the reason for not getting there, if any. */
interface Progress {
  applied: Promise<Setback | undefined>;
  gates: Map<Gate, Promise<Setback | undefined>>;
}

interface Setback {
  outcome: StepOutcome;
  message: string;
  planAgain?: boolean;
}

/** For a step that was to run only after a failure. */
const unneeded: Setback = { outcome: 'done', message: 'nothing failed, so it did not run' };

/** Runs each step as soon as what it needs has passed its gate. A failure stops only the steps that need it. */
export async function runSteps(
  run: Run,
  { steps, wait }: Schedule,
): Promise<{ results: StepResult[]; planAgain: boolean }> {
  const { stop } = run;
  const queue = new PQueue({ concurrency });
  const byId = new Map(steps.map((step) => [step.id, step]));
  const progress = new Map<string, Progress>();
  const ended = new Map<string, Promise<StepResult>>();
  const awaited = new Set(steps.flatMap(({ needs, after = [] }) => [...needs.map((need) => need.step), ...after]));
  const passed = Promise.resolve(undefined);
  const refuseUnshownLoss = dataLossCheck(run, steps);
  const passedGates = new PassedGates(run);

  const idle: Idle = async (waiting) => {
    queue.concurrency++;
    return waiting().finally(() => queue.concurrency--);
  };

  const setbackFrom = (error: unknown, step: Step): Setback => {
    if (stop.aborted && [error, (error as Error).cause].includes(stop.reason))
      return { outcome: 'skipped', message: 'The apply was stopped.' };
    if (error instanceof PlanAgain) return { outcome: 'skipped', message: error.message, planAgain: true };
    return { outcome: 'failed', message: explain(error, step.sensitive) };
  };

  const gateOf = (step: Step, gate: Gate): Promise<Setback | undefined> => {
    const { applied, gates } = progress.get(step.id) as Progress;
    return applied.then((setback) => {
      if (setback || gate === 'applied') return setback;
      const passing =
        gates.get(gate) ??
        passedGates.pass(step, gate).catch((error) => ({
          ...setbackFrom(error, step),
          ...(error instanceof Stuck && { outcome: 'unhealthy' as const }),
        }));
      gates.set(gate, passing);
      return passing;
    });
  };

  const isSkipped = (step: Step, target: Step['target']): boolean =>
    wait === 'none' && !isModulesOwn(step) && target.kind !== 'CustomResourceDefinition';

  const hasFailed = async (id: string): Promise<boolean> => {
    const setbacks = await Promise.all([progress.get(id)?.applied, ...(progress.get(id)?.gates.values() ?? [])]);
    return setbacks.some((setback) => setback?.outcome === 'failed' || setback?.outcome === 'unhealthy');
  };

  const prerequisites = async (step: Step): Promise<Setback | undefined> => {
    const needs = step.needs.map(async ({ step: id, gate }) => {
      const needed = byId.get(id) as Step;
      const setback = await gateOf(needed, isSkipped(step, needed.target) ? 'applied' : gate);
      return setback && { outcome: 'skipped' as const, message: `It needs ${describe(needed.target)}.` };
    });
    const awaits = (step.awaits ?? [])
      .filter(({ target }) => !isSkipped(step, target))
      .map(({ target, gate }) => {
        const onReason = (reason: string): void =>
          run.emit({ type: 'waiting', step, gate, reason: `${describe(target)}: ${reason}` });
        return passedGates.await(step, target, gate, onReason).then(
          () => undefined,
          (error) => setbackFrom(error, step),
        );
      });
    await Promise.all((step.after ?? []).map((id) => progress.get(id)?.applied));
    if (step.operation?.type === 'task' && step.operation.onFailure) {
      const { after = [] } = step;
      await Promise.all(after.map((id) => ended.get(id)));
      if (!(await Promise.all(after.map(hasFailed))).includes(true)) return unneeded;
    }
    const setback = (await Promise.all([...needs, ...awaits])).find(Boolean);
    const message = setback ? undefined : passedGates.whyToKeep(step);
    if (message) return { outcome: 'held', message };
    const providers = step.operation?.type === 'apply' && step.operation.awaitKind;
    if (setback || !providers) return setback;
    return awaitKind(run, step, providers).then(
      () => undefined,
      (error) => setbackFrom(error, step),
    );
  };

  const execute = async (step: Step, gates: Progress['gates']): Promise<void> => {
    if (!isAcceptedAtOnce(step)) {
      if (mayDestroy(step)) await refuseUnshownLoss(step);
      await run.confirm(step);
    }
    run.emit({ type: 'started', step });
    const { operation, serviceAccount } = step;
    const confined = serviceAccount ? { ...run, client: run.client.as(serviceAccount) } : run;
    if (operation?.type === 'task') await runTask(run, step, operation, idle);
    else if (operation?.type === 'accept' && !isAcceptedAtOnce(step)) await acceptDeclaration(run, step);
    else if (operation?.type === 'record') run.state.setEntry(step.id, operation.entry);
    else if (operation?.type === 'resize') await resizeClaim(confined, step, operation);
    else if (operation?.type === 'remove')
      await removeObject(confined, step, operation, idle, wait === 'all' || awaited.has(step.id));
    else if (operation?.type === 'apply') {
      const answer = await writeObject(confined, step, operation, idle);
      if (await passedGates.isHealthyAtOnce(step, answer, wait === 'all' || awaited.has(step.id)))
        gates.set('running', passed).set('healthy', passed);
    }
    forgetStep(run.state, step.id);
    run.emit({ type: 'applied', step, isHealthy: gates.get('healthy') === passed });
  };

  let planAgain = false;
  const runStep = async (step: Step): Promise<StepResult> => {
    const gates: Progress['gates'] = new Map();
    const applied = prerequisites(step).then(
      (setback) =>
        setback ??
        queue
          .add(() => execute(step, gates))
          .then(
            () => undefined,
            (error) => setbackFrom(error, step),
          ),
    );
    progress.set(step.id, { applied, gates });

    const setback = await gateOf(step, wait === 'all' && step.operation?.type === 'apply' ? 'healthy' : 'applied');
    planAgain ||= setback ? setback.planAgain === true : emptiesItself(step);
    const result = { outcome: setback?.outcome ?? 'done', message: setback?.message };
    run.emit({ type: 'finished', step, ...result });
    return { step: step.id, ...result };
  };
  for (const step of steps) ended.set(step.id, runStep(step));

  // A step that was written may since have failed a gate that another step needed.
  const settled = await Promise.all(ended.values());
  for (const result of settled) {
    const setbacks = await Promise.all((progress.get(result.step) as Progress).gates.values());
    const missed = result.outcome === 'done' && setbacks.find((setback) => setback && setback.outcome !== 'skipped');
    if (result.outcome === 'done') result.message ??= passedGates.remarkOn(result.step);
    if (!missed) continue;
    Object.assign(result, missed);
    run.emit({ type: 'finished', step: byId.get(result.step) as Step, ...missed });
  }
  return { results: settled, planAgain };
}

/** A Namespace or a CRD that is made anew has lost its objects, and the next plan makes the declared ones again. */
function emptiesItself({ action, target, operation }: Step): boolean {
  const isAnew = action === 'replace' || (operation?.type === 'apply' && operation.awaitGone === true);
  return isAnew && (target.kind === 'Namespace' || target.kind === 'CustomResourceDefinition');
}

function isModulesOwn({ operation }: Step): boolean {
  return operation?.type === 'task' || (operation?.type === 'apply' && operation.entry.generated === true);
}
