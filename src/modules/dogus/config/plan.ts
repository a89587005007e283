import { digestOf } from '../../../model/digest.ts';
import type { Need, Risk } from '../../../model/plan.ts';
import { TrimtabError } from '../../../model/problem.ts';
import { expectationOf } from '../checks/configuration.ts';
import { checkStartup } from '../checks/startup.ts';
import type { Dogu } from '../dogu-set.ts';
import { marks, sharedNames } from '../names.ts';
import { type DeclaredNamespace, sourceOf } from '../namespace.ts';
import type { Steps } from '../steps.ts';
import { planCertificate } from './certificate.ts';
import { certificateKey, globalDefaults, startupOf } from './defaults.ts';
import type { Entries } from './document.ts';
import { hasStarted, isNewEcosystem } from './first-start.ts';
import { type Configuration, type DesiredConfig, planLevel, readLevel, type Stored, withDeclared } from './level.ts';

/** The defaults to write: those that `isDue` picks, and those whose override has just left the declaration. */
function dueDefaults(
  defaults: Record<string, string>,
  { owned }: Stored,
  present: Entries,
  isDue: (key: string) => boolean,
): Record<string, string> | undefined {
  const due = Object.entries(defaults).filter(
    ([key]) => !present.has(key) && (isDue(key) || owned.keys?.includes(key)),
  );
  return due.length > 0 ? Object.fromEntries(due) : undefined;
}

export function planGlobalConfig(ns: DeclaredNamespace, steps: Steps): Configuration {
  const stored = readLevel(ns, steps, 'global');
  const declared = ns.set.spec.globalConfig ?? {};
  const values = new Map(Object.entries(declared));
  const present = withDeclared(stored, values);
  const isNew = isNewEcosystem(ns);
  const needed = new Set(ns.dogus.flatMap(({ name }) => startupOf(name).needsGlobal));
  const isDue = (key: string): boolean => isNew || needed.has(key);

  // Once trimtab has copied the certificate, it keeps the copy current. One that others have put there is theirs.
  const isIssued = ns.live.secret.get(sharedNames.certificate)?.metadata.annotations?.[marks.issued] !== undefined;
  const isCopied = stored.owned.keys?.includes(certificateKey);
  const follows = isIssued || isCopied || (!present.has(certificateKey) && isDue(certificateKey));
  const copy = stored.document.entries().get(certificateKey) ?? '';
  const certificate =
    follows && !stored.manifest && !values.has(certificateKey)
      ? planCertificate(ns, steps, new Map([...present, [certificateKey, copy]]))
      : undefined;
  const linked = { ...declared, [certificateKey]: { secretRef: { name: sharedNames.certificate, key: 'tls.crt' } } };
  // The copy outlasts a Secret that is gone for a while.
  const text = certificate?.text ?? (stored.owned.declared === digestOf(linked) ? copy : '');
  const type = certificate && { 'certificate/type': certificate.isSelfSigned ? 'selfsigned' : 'external' };
  return planLevel(ns, steps, stored, {
    declared: text ? linked : declared,
    values: text ? new Map([...values, [certificateKey, text]]) : values,
    defaults: dueDefaults({ ...globalDefaults, ...type }, stored, present, isDue),
    standIns: new Map(certificate?.id ? [[certificateKey, certificate.id]] : []),
    needs: certificate?.needs,
    byRepository: certificate?.byRepository,
  });
}

export function planDoguConfig(
  ns: DeclaredNamespace,
  steps: Steps,
  dogu: Dogu,
  global: Entries,
): Record<'normal' | 'sensitive', Configuration> {
  const startup = startupOf(dogu.name);
  const isFirstStart = !hasStarted(ns, dogu.name);
  const [plain, secret] = [readLevel(ns, steps, 'normal'), readLevel(ns, steps, 'sensitive')];
  const declared = dogu.spec.config ?? {};
  const values = new Map(Object.entries(declared));
  const resolved = resolveSecrets(ns, dogu);
  const secrets = isFirstStart ? resolved : sparingPasswords(steps, resolved, secret.document.entries());
  const present = new Map([...withDeclared(plain, values), ...withDeclared(secret, secrets.values)]);

  const needed = startup.needs(present);
  const defaults = dueDefaults(startup.defaults, plain, present, (key) => isFirstStart || needed.includes(key));
  // After the first start a new one would open nothing, so then only one that leaves the declaration is named, to stay.
  const passwords = startup.passwords.filter(
    (key) => !present.has(key) && (isFirstStart || secret.document.entries().has(key)),
  );
  const normal = planLevel(ns, steps, plain, { declared, values, defaults });
  const sensitive = planLevel(ns, steps, secret, {
    ...secrets,
    passwords: passwords.length > 0 ? passwords : undefined,
    risks: isFirstStart && passwords.length > 0 && !secret.exists ? restoredVolumeRisks(ns, dogu) : [],
  });
  checkStartup(ns, steps, dogu, { own: new Map([...normal.entries, ...sensitive.entries]), global, isFirstStart });
  return { normal, sensitive };
}

/** A plan cannot see into a volume. One that was restored without its Secret would ignore a new password. */
function restoredVolumeRisks({ live, owned }: DeclaredNamespace, { name }: Dogu): Risk[] {
  if (!live.claim.has(name) || owned.has(name)) return [];
  const detail = `the volume of ${name} exists already. If it holds data, the new password will open nothing, and the old one stays, even if it is "admin". Restore the Secret ${name}-config first, or allow this if the volume is empty`;
  return [{ type: 'dogu-default-password', detail }];
}

/** A dogu that has started ignores a new password, and the stored one may be the only record of the one that works. */
function sparingPasswords(steps: Steps, desired: DesiredConfig, stored: Entries): DesiredConfig {
  const { name } = steps.dogu;
  const ignored = startupOf(name).passwords.filter(
    (key) => stored.get(key) && desired.values.has(key) && desired.values.get(key) !== stored.get(key),
  );
  for (const key of ignored) {
    steps.notice(
      `${key} of ${name} keeps its value, since only its first start reads it. Change the password in the user management, and take the key out of sensitiveConfig.`,
    );
  }
  const isKept = ([key]: [string, unknown]): boolean => !ignored.includes(key);
  const declared = Object.fromEntries(Object.entries(desired.declared).filter(isKept));
  return { ...desired, declared, values: new Map([...desired.values].filter(isKept)) };
}

function resolveSecrets(ns: DeclaredNamespace, { name, spec, descriptor }: Dogu): DesiredConfig {
  const declared = spec.sensitiveConfig ?? {};
  const needs: Need[] = [];
  const values = Object.entries(declared).map(([key, { secretRef }]): [string, string] => {
    const source = sourceOf(ns, 'secret', secretRef.name);
    const value = source?.contents.get(secretRef.key);
    const subject = `${key} of ${name} comes from the key "${secretRef.key}" of Secret ${ns.namespace}/${secretRef.name}`;
    if (!source || value === undefined) throw new TrimtabError(`${subject}, which does not exist.`, 'Create it.');
    const expected = expectationOf(key, value, descriptor.settings.find((setting) => setting.key === key)?.validation);
    if (expected) throw new TrimtabError(`${subject}, which does not fit.`, `It must be ${expected}.`);
    needs.push(...source.needs);
    return [key, value];
  });
  return { declared, values: new Map(values), needs };
}
