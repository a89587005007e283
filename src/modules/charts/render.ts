import type { DefinedKind } from '../../model/defined-kinds.ts';
import { canonicalJson, parseJson } from '../../model/json.ts';
import { isSecret, keyOf } from '../../model/object.ts';
import { TrimtabError } from '../../model/problem.ts';
import type { Manifest } from '../../model/repository.ts';
import { differingFields } from '../../model/secret-fields.ts';
import { readCache, writeCache } from '../../source/cache.ts';
import { readDocuments } from '../../source/documents.ts';
import { programIdentity } from '../../source/renderer.ts';
import type { Chart } from './chart/load.ts';
import { type Invocation, type Template, templateOf } from './chart/template.ts';
import type { Traits } from './chart/traits.ts';
import type { Ask } from './lookup/answers.ts';
import type { OutputRules } from './output/rules.ts';
import type { Release } from './release.ts';
import { type Lookup, runHelm, withheld } from './run-helm.ts';
import type { Values } from './values.ts';

/** A release with everything read that rendering it takes. */
export interface LoadedRelease extends Release {
  chart: Chart;
  traits: Traits;
  values: Values;
  output?: OutputRules;
  /** The version that `chart` has been given, to match the release that was taken over. */
  takenVersion?: string;
}

export interface RenderOptions {
  kubeVersion?: string;
  apiVersions: string[];
  asUpgrade?: boolean;
  /** Without it, `lookup` finds nothing and the revision is 1. */
  cluster?: { kinds: DefinedKind[]; revision: number; ask: Ask };
  wrap?(template: Template): Template;
  signal?: AbortSignal;
}

export interface Rendered {
  json: string;
  /** The same object from a second run, where that differs: the differences are what the chart generates. */
  again?: string;
  /** The chart's file that it comes from, such as `templates/web.yaml`. */
  template: string;
  /** The object depends on secret values: decrypted or looked up. */
  sensitive: boolean;
  /** The fields that depend on those, or are generated. Absent where that cannot be told. */
  secretFields?: string[];
}

export interface Rendering {
  objects: Rendered[];
  lookups: Lookup[];
}

type Document = Manifest & { template: string };

export async function render(release: LoadedRelease, options: RenderOptions): Promise<Rendering> {
  const { chart, values } = release;
  const invocation = invocationOf(release, options);
  const key =
    !values.redacted &&
    !options.cluster &&
    canonicalJson(['helm render', await programIdentity('helm'), chart.digest, invocation, values.given]);
  const cached = key && readCache<Rendered[]>(key);
  if (cached) return { objects: cached, lookups: [] };

  const plain = templateOf(chart, invocation, options.signal);
  const template = options.wrap?.(plain) ?? plain;
  const { first, second, hasSecrets, third } = await runHelm(release, template, options.cluster?.ask);
  const documentsIn = (output: string): Promise<Document[]> => read(output, release, hasSecrets);
  const documents = await documentsIn(first);
  const twins = first === second ? documents : await documentsIn(second);
  if (String(documents.map(({ kind }) => kind)) !== String(twins.map(({ kind }) => kind))) {
    throw new TrimtabError(
      'Two renders of the chart gave different sets of objects.',
      'Set the values that it chooses at random.',
    );
  }
  const { blind: blindOutput, lookups } = await third;
  const blind = blindOutput === first ? documents : await documentsIn(blindOutput).catch(() => []);
  refuseSecretNames(documents, twins, blind);
  const independent = new Set(blind.map(({ json }) => json));
  const objects = documents.map((document, index): Rendered => {
    const { json, template } = document;
    const again = twins === documents ? json : twinOf(document, twins, index);
    const sensitive = hasSecrets && !independent.has(json);
    const secretFields = secretFieldsOf(json, sensitive ? [again, namesakeOf(document, blind)] : [again]);
    return { json, template, again: again === json ? undefined : again, sensitive, secretFields };
  });
  // What a chart generates may be a credential wherever it lands.
  if (key && first === second && !documents.some(isSecret)) writeCache(key, objects);
  return { objects, lookups };
}

/** What differs in the other renders of an object. Undefined if one of them lacks it, or if nothing differs. */
function secretFieldsOf(json: string, others: (string | undefined)[]): string[] | undefined {
  const differing = others.filter((other) => other !== json);
  if (differing.length === 0 || differing.includes(undefined)) return undefined;
  return [...new Set(differing.flatMap((other) => differingFields(parseJson(json), parseJson(other as string))))];
}

/** Names are shown and stored in the clear. `blind` is the render with placeholders for the secret values. */
function refuseSecretNames(documents: Document[], twins: Document[], blind: Document[]): void {
  const isIn = (others: Document[], one: Document): boolean => others.some((other) => keyOf(other) === keyOf(one));
  const renamed = blind
    .filter((one) => !isIn(documents, one))
    .find(({ template, kind }) =>
      documents.some(
        (real) => real.template === template && real.kind === kind && isIn(twins, real) && !isIn(blind, real),
      ),
    );
  if (!renamed) return;
  const message = `The name of a ${renamed.kind} in ${renamed.template} is made from a secret value.`;
  throw new TrimtabError(message, 'Names are never secret: give that value in values that are not encrypted.');
}

/** By name, since a template may emit its objects in any order; by place where the name itself is generated. */
function twinOf(document: Document, twins: Document[], index: number): string | undefined {
  return namesakeOf(document, twins) ?? twins[index]?.json;
}

function namesakeOf({ kind, namespace, name }: Document, others: Document[]): string | undefined {
  const named = others.filter((other) => other.kind === kind && other.namespace === namespace && other.name === name);
  return named.length === 1 ? named[0]?.json : undefined;
}

function invocationOf({ name, namespace, spec, traits }: LoadedRelease, options: RenderOptions): Invocation {
  const { kubeVersion, cluster } = options;
  return {
    name,
    namespace,
    asUpgrade: !!options.asUpgrade && (traits.tellsUpgrades || !!cluster),
    includesCrds: spec.crds !== 'skip',
    skipsSchema: traits.schemaLeadsOutside || !!spec.skipSchemaValidation,
    kubeVersion,
    apiVersions: [...new Set([...options.apiVersions, ...(spec.apiVersions ?? [])])].sort(),
    cluster: cluster && { kinds: cluster.kinds, revision: traits.usesRevision ? cluster.revision : 1 },
  };
}

async function read(output: string, release: LoadedRelease, hasSecrets: boolean): Promise<Document[]> {
  const documents = await parse(output, hasSecrets);
  return release.output?.patch(documents) ?? documents;
}

async function parse(output: string, hasSecrets: boolean): Promise<Document[]> {
  const text = output.replace(/\r\n?/g, '\n');
  let source = '';
  const templates = text.split('\n').map((line) => {
    source = /^# Source: [^/]+\/(.+)/.exec(line)?.[1] ?? source;
    return source;
  });
  const templateAt = (line = 1): string => templates[line - 1] ?? '';
  const { manifests, problems } = await readDocuments(text, 'helm', hasSecrets);
  if (manifests.some(({ json }) => json.includes('{"$output":'))) {
    throw new TrimtabError('The chart renders the key "$output", which is reserved.', 'Rename it.');
  }
  const [problem] = problems;
  if (!problem) return manifests.map((manifest) => ({ ...manifest, template: templateAt(manifest.position.line) }));
  const what = `The output of ${templateAt(problem.position?.line)} is not a valid manifest`;
  throw hasSecrets ? new TrimtabError(withheld(what)) : new TrimtabError(`${what}: ${problem.message}`, problem.remedy);
}
