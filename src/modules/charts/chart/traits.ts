import { posix } from 'node:path';
import type { KindRef } from '../../../model/object.ts';
import { readCache, writeCache } from '../../../source/cache.ts';
import { everyFile } from '../../../source/remote/helm/archive.ts';
import type { Chart } from './load.ts';

/** What a chart's text says about how it must be rendered. */
export interface Traits {
  usesClock: boolean;
  /** It may render otherwise for an upgrade than for an install. */
  tellsUpgrades: boolean;
  /** Helm would read any file or URL that its values schema refers to. */
  schemaLeadsOutside: boolean;
  /** `helm template` alone may render it otherwise than Helm would in the cluster. */
  needsCluster: boolean;
  usesRevision: boolean;
  /** The kinds that it looks up, where it spells them out. */
  looksUp: KindRef[];
  /** The entries of `.Capabilities.APIVersions` that it asks for. `*` where it does not spell one out. */
  asksFor: string[];
}

const noTraits: Traits = {
  usesClock: false,
  tellsUpgrades: false,
  schemaLeadsOutside: false,
  needsCluster: false,
  usesRevision: false,
  looksUp: [],
  asksFor: [],
};

export async function traitsOf({ files, digest }: Chart): Promise<Traits> {
  const key = `helm traits 3 ${digest}`;
  const cached = readCache<Traits>(key);
  if (cached) return cached;
  let traits = noTraits;
  for await (const [path, bytes] of everyFile(files)) {
    if (/\.md$|NOTES\.txt$|(^|\/)crds\//.test(path)) continue;
    const text = new TextDecoder().decode(bytes);
    traits = withTraitsOf(text, traits);
    traits.schemaLeadsOutside ||= posix.basename(path) === 'values.schema.json' && leadsOutside(text);
  }
  writeCache(key, traits);
  return traits;
}

/** Adds what a text shows. That may be a file of the chart, or values, which many charts run through `tpl`. */
export function withTraitsOf(text: string, traits: Traits): Traits {
  if (!text.includes('{{')) return { ...traits };
  const asksFor = [...text.matchAll(/(?:has "([^"]+)" [$.\w]*)?\.APIVersions(?:\.Has "([^"]+)")?/g)].map(
    ([, before, after]) => before ?? after ?? '*',
  );
  const looksUp = [...text.matchAll(/\blookup\s+"([\w./-]+)"\s+"(\w+)"/g)].map(([, apiVersion = '', kind = '']) => ({
    apiVersion,
    kind,
  }));
  // `.Release` may be passed on under any name, or printed whole. To assume too much costs only time.
  const printsRelease = /\bto[A-Z]\w+ \(?\$?\.Release(?![.\w])|\.Release\)? *\| *to[A-Z]/.test(text);
  const usesRevision = printsRelease || /\.Revision\b|"Revision"/.test(text);
  // `helm template` reports every version that is built into helm, also those that Kubernetes has dropped.
  const asksForDropped = asksFor.some((entry) => /v\d(alpha|beta)\d*$/.test(entry));
  return {
    ...traits,
    usesClock: traits.usesClock || /\{\{(?!-? ?\/\*)[^{}]{0,500}\bnow\b/.test(text),
    tellsUpgrades: traits.tellsUpgrades || printsRelease || /[."]Is(Upgrade|Install)\b/.test(text),
    needsCluster: traits.needsCluster || usesRevision || asksForDropped || /\blookup\s+["`$.(]/.test(text),
    usesRevision: traits.usesRevision || usesRevision,
    looksUp: [...traits.looksUp, ...looksUp],
    asksFor: [...new Set([...traits.asksFor, ...asksFor])],
  };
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
