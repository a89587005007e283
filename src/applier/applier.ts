import type { KubeClient } from '../kube/client.ts';
import type { StepResult } from '../model/event.ts';
import { TrimtabError } from '../model/problem.ts';
import type { ModuleEntry } from '../planner/module-entry.ts';
import { type Authorization, authorizePerson, type PersonControl } from './authorize.ts';
import type { Applied } from './batch.ts';
import { Executor, type Work } from './executor.ts';

export interface ApplyInput extends Omit<Work, 'authorization'>, Omit<PersonControl, 'actor'> {
  client: KubeClient;
  modules: ModuleEntry[];
}

/** Applies a plan for a person. It throws only when it has run no step, or cannot store the state. */
export async function apply(input: ApplyInput): Promise<Applied> {
  const authorization = authorizePerson(input);
  const { commitWait } = authorization;
  if (commitWait) throw new TrimtabError(commitWait.message, commitWait.remedy);
  const batch = await new Executor(input.client, input.modules).start({ ...input, authorization });
  const applied = (await batch?.ended) ?? { results: [], state: input.state, planAgain: false };
  return { ...applied, results: [...applied.results, ...heldResults(authorization)] };
}

/** A result for each step that a policy, or an App's fault, keeps back. */
export function heldResults({ waits, commitWait }: Authorization): StepResult[] {
  return [...waits].flatMap(([step, { reason, message }]): StepResult[] =>
    reason === 'held' || reason === 'denied' || (reason === 'invalid' && !commitWait)
      ? [{ step, outcome: 'held', message }]
      : [],
  );
}
