import { setTimeout as sleep } from 'node:timers/promises';
import type { Outputs } from '../../model/output.ts';
import { type ExecuteContext, type PlannedTask, TaskFailed } from '../../planner/module.ts';
import { awaitBackend } from './await-backend.ts';
import type { Trusted } from './certificates/observe.ts';
import { bundleOf, type Secret, secretText } from './certificates/secret.ts';
import { coreRef, crdKind, injectionAnnotation } from './names.ts';
import type { TaskInput } from './task-input.ts';

type Input<Type> = Extract<TaskInput, { type: Type }>;
type Replaced = { replaced: string; replacedUntil?: string };

/** Each API server follows configurations through a watch, and none tells how far it has come. */
const settleMilliseconds = 2000;
/** How long a CA is still trusted after it has left somebody else's Secret. */
const foreignOverlap = 24 * 60 * 60 * 1000;

export async function execute(task: PlannedTask, context: ExecuteContext): Promise<Outputs | undefined> {
  const input = task.input as unknown as TaskInput;
  switch (input.type) {
    case 'issue':
      return issue(input, task.observed as Replaced, context);
    case 'read-ca':
      return readCa(input, task.observed as Replaced, context);
    case 'settle':
      return context.idle(() => sleep(settleMilliseconds, undefined, { signal: context.signal }));
    case 'restart':
      return void (await restart(input, context));
    case 'end-conversion':
      return void (await endConversion(input, context));
    case 'await':
      return void (await context.idle(() => awaitBackend(input, context)));
    // The replicas serve what the cluster has accepted. This step is how a plan shows that and policies judge it.
    case 'change-rules':
      return undefined;
  }
}

function overlapping(ca: string, { replaced, replacedUntil }: Replaced, overlap: number): Trusted {
  const until = Math.min(Date.now() + overlap, replacedUntil ? Date.parse(replacedUntil) : Number.POSITIVE_INFINITY);
  const since = new Date().toISOString();
  return { ca, bundle: bundleOf(ca, replaced), replaced, since, overlapUntil: new Date(until).toISOString() };
}

async function issue(input: Input<'issue'>, before: Replaced, context: ExecuteContext): Promise<Outputs> {
  const { id, hosts, validity, overlap } = input;
  const { issueCertificate } = await import('./certificates/issue.ts');
  // X.509 counts whole seconds.
  const notAfter = new Date(Math.ceil((Date.now() + validity) / 1000) * 1000);
  const { ca, certificate, key } = await issueCertificate(hosts, notAfter);
  await context.record(id, { formatVersion: 1 });
  const terms = { hosts: hosts.join(), validity: String(validity), notAfter: notAfter.toISOString() };
  return { ...overlapping(ca, before, overlap), ...terms, certificate, key };
}

async function readCa(input: Input<'read-ca'>, before: Replaced, context: ExecuteContext): Promise<Outputs> {
  const ca = bundleOf(secretText(await context.client.get<Secret>(coreRef('Secret', input)), input.caKey));
  if (!ca) throw new TaskFailed(`Secret ${input.namespace}/${input.name} has no certificate under ${input.caKey}.`);
  await context.record(input.id, { formatVersion: 1 });
  return overlapping(ca, before, foreignOverlap) as Outputs;
}

async function restart({ id, since, workloads }: Input<'restart'>, context: ExecuteContext): Promise<void> {
  const patch = { spec: { template: { metadata: { annotations: { 'trimtab.dev/certificate-renewed-at': since } } } } };
  await Promise.all(workloads.map((workload) => context.client.patch(workload, patch, { manager: 'trimtab-restart' })));
  await context.record(id, { formatVersion: 1, restartedFor: since });
}

/** Giving up our fields would leave cert-manager's CA in a conversion that is off, which the API server refuses. */
async function endConversion({ crd }: Input<'end-conversion'>, { client }: ExecuteContext): Promise<void> {
  const patch = {
    metadata: { annotations: { [injectionAnnotation]: null } },
    spec: { conversion: { strategy: 'None', webhook: null } },
  };
  await client.patch({ ...crdKind, name: crd }, patch, { manager: 'trimtab-conversion' });
}
