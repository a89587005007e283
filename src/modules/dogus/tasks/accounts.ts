import { conditionOf } from '../../../health/conditions.ts';
import { TrimtabError } from '../../../model/problem.ts';
import { PlanAgain } from '../../../planner/module-task.ts';
import { accountFolder } from '../config/document.ts';
import { editConfig } from '../config/store.ts';
import { contentsOf, type DataObject, type Registration } from '../ecosystem.ts';
import { type DoguRef, marks, refTo, registrationName } from '../names.ts';
import { recall, remember } from '../records.ts';
import { createComponentAccount, revokeComponentAccount } from './component-accounts.ts';
import { type ExecPod, runScript } from './pods.ts';
import { type TaskContext, waitUntil } from './run.ts';

/** `script` is the producer's; a component has none, and is asked through its API, from the pod `relay` if need be. */
type AccountWork = { producer: string; serial: number; params: string[]; script?: string; relay?: ExecPod };
export type CreateAccountWork = AccountWork & { do: 'createAccount' };
export type RevokeAccountWork = AccountWork & { do: 'revokeAccount' };
export type CopyCredentialsWork = { do: 'copyCredentials'; serial: number };
export type DiscardAccountsWork = { do: 'discardAccounts'; producers: string[] };

/** Lines of `key: value`. A value may hold colons, as an address does. */
export function parseCredentials(output: string): Map<string, string> | undefined {
  const lines = output.split('\n').filter((line) => line.trim());
  const pairs = lines.map((line) => line.trim().match(/^([^:]+):(.*)$/s));
  if (pairs.length === 0 || pairs.includes(null)) return undefined;
  return new Map(pairs.map((pair) => [pair?.[1]?.trim() ?? '', pair?.[2]?.trim() ?? '']));
}

function storeCredentials(
  run: TaskContext,
  consumer: DoguRef,
  producer: string,
  credentials: Iterable<[string, string]>,
): Promise<void> {
  return editConfig(run.client, consumer, 'sensitive', (document) => {
    document.delete(accountFolder(producer));
    for (const [key, value] of credentials) document.set(`${accountFolder(producer)}/${key}`, value);
  });
}

export async function createAccount(
  { producer, serial, params, script, relay }: CreateAccountWork,
  run: TaskContext,
): Promise<void> {
  const { dogu } = run;
  const command = script && [script, ...params, dogu.name];
  const credentials = command
    ? parseCredentials(
        await runScript(run, { dogu: producer, name: `service-account-create-${dogu.name}`, command, answers: true }),
      )
    : await createComponentAccount(run, producer, params, relay);
  // The account may well exist now, so this is not a failure that can simply be retried.
  if (!credentials) throw new TrimtabError(`${producer} answered the request for an account with no credentials.`);
  await storeCredentials(run, dogu, producer, credentials);
  await remember(run, dogu, ['account', producer], { serial, issued: true });
}

export async function announce(_: { do: 'announce' }, { dogu }: TaskContext): Promise<void> {
  throw new PlanAgain(`${dogu.name} can issue accounts now. The next plan has them.`);
}

export async function revokeAccount(
  { producer, serial, params, script, relay }: RevokeAccountWork,
  run: TaskContext,
): Promise<void> {
  const { dogu } = run;
  const command = script && [script, ...params, dogu.name];
  if (command) await runScript(run, { dogu: producer, name: `service-account-remove-${dogu.name}`, command });
  else await revokeComponentAccount(run, producer, relay);
  await storeCredentials(run, dogu, producer, []);
  await remember(run, dogu, ['account', producer], { serial, issued: false });
}

/** Notes that an account is gone for good. The higher serial also settles a script that was interrupted. */
export function writeOff(run: TaskContext, consumer: DoguRef, producer: string): Promise<void> {
  const serial = (recall(run.records, consumer, 'account', producer)?.serial ?? 0) + 1;
  return remember(run, consumer, ['account', producer], { serial, issued: false });
}

export async function dropAccount(run: TaskContext, consumer: DoguRef, producer: string): Promise<void> {
  await writeOff(run, consumer, producer);
  await storeCredentials(run, consumer, producer, []);
}

/** A restored backup holds credentials that the components no longer know. */
export function discardAccounts({ producers }: DiscardAccountsWork, { client, dogu }: TaskContext): Promise<void> {
  return editConfig(client, dogu, 'sensitive', (document, metadata) => {
    for (const producer of producers) document.delete(accountFolder(producer));
    delete metadata.annotations?.[marks.wasRestored];
  });
}

export async function copyCredentials({ serial }: CopyCredentialsWork, run: TaskContext): Promise<void> {
  const { client, dogu } = run;
  const name = registrationName(dogu.name);
  const credentials = await waitUntil(run, async () => {
    const registration = await client.get<Registration>(refTo('registration', dogu.namespace, name));
    const secret = resolvedSecretOf(registration);
    if (!secret) return conditionOf(registration, 'Completed')?.message || `AuthRegistration ${name} is not completed`;
    const contents = contentsOf(await client.get<DataObject>(refTo('secret', dogu.namespace, secret)));
    return [...contents.values()].some(Boolean) ? contents : `Secret ${secret} holds no credentials`;
  });
  // Recorded first: a crash in between then costs one restart too many, not one too few.
  await remember(run, dogu, ['account', 'cas'], { serial, issued: false });
  await storeCredentials(run, dogu, 'cas', credentials);
}

export function resolvedSecretOf(registration: Registration | undefined): string | undefined {
  return conditionOf(registration, 'Completed')?.status === 'True'
    ? registration?.status?.resolvedSecretRef
    : undefined;
}
