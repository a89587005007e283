import { isLoopback } from '../../../kube/registry-http.ts';
import { invalid, type Problem } from '../../../model/problem.ts';
import { namespaceFilter, type Settings } from '../../../model/settings.ts';
import { didYouMean } from '../../../model/suggestion.ts';
import { isExactTimeZone } from '../../../model/time-zone.ts';
import { simpleName } from '../descriptor.ts';
import { type DoguSet, isMember, type Member } from '../dogu-set.ts';
import { isVersion } from '../version.ts';
import { checkKeys } from './configuration.ts';

/** What can be told from the declaration alone. */
export function* checkDeclaration(set: DoguSet, all: DoguSet[], settings: Settings): Iterable<Problem> {
  const { namespace, spec, declaration, locate } = set;
  if (declaration.sensitive) {
    yield invalid(
      'A DoguSet cannot be encrypted.',
      declaration.position,
      'Encrypt a Secret, and name it in sensitiveConfig.',
    );
    return;
  }
  if (!namespaceFilter(settings)(namespace)) {
    const remedy = "Add it to the Installation's namespaces.";
    yield invalid(`The namespace "${namespace}" is outside the scope.`, locate('namespace'), remedy);
  }
  const first = all.find((other) => other.namespace === namespace);
  if (first && first !== set) {
    const message = `The DoguSet "${first.declaration.name}" has the namespace "${namespace}" already.`;
    yield invalid(message, locate('namespace'), 'Merge the two sets.');
  }
  for (const [index, name] of (spec.purge ?? []).entries()) {
    if (isMember(set, name))
      yield invalid(`${name} is both in dogus and in purge.`, locate('purge', index), 'Choose one.');
  }
  yield* checkRegistry(set);
  yield* checkTimezone(set);
  yield* checkKeys(Object.keys(spec.globalConfig ?? {}), (key) => locate('globalConfig', key));
  for (const member of set.members) yield* checkMember(member);
}

function* checkRegistry({ spec: { registry }, locate }: DoguSet): Iterable<Problem> {
  const { path, url, secretRef, urlSchema } = registry;
  if (url === undefined ? path === undefined || secretRef || urlSchema : path !== undefined) {
    yield invalid(
      'The registry needs exactly one of path and url.',
      locate('registry'),
      'Give either path, or url with its options.',
    );
  }
  if (url === undefined) return;
  const address = URL.parse(url);
  if (!address || address.username || address.password || address.search || address.hash) {
    const remedy = 'Give only the host and the path; credentials go in the Secret that secretRef names.';
    yield invalid("The registry's url is not a plain address.", locate('registry', 'url'), remedy);
  } else if (secretRef && address.protocol === 'http:' && !isLoopback(address)) {
    yield invalid('The password would travel unencrypted.', locate('registry', 'url'), 'Use https.');
  }
}

/** A dogu silently uses UTC in place of a time zone that it does not know. */
function* checkTimezone({ spec: { timezone }, locate }: DoguSet): Iterable<Problem> {
  if (timezone === undefined || isExactTimeZone(timezone)) return;
  const remedy = didYouMean(timezone, ['UTC', ...Intl.supportedValuesOf('timeZone')]) ?? 'Write it like Europe/Berlin.';
  yield invalid(`"${timezone}" is not a time zone.`, locate('timezone'), remedy);
}

function* checkMember({ name, fullName, spec, locate }: Member): Iterable<Problem> {
  if (!isVersion(spec.version)) {
    yield invalid(
      `"${spec.version}" is not a dogu version.`,
      locate('version'),
      'Write one exact version, like 14.17-5.',
    );
  }
  if (simpleName(fullName) !== name) {
    const remedy = `A dogu cannot be renamed: use the key "${simpleName(fullName)}".`;
    yield invalid(`${fullName} is listed as "${name}".`, locate('name'), remedy);
  }
  if (name === 'global')
    yield invalid('A dogu named "global" would share global-config.', locate(), 'Rename the dogu.');
  const { config = {}, sensitiveConfig = {} } = spec;
  const keys = [...Object.keys(config), ...Object.keys(sensitiveConfig)];
  yield* checkKeys(keys, (key) => locate(Object.hasOwn(config, key) ? 'config' : 'sensitiveConfig', key));
}
