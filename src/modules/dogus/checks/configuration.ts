import { invalid, type Position, type Problem } from '../../../model/problem.ts';
import { didYouMean } from '../../../model/suggestion.ts';
import { isResourceKey, quantityOf } from '../builtin/resources.ts';
import { startupOf } from '../config/defaults.ts';
import type { Setting } from '../descriptor.ts';
import type { Dogu, DoguSet } from '../dogu-set.ts';

const maxDepth = 16;

/** Keys are paths in one YAML document, so none can be both a value and a folder. */
export function* checkKeys(keys: string[], locate: (key: string) => Position): Iterable<Problem> {
  for (const [index, key] of keys.entries()) {
    const parts = key.split('/');
    const child = keys.find((other) => other.startsWith(`${key}/`));
    if (parts.length > maxDepth || parts.some((part) => !/^\S+$/.test(part))) {
      const remedy = `Write at most ${maxDepth} names without spaces, with one slash between them, like logging/root.`;
      yield invalid(`"${key}" is not a configuration key.`, locate(key), remedy);
    } else if (/^sa-[^/]+\//.test(key)) {
      yield invalid(`${key} belongs to a service account.`, locate(key), 'Remove it; its producer fills it in.');
    } else if (child) {
      yield invalid(`${key} cannot have a value, because ${child} is below it.`, locate(key), 'Remove one of them.');
    } else if (keys.indexOf(key) < index) {
      yield invalid(`${key} is in both config and sensitiveConfig.`, locate(key), 'Remove one of them.');
    }
  }
}

/** What a value should have been, if it does not fit. */
export function expectationOf(key: string, value: string, validation: Setting['validation']): string | undefined {
  switch (validation?.type) {
    case 'ONE_OF':
      return validation.values.includes(value) ? undefined : `one of ${validation.values.join(', ')}`;
    case 'BINARY_MEASUREMENT':
      return /^\d+[bkmg]$/.test(value) ? undefined : 'a whole number with the unit b, k, m or g, like 512m';
    case 'FLOAT_PERCENTAGE_HUNDRED':
      return /^\d+(\.\d+)?$/.test(value) && Number(value) <= 100 ? undefined : 'a percentage from 0 to 100, like 25.0';
    default:
      if (!isResourceKey(key) || quantityOf(key, value)) return undefined;
      return key.includes('cpu') ? 'a number of cores, like 0.5' : 'a size, like 512m';
  }
}

export function* checkConfiguration(set: DoguSet, dogu: Dogu): Iterable<Problem> {
  const { name, spec, descriptor, locate } = dogu;
  const settings = new Map(descriptor.settings.map((setting) => [setting.key, setting]));
  const { defaults, passwords } = startupOf(name);
  // Older descriptors leave out some of what their scripts read.
  const seeded = [...Object.keys(defaults), ...passwords];

  function* checkKnown(section: string, key: string): Iterable<Problem> {
    const isKnown =
      isResourceKey(key) ||
      seeded.includes(key) ||
      descriptor.settings.some((setting) => `${key}/`.startsWith(`${setting.key}/`));
    if (settings.get(key)?.global) {
      yield invalid(
        `${name} reads ${key} from the global configuration.`,
        locate(section, key),
        'Move it to globalConfig.',
      );
    } else if (!isKnown && !spec.allowUnknownConfig) {
      const remedy = didYouMean(key, settings.keys()) ?? 'Remove it, or set allowUnknownConfig.';
      yield invalid(`${name} ${descriptor.version} has no setting "${key}".`, locate(section, key), remedy);
    }
  }
  function* checkValue(key: string, value: string, position: () => Position): Iterable<Problem> {
    const expected = expectationOf(key, value, settings.get(key)?.validation);
    if (expected)
      yield invalid(`${name} does not accept "${value}" for ${key}.`, position(), `It must be ${expected}.`);
  }

  for (const key of Object.keys(spec.sensitiveConfig ?? {})) yield* checkKnown('sensitiveConfig', key);
  for (const [key, value] of Object.entries(spec.config ?? {})) {
    yield* checkKnown('config', key);
    if (!settings.get(key)?.encrypted) yield* checkValue(key, value, () => locate('config', key));
    else
      yield invalid(
        `${key} of ${name} is sensitive.`,
        locate('config', key),
        'Put it in a Secret, and name that in sensitiveConfig.',
      );
  }
  for (const [key, value] of Object.entries(set.spec.globalConfig ?? {})) {
    if (settings.get(key)?.global) yield* checkValue(key, value, () => set.locate('globalConfig', key));
  }
}
