import { type Applied, type ApplyInput, apply } from '../../applier/applier.ts';
import { StalePlan } from '../../applier/run.ts';
import type { ApplyEvent } from '../../model/event.ts';
import { TrimtabError } from '../../model/problem.ts';
import type { Context } from './context.ts';

export interface Interruptions {
  /** Other work is waiting. It takes over once this apply does nothing but wait. */
  hasOtherWork(): boolean;
  /** No further step may start. */
  mustStop(): boolean;
  /** The last thing that each waiting step has said, by its id. */
  onWaiting(reasons: ReadonlyMap<string, string>): void;
}

const lookEvery = 25;
/** Most gates are passed sooner, and stopping for them would only cut one sync into many. */
const waitWorthEnding = 1000;

/** Applies a plan, and gives way where it is stuck. The next plan shows what is left, so nothing is lost. */
export async function execute(
  { client, modules, log, signal }: Context,
  input: Pick<ApplyInput, 'plan' | 'housekeeping' | 'state' | 'consent' | 'only'>,
  interruptions: Interruptions,
): Promise<Applied> {
  const stop = new AbortController();
  const working = new Set<string>();
  const waiting = new Map<string, string>();
  /** Tasks that only wait, and that the next plan takes up where they are. */
  const resumable = new Set<string>();
  let lastWork = Date.now();
  /** Whether `onWaiting` has heard of any wait, and of the latest. */
  const told = { any: false, latest: true };

  const onEvent = (event: ApplyEvent): void => {
    const { id, action, cause, operation } = event.step;
    // A once-only task that is cut short has an unknown outcome, so its waits count as work.
    const isOnce = operation?.type === 'task' && operation.once === true;
    if (event.type === 'started') working.add(id);
    else if (event.type !== 'progress' && !(event.type === 'waiting' && isOnce)) working.delete(id);
    told.latest = false;
    if (event.type === 'waiting') waiting.set(id, event.reason);
    else if (event.type !== 'progress') {
      waiting.delete(id);
      lastWork = Date.now();
    }
    if (event.type === 'resumable') resumable.add(id);
    if (event.type !== 'finished') return;
    resumable.delete(id);
    const level =
      event.outcome === 'failed' ? 'warn' : cause === 'upkeep' && event.outcome === 'done' ? 'info' : 'debug';
    log[level]({ step: id, action, cause, outcome: event.outcome, reason: event.message }, 'A step has ended');
  };

  const end = (): void => stop.abort(new TrimtabError('The apply was stopped.'));
  const looking = setInterval(() => {
    const isStuck = working.size === 0 && waiting.size > 0 && Date.now() - lastWork > waitWorthEnding;
    if (isStuck && !told.latest) {
      interruptions.onWaiting(waiting);
      told.any = told.latest = true;
    }
    const canGiveWay = isStuck || (working.size === 0 && resumable.size > 0);
    if (interruptions.mustStop() || (canGiveWay && interruptions.hasOtherWork())) end();
  }, lookEvery);
  signal.addEventListener('abort', end);
  try {
    signal.throwIfAborted();
    if (interruptions.mustStop()) throw new StalePlan('the agent was suspended');
    return await apply({
      ...input,
      client,
      modules,
      // The watches follow the health of whatever no step waits for.
      wait: 'needed',
      isNew: true,
      stop: stop.signal,
      onEvent,
      onLockWait: (holder) => log.info({ holder }, 'Waiting for another apply'),
    });
  } finally {
    clearInterval(looking);
    signal.removeEventListener('abort', end);
    if (told.any) interruptions.onWaiting(new Map());
  }
}
