import { sameJson } from '../../../model/json.ts';
import type { KubeObject } from '../../../model/object.ts';
import type { Need, Risk } from '../../../model/plan.ts';
import { componentsNeededBy } from '../components/plan.ts';
import { isOptionalAndAbsent, relayFor } from '../components/providers.ts';
import type { Account } from '../descriptor.ts';
import { type Dogu, isRegistration } from '../dogu-set.ts';
import { contentsOf } from '../ecosystem.ts';
import { accountsOf, isPurged } from '../leaving.ts';
import { configName, type DoguRef, keyTo, kinds, marks, metadataFor, registrationName, taskId } from '../names.ts';
import { type DeclaredNamespace, isAccepted } from '../namespace.ts';
import { accountTask, recall } from '../records.ts';
import { applied, at, type Steps } from '../steps.ts';
import { resolvedSecretOf } from '../tasks/accounts.ts';

export interface Accounts {
  /** For each account that the dogu will have, how often it has been issued: a new one means a restart. */
  serials: Record<string, number>;
  needs: Need[];
}

export interface Producers {
  /** The dogus planned so far that will be in service, as they will be then. */
  serving: ReadonlyMap<string, Dogu>;
  /** Those that are planned later, and are up already. */
  later: Dogu[];
}

/** `needs` make the consumer's Secret. */
export function planAccounts(
  ns: DeclaredNamespace,
  steps: Steps,
  dogu: Dogu,
  { serving, later }: Producers,
  needs: Need[],
): Accounts {
  const held = accountsOf(ns, dogu.name);
  const recorded = (producer: string): { serial: number; issued?: boolean } =>
    recall(ns.context.records, dogu, 'account', producer) ?? { serial: 0 };
  const result: Accounts = { serials: {}, needs: [] };
  for (const producer of held.keys()) {
    if (isPurged(ns, producer)) result.needs.push(...purgeOf({ ...dogu, name: producer }));
    else result.serials[producer] = recorded(producer).serial;
  }

  const discarded = planDiscard(ns, steps, dogu, needs);
  result.needs.push(...discarded);
  for (const account of new Map(dogu.descriptor.accounts.map((it) => [it.producer, it])).values()) {
    const { producer, kind, params } = account;
    const { serial: last, issued } = recorded(producer);
    const serial = last + 1;
    const issuer = serving.get(producer) ?? later.find(({ name }) => name === producer);
    const script = kind === 'dogu' ? issuer?.descriptor.commands.get('service-account-create') : undefined;
    const isWanted =
      kind === 'component'
        ? (!held.has(producer) || discarded.length > 0) && !isOptionalAndAbsent(ns, dogu.descriptor, producer)
        : script && !held.has(producer);
    let step: Need | undefined;
    if (isRegistration(ns.set, account)) {
      step = planRegistration(ns, steps, dogu, account, { serial, needs, held: held.get(producer) });
    } else if (isWanted && !dogu.spec.stopped) {
      const healthy = serving.has(producer)
        ? [at('healthy', applied(keyTo('deployment', dogu.namespace, producer)))]
        : [];
      const ready = script ? healthy : [...discarded, ...componentsNeededBy(ns, dogu.descriptor)];
      step = steps.task(
        accountTask('create', producer, serial),
        { do: 'createAccount', producer, serial, params, script, relay: script ? undefined : relayFor(ns, producer) },
        {
          summary: `create its account in ${producer}`,
          once: true,
          risks: script && issued ? [lostCredentials(dogu.name, producer)] : [],
          needs: [...needs, ...ready],
        },
      );
    }
    if (!step) continue;
    result.serials[producer] = serial;
    result.needs.push(step);
  }
  return result;
}

/** Naming the Deployment too keeps the planner from putting its deletion after its users' updates. */
function purgeOf(producer: DoguRef): Need[] {
  return [keyTo('deployment', producer.namespace, producer.name), taskId(producer, 'purge')].map(applied);
}

function lostCredentials(consumer: string, producer: string): Risk {
  const detail = `Secret ${configName(consumer)} has lost the account that ${producer} issued. A new one starts with no data: restore the Secret if you can.`;
  return { type: 'data-loss', detail };
}

function planDiscard({ live }: DeclaredNamespace, steps: Steps, { name, descriptor }: Dogu, needs: Need[]): Need[] {
  if (live.secret.get(configName(name))?.metadata.annotations?.[marks.wasRestored] === undefined) return [];
  const producers = descriptor.accounts.filter(({ kind }) => kind === 'component').map(({ producer }) => producer);
  const summary = 'discard the component accounts of the restored backup';
  return [steps.task('discard-accounts', { do: 'discardAccounts', producers }, { summary, needs })];
}

function registrationOf(dogu: Dogu, { params: [protocol = 'cas', logoutURL] }: Account): KubeObject {
  const spec = {
    protocol: protocol.trim().toUpperCase(),
    consumer: dogu.name,
    logoutURL: logoutURL?.trim() || undefined,
  };
  return { ...kinds.registration, metadata: metadataFor(dogu, registrationName(dogu.name)), spec };
}

/** Gives a step only when the dogu's credentials are not those of the registration. */
function planRegistration(
  ns: DeclaredNamespace,
  steps: Steps,
  dogu: Dogu,
  account: Account,
  { serial, needs, held }: { serial: number; needs: Need[]; held?: Record<string, string> },
): Need | undefined {
  const registered = steps.object(registrationOf(dogu, account));
  const live = ns.live.registration.get(registrationName(dogu.name));
  const published = Object.fromEntries(contentsOf(ns.live.secret.get(resolvedSecretOf(live) ?? '')));
  const isRenewal = held !== undefined && live !== undefined;
  // A provider that is having trouble is no reason to touch credentials that work.
  if (isRenewal && (!Object.values(published).some(Boolean) || sameJson(held, published))) return undefined;
  return steps.task(
    'credentials',
    { do: 'copyCredentials', serial },
    {
      summary: 'copy the credentials of its AuthRegistration',
      cause: isRenewal && isAccepted(ns) ? 'upkeep' : 'repository',
      needs: [...needs, registered],
    },
  );
}
