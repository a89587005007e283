import { invalid, TrimtabError } from '../../../model/problem.ts';
import { certificateKey, startupOf } from '../config/defaults.ts';
import { accountsIn, type Entries } from '../config/document.ts';
import { type Dogu, isMember } from '../dogu-set.ts';
import { sharedNames } from '../names.ts';
import type { DeclaredNamespace } from '../namespace.ts';
import type { Steps } from '../steps.ts';

/** The configuration as it will be once the plan has run, whoever wrote it. */
interface Planned {
  own: Entries;
  global: Entries;
  isFirstStart: boolean;
}

/** Reports the keys that a dogu would look for in vain. */
export function checkStartup(ns: DeclaredNamespace, steps: Steps, dogu: Dogu, planned: Planned): void {
  const { name, spec, descriptor, locate } = dogu;
  const { own, global, isFirstStart } = planned;
  const { needs, needsGlobal, needsDogu, passwords } = startupOf(name);
  const refuse = (key: string, isGlobal: boolean, more = ''): void => {
    const isSensitive = passwords.includes(key) || descriptor.settings.some((it) => it.key === key && it.encrypted);
    const section = isGlobal ? 'globalConfig' : isSensitive ? 'sensitiveConfig' : 'config';
    const position = isGlobal ? ns.set.locate('globalConfig') : locate();
    steps.problem(invalid(`${name} cannot start without ${key}.`, position, `Set it in ${section}.${more}`));
  };

  const needed = [...needs(own), ...(isFirstStart ? passwords : [])];
  for (const key of needed) if (!own.get(key)) refuse(key, false);
  for (const key of needsGlobal) if (!global.get(key) && key !== certificateKey) refuse(key, true);
  const other = needsDogu?.(own);
  const wantsAccount = other && descriptor.accounts.some(({ producer }) => producer === other.name);
  if (wantsAccount && !isMember(ns.set, other.name) && !accountsIn(own).has(other.name)) {
    const remedy = `Add ${other.name} to the set, or ${other.otherwise}.`;
    steps.problem(invalid(`${name} cannot start without an account in ${other.name}.`, locate(), remedy));
  }
  // No error of the repository's, which would also stop whatever is about to make the Secret.
  if (needsGlobal.includes(certificateKey) && !global.get(certificateKey) && global.get('fqdn')) {
    throw new TrimtabError(
      `${name} cannot start without ${certificateKey}.`,
      `Create the TLS Secret ${ns.namespace}/${sharedNames.certificate}, or set the key in the global configuration.`,
    );
  }
  for (const key of isFirstStart ? [] : passwords.filter((one) => !own.has(one))) {
    steps.notice(
      `${name} has no ${key}. If it first started without one, its administrator's password is "admin": change that in the user management. Setting ${key} now does not change it.`,
    );
  }

  const known = [...needed, ...needsGlobal, ...passwords];
  const missing = descriptor.settings.filter(
    (it) => !it.optional && !it.default && !known.includes(it.key) && !(it.global ? global : own).has(it.key),
  );
  if (missing.length === 0 || spec.allowMissingConfig) return;
  // One that has started may have made the value up, and keep it on its volume.
  if (!isFirstStart)
    steps.notice(`${name} lists ${missing.map(({ key }) => key).join(', ')} as required, and has no value.`);
  else for (const it of missing) refuse(it.key, it.global, ' If the dogu makes one up itself, set allowMissingConfig.');
}
