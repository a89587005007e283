import { defineModule } from '../../planner/module.ts';
import type { PlannedTask } from '../../planner/module-task.ts';
import type { AttachmentTask } from './change.ts';
import { changeOf } from './change.ts';
import { ComputeApi } from './compute/api.ts';
import { whileApplying, whileChecking, whilePlanning } from './compute/retry.ts';
import { Sdk } from './compute/sdk.ts';
import { WriteQueue } from './compute/write-queue.ts';
import { Execution } from './execution.ts';
import { clusterNodeOf, nodeKind } from './nodes.ts';
import { type Observed, observe } from './observe.ts';
import { plan } from './plan.ts';
import { PolicyExecution } from './security-policies/execution.ts';
import { type PolicyTask, policyKind } from './security-policies/tasks.ts';
import { StalenessCheck } from './staleness.ts';
import { validate } from './validate.ts';

const sdk = new Sdk(process.env.TRIMTAB_COMPUTE_ENDPOINT);
const queue = new WriteQueue();
const staleness = new StalenessCheck(new ComputeApi(sdk, { patience: whileChecking }));

type OwnTask = AttachmentTask | PolicyTask;

const isPolicyTask = (task: PlannedTask<OwnTask>): task is PlannedTask<PolicyTask> => task.target.kind === policyKind;

export const nodePolicies = defineModule<Observed, OwnTask>({
  validate: ({ declarations }) => validate(declarations),
  rights: () => [{ apiGroups: [''], resources: ['nodes'], verbs: ['get', 'list', 'watch'], where: 'cluster' }],
  inputs: () => [{ ...nodeKind, where: 'cluster', select: clusterNodeOf }],
  observe: (context) => observe(context, new ComputeApi(sdk, { patience: whilePlanning, signal: context.signal })),
  plan,
  check: (task, live) =>
    isPolicyTask(task) ? staleness.whyPolicyIsStale(task) : staleness.whyStale(changeOf(task as AttachmentTask), live),
  async execute(task, context) {
    const signal = AbortSignal.any([context.signal, context.stop]);
    const onRetry = (): void => {
      context.resumable();
      queue.reportDelay();
    };
    const beforeAttempt = (): void => context.client.transport.checkWrite(context.signal);
    const api = new ComputeApi(sdk, { patience: whileApplying, signal, beforeAttempt, onRetry });
    // All of it is waiting for the cloud, which must never keep a Kubernetes step from its turn.
    await context.idle(() =>
      isPolicyTask(task)
        ? new PolicyExecution(task, context, api).run()
        : new Execution(changeOf(task as AttachmentTask), context, api).run(queue),
    );
  },
});
