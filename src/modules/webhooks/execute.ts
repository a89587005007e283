import { setTimeout as sleep } from 'node:timers/promises';
import type { Outputs } from '../../model/output.ts';
import type { ExecuteContext, PlannedTask } from '../../planner/module-task.ts';
import { awaitBackend } from './await-backend.ts';
import { issue, readCa } from './certificates/obtain.ts';
import { crdKind, injectionAnnotation } from './names.ts';
import type { InputOf, WebhookTask } from './task-input.ts';

/** Each API server follows configurations through a watch, and none tells how far it has come. */
const settleMilliseconds = 2000;

export async function execute(task: PlannedTask<WebhookTask>, context: ExecuteContext): Promise<Outputs | undefined> {
  const { input, observed: { consumers = [] } = {} } = task;
  switch (input.type) {
    case 'issue':
      return issue(input, consumers, context);
    case 'read-ca':
      return readCa(input, consumers, context);
    case 'settle':
      return context.idle(() => sleep(settleMilliseconds, undefined, { signal: context.signal }));
    case 'restart':
      return void (await restart(input, context));
    case 'end-conversion':
      return void (await endConversion(input, context));
    case 'await':
      return void (await context.idle(() => awaitBackend(input, context)));
  }
}

async function restart({ id, since, workloads }: InputOf<'restart'>, context: ExecuteContext): Promise<void> {
  const patch = { spec: { template: { metadata: { annotations: { 'trimtab.dev/certificate-renewed-at': since } } } } };
  await Promise.all(workloads.map((workload) => context.client.patch(workload, patch, { manager: 'trimtab-restart' })));
  await context.record(id, { formatVersion: 1, restartedFor: since });
}

/** Giving up our fields would leave cert-manager's CA in a conversion that is off, which the API server refuses. */
async function endConversion({ crd }: InputOf<'end-conversion'>, { client }: ExecuteContext): Promise<void> {
  const patch = {
    metadata: { annotations: { [injectionAnnotation]: null } },
    spec: { conversion: { strategy: 'None', webhook: null } },
  };
  await client.patch({ ...crdKind, name: crd }, patch, { manager: 'trimtab-conversion' });
}
