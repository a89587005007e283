import type { ObjectRef } from '../../../model/object.ts';
import type { Outputs } from '../../../model/output.ts';
import { type ExecuteContext, TaskFailed } from '../../../planner/module-task.ts';
import { coreRef } from '../names.ts';
import type { InputOf } from '../task-input.ts';
import { entriesIn } from '../webhook-entry.ts';
import { currentBundle, type TrustedCas, trustTaskId } from './observe.ts';
import { bundleOf, fromBase64, type Secret, secretText } from './secret.ts';

/** How long a CA is still trusted after it has left somebody else's Secret. */
const foreignOverlap = 24 * 60 * 60 * 1000;

export async function issue(
  input: InputOf<'issue'>,
  consumers: ObjectRef[],
  context: ExecuteContext,
): Promise<Outputs> {
  const { id, hosts, validity, overlap } = input;
  const { issueCertificate } = await import('../../../kube/self-signed.ts');
  // X.509 counts whole seconds.
  const notAfter = new Date(Math.ceil((Date.now() + validity) / 1000) * 1000);
  const { ca, certificate, key } = await issueCertificate(hosts, notAfter);
  const served = secretText(await context.client.get<Secret>(coreRef('Secret', input)), 'ca.crt');
  const trusted = await succeed(id, { ca, overlap, consumers, served }, context);
  return {
    ...trusted,
    hosts: hosts.join(),
    validity: String(validity),
    notAfter: notAfter.toISOString(),
    certificate,
    key,
  };
}

export async function readCa(
  input: InputOf<'read-ca'>,
  consumers: ObjectRef[],
  context: ExecuteContext,
): Promise<Outputs> {
  const ca = bundleOf(secretText(await context.client.get<Secret>(coreRef('Secret', input)), input.caKey));
  if (!ca) throw new TaskFailed(`Secret ${input.namespace}/${input.name} has no certificate under ${input.caKey}.`);
  return succeed(input.id, { ca, overlap: foreignOverlap, consumers, served: '' }, context);
}

/** Puts a new CA beside those that it replaces. */
async function succeed(
  id: string,
  { ca, overlap, consumers, served }: { ca: string; overlap: number; consumers: ObjectRef[]; served: string },
  context: ExecuteContext,
): Promise<TrustedCas> {
  const now = new Date();
  const former = (await context.outputs(trustTaskId(id))) as TrustedCas | undefined;
  // With no record of its own, trimtab takes over from whatever served before. Otherwise a live bundle is not
  // believed, or a CA that someone slipped into it would stay.
  const replaced = former
    ? former[currentBundle(former, now)]
    : bundleOf(served, ...(await liveBundles(consumers, context)));
  const until = Math.min(
    now.getTime() + overlap,
    former?.notAfter ? Date.parse(former.notAfter) : Number.POSITIVE_INFINITY,
  );
  await context.record(id, { formatVersion: 1 });
  return {
    ca,
    bundle: bundleOf(ca, replaced),
    replaced,
    since: now.toISOString(),
    overlapUntil: new Date(until).toISOString(),
  };
}

async function liveBundles(consumers: ObjectRef[], { client }: ExecuteContext): Promise<string[]> {
  const objects = await Promise.all(consumers.map((ref) => client.get(ref)));
  return objects.flatMap(entriesIn).map(({ clientConfig }) => fromBase64(clientConfig.caBundle as string));
}
