import type { LiveReader } from '../../kube/client.ts';
import { groupBy } from '../../model/group-by.ts';
import { canonicalJson, type FieldPath, isJsonObject, type Json, parseJson, valueAt } from '../../model/json.ts';
import { labels } from '../../model/names.ts';
import { describe, type KubeObject, type ObjectRef } from '../../model/object.ts';
import { invalid, type Problem } from '../../model/problem.ts';
import type { Manifest } from '../../model/repository.ts';
import { isState, scopeFilter, scopeProblem } from '../../planner/desired/scope.ts';
import type { Declared, Input } from '../../planner/module.ts';
import { SourceError } from '../../source/source-error.ts';
import { normalizeLines } from '../../source/text.ts';
import { onlyDocument } from '../../source/yaml/parse.ts';
import { ChartUnavailable } from './chart/origin.ts';
import type { Release } from './release.ts';
import { pathOfName, valueOfText, withValueAt } from './set-values.ts';

/** An entry of `valuesFrom`. */
export interface ValuesSource {
  index: number;
  ref: ObjectRef;
  key: string;
  targetPath?: string;
  as?: 'set' | 'text';
  optional?: boolean;
  /** The object as the commit declares it, if it does. The cluster's may be older, or not there yet. */
  manifest?: Manifest;
}

export interface Layer {
  value: Json;
  /** Where the value is set. Without it, it is a map that is merged. */
  at?: FieldPath;
  /** A sensitive value with placeholders for its secret parts, where not all of it is secret. */
  blind?: Json;
  sensitive?: boolean;
}

export function sourcesOf(spec: Release['spec'], own: string, { manifests, settings }: Declared): ValuesSource[] {
  const fallback = settings.defaultNamespace ?? 'default';
  return (spec.valuesFrom ?? []).map(({ secretRef, configMapRef, namespace = own, ...rest }, index) => {
    const { name = '', key = 'values.yaml' } = secretRef ?? configMapRef ?? {};
    const ref = { apiVersion: 'v1', kind: secretRef ? 'Secret' : 'ConfigMap', namespace, name };
    const manifest = manifests.find(
      (one) =>
        one.name === name &&
        one.kind === ref.kind &&
        one.apiVersion === 'v1' &&
        (one.namespace || fallback) === namespace,
    );
    return { index, ref, key, ...rest, manifest };
  });
}

export function checkSources({ spec, declaration, sources }: Release, { settings }: Declared): Problem[] {
  return sources.flatMap(({ index, ref, targetPath, as }) => {
    const at = () => declaration.locate(['spec', 'valuesFrom', index]);
    const { secretRef, configMapRef } = spec.valuesFrom?.[index] ?? {};
    if (!secretRef === !configMapRef)
      return invalid(`valuesFrom[${index}] needs either secretRef or configMapRef.`, at());
    const path = pathOfName(targetPath ?? '');
    if (targetPath && (!path || (!as && path.some((part) => typeof part === 'number')))) {
      return invalid(
        `"${targetPath}" is not a path of keys.`,
        at(),
        'Write it like auth.password, with "\\." for a dot in a key. It cannot lead into a list without "as".',
      );
    }
    if (isState(ref)) return invalid(`${describe(ref)} is trimtab's own state.`, at(), 'Name another.');
    return !ref.namespace || scopeFilter(settings)(ref) ? [] : scopeProblem(ref, settings, at());
  });
}

/** Says which content an entry gives, and where it goes. Undefined if anybody who reads the commit has that content. */
export function hiddenInput({ ref, key, targetPath, manifest }: ValuesSource): string | undefined {
  if (manifest && !manifest.sensitive) return undefined;
  return canonicalJson([manifest ? 'decrypted' : 'live', ref, key, targetPath ?? null]);
}

export function withoutLiveSources(release: Release): Release {
  const withheld = release.sources.flatMap((source) => (source.manifest ? [] : (hiddenInput(source) ?? [])));
  return { ...release, declaration: { ...release.declaration, withheld } };
}

export function watchedSources(releases: Release[], { settings }: Declared): Input[] {
  const refs = releases.flatMap(({ sources }) => sources.map(({ ref }) => ref));
  const inScope = refs.filter((ref) => ref.namespace && scopeFilter(settings)(ref));
  return [...groupBy(inScope, ({ kind, namespace }) => `${kind} ${namespace}`).values()].map((alike) => {
    const { apiVersion, kind, namespace = '' } = alike[0] as ObjectRef;
    const select: Input['select'] = ({ metadata, data, binaryData }) =>
      alike.some(({ name }) => name === metadata.name) ? { data, binaryData } : undefined;
    return { apiVersion, kind, where: { namespace }, select };
  });
}

/** Undefined for an entry that gives nothing: one that is optional and missing, or withheld from a pull request. */
export async function readSource(
  source: ValuesSource,
  { declaration }: Release,
  live?: LiveReader,
): Promise<Layer | undefined> {
  const { index, ref, key, targetPath, optional, manifest } = source;
  const hidden = hiddenInput(source);
  if (hidden && declaration.withheld?.includes(hidden))
    return targetPath ? { ...single(source, 'withheld'), sensitive: true } : undefined;
  if (!manifest && !live && optional) return undefined;
  if (!manifest && !live) throw new ChartUnavailable(`Its values are in ${describe(ref)}, which only the cluster has.`);

  const object = manifest ? parseJson<KubeObject>(manifest.json) : await live?.get(ref);
  const refuse = (message: string, remedy: string): Error =>
    manifest
      ? new SourceError(message, declaration.locate(['spec', 'valuesFrom', index]), remedy)
      : new ChartUnavailable(message, remedy);
  const text = object && textIn(object, key);
  if (text === undefined) {
    if (optional) return undefined;
    throw refuse(
      object ? `${describe(ref)} has no key "${key}".` : `There is no ${describe(ref)} for valuesFrom.`,
      'Add it, or set "optional: true".',
    );
  }
  // A ConfigMap that trimtab has applied, and that is no plain manifest, may be made from secret values.
  const sensitive =
    ref.kind === 'Secret' || (manifest ? manifest.sensitive : !!object?.metadata.labels?.[labels.installation]);
  if (targetPath) return { ...single(source, text), sensitive };
  const value = parsed(text);
  if (isJsonObject(value)) return { value, sensitive };
  if (manifest?.sensitive && !live) throw new ChartUnavailable('Its values are encrypted.');
  throw refuse(
    `The key "${key}" of ${describe(ref)} holds no YAML map.`,
    'Correct it, or set targetPath to take it as one value.',
  );
}

function textIn(object: KubeObject, key: string): string | undefined {
  const fields = object.kind === 'Secret' ? ['stringData', 'data'] : ['data', 'binaryData'];
  const [plain, encoded] = fields.map((field) => valueAt(object, [field, key]));
  if (plain !== undefined) return String(plain ?? '');
  return encoded === undefined ? undefined : Buffer.from(String(encoded ?? ''), 'base64').toString();
}

/** The parser's message would quote the text. */
function parsed(text: string): Json | undefined {
  try {
    return onlyDocument(normalizeLines(text), 'values')?.value ?? {};
  } catch {
    return undefined;
  }
}

function single({ targetPath = '', as }: ValuesSource, text: string): Layer {
  const at = pathOfName(targetPath) ?? [];
  if (!as) return { value: withValueAt({}, at, text) };
  if (as === 'text') return { at, value: text };
  const isQuoted = /^(["']).*\1$/s.test(text);
  return { at, value: valueOfText(isQuoted ? text.replace(/^["']+|["']+$/g, '') : text, isQuoted) };
}
