import pRetry from 'p-retry';
import { hasCode } from '../../kube/api-error.ts';
import { sameJson, valueAt } from '../../model/json.ts';
import type { ObjectRef } from '../../model/object.ts';
import type { ApplyOperation } from '../../model/operation.ts';
import type { Step } from '../../model/plan.ts';
import { PlanAgain } from '../../planner/module-task.ts';
import { keepIgnoredFields } from '../../ssa/ignored-fields.ts';
import type { Run } from '../run.ts';

/** Short, because the agent may need this batch's lock to register the rule. The next plan has the same step. */
const patience = 4000;

/** Waits until the API server calls the admission rule whose effect the step shows. Only a dry run can tell that. */
export async function awaitAdmission({ client, stop }: Run, step: Step, operation: ApplyOperation): Promise<void> {
  const { object, leave, admitted = [] } = operation;
  const attempt = async (): Promise<void> => {
    const live = leave && (await client.get(step.target as ObjectRef));
    const result = await client
      .dryRun('apply', keepIgnoredFields(object, live, leave), { retries: 1 })
      .catch((error) => {
        // The write itself deals with a refusal, by overwriting or replacing, or by reporting it.
        if (!hasCode(error, 400, 403, 422)) throw error;
      });
    if (result && admitted.some(({ path, value }) => !sameJson(valueAt(result, path), value))) {
      throw new PlanAgain('The agent does not serve the rule that fills it in yet.');
    }
  };
  await pRetry(attempt, {
    retries: Number.POSITIVE_INFINITY,
    minTimeout: 25,
    maxTimeout: 400,
    maxRetryTime: patience,
    signal: stop,
  });
}
