import { posix } from 'node:path';
import { readCache, writeCache } from '../../../source/cache.ts';
import { everyFile } from './archive.ts';
import type { Chart } from './load.ts';

/** What a chart's text says about how it must be rendered. */
export interface Traits {
  usesClock: boolean;
  /** It may render otherwise for an upgrade than for an install. */
  tellsUpgrades: boolean;
  /** Helm would read any file or URL that its values schema refers to. */
  schemaLeadsOutside: boolean;
}

export async function traitsOf({ files, digest }: Chart): Promise<Traits> {
  const key = `helm traits ${digest}`;
  const cached = readCache<Traits>(key);
  if (cached) return cached;
  const traits = { usesClock: false, tellsUpgrades: false, schemaLeadsOutside: false };
  for await (const [path, bytes] of everyFile(files)) {
    if (/\.md$|NOTES\.txt$|(^|\/)crds\//.test(path)) continue;
    const text = new TextDecoder().decode(bytes);
    traits.usesClock ||= /\{\{(?!-? ?\/\*)[^{}]{0,500}\bnow\b/.test(text);
    traits.tellsUpgrades ||= /\.Is(Upgrade|Install)\b/.test(text);
    traits.schemaLeadsOutside ||= posix.basename(path) === 'values.schema.json' && leadsOutside(text);
  }
  writeCache(key, traits);
  return traits;
}

const knownDialect = /^https?:\/\/json-schema\.org\/(draft-0[467]\/|draft\/20(19-09|20-12)\/)?schema#?$/;

function leadsOutside(schema: string): boolean {
  let leads = false;
  try {
    JSON.parse(schema, (key, value) => {
      if (typeof value !== 'string') return value;
      if (/^\$(ref|dynamicRef|recursiveRef)$/.test(key)) leads ||= !value.startsWith('#');
      if (key === '$schema') leads ||= !knownDialect.test(value);
      return value;
    });
  } catch {
    return true;
  }
  return leads;
}
