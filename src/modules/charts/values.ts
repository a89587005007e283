import { posix } from 'node:path';
import type { LiveReader } from '../../kube/client.ts';
import { isJsonObject, type Json, type JsonObject, sameJson } from '../../model/json.ts';
import { mergedValues } from '../../model/merge-patch.ts';
import type { Files } from '../../model/repository.ts';
import { itemField } from '../../model/secret-fields.ts';
import { archiveName, unpack } from '../../source/remote/helm/archive.ts';
import { SourceError } from '../../source/source-error.ts';
import { normalizeLines } from '../../source/text.ts';
import { onlyDocument } from '../../source/yaml/parse.ts';
import type { Chart } from './chart/load.ts';
import type { Release } from './release.ts';
import { pathOfName, valueOfText, withValueAt } from './set-values.ts';
import { type Layer, readSource } from './values-from.ts';

export interface Values {
  given: JsonObject;
  /** The same with each secret value replaced by a placeholder. Absent when no input of the release is secret. */
  redacted?: JsonObject;
}

const inChart = 'chart://';

export function isChartFile(path: string): boolean {
  return path.startsWith(inChart);
}

/** Undefined when a file is encrypted and the command looks for no key. Without `chart`, its own files are left out. */
export async function readValues(release: Release, live?: LiveReader, chart?: Chart): Promise<Values | undefined> {
  const { spec, declaration, files, sources } = release;
  const layers: Layer[] = [];
  for (const [index, path] of (spec.valuesFiles ?? []).entries()) {
    if (isChartFile(path) && !chart) continue;
    const file = await (chart && isChartFile(path) ? readChartFile(chart, path) : files.readValues(path));
    if (!file && spec.ignoreMissingValuesFiles) continue;
    if (!file) {
      const position = declaration.locate(['spec', 'valuesFiles', index]);
      throw new SourceError(`There is no file "${path}".`, position, "Paths start at the repository's root.");
    }
    if (file.value === undefined) return undefined;
    const value = file.value ?? {};
    if (!isJsonObject(value)) throw new SourceError('A values file must hold a map.', { file: path });
    layers.push({ value, sensitive: file.sensitive });
  }
  const read = await Promise.all(sources.map((source) => readSource(source, release, live)));
  layers.push(...read.filter((layer) => layer !== undefined));
  const inline = (spec.values ?? {}) as JsonObject;
  const blind = declaration.secretFields && redactFields(inline, '/spec/values', declaration.secretFields);
  layers.push({ value: inline, sensitive: declaration.sensitive, blind });
  layers.push(...(await Promise.all((spec.set ?? []).map((entry, index) => setLayer(entry, index, release)))));
  const given = combine(layers);
  const redacted = combine(
    layers.map((layer) => (layer.sensitive ? { ...layer, value: layer.blind ?? redact(layer.value) } : layer)),
  );
  const hasSecretPatches =
    declaration.sensitive && (spec.patches?.length || spec.images?.length || spec.commonMetadata);
  return sameJson(given, redacted) && !hasSecretPatches ? { given } : { given, redacted };
}

async function readChartFile({ files }: Chart, path: string): ReturnType<Files['readValues']> {
  const archive = files.get(archiveName);
  const bytes = (archive ? await unpack(archive) : files).get(posix.normalize(path.slice(inChart.length)));
  return bytes && { value: onlyDocument(normalizeLines(String(bytes)), path)?.value ?? null, sensitive: false };
}

async function setLayer(
  { name, value = '', asString, file }: NonNullable<Release['spec']['set']>[number],
  index: number,
  { declaration, files }: Release,
): Promise<Layer> {
  const refuse = (message: string, remedy: string): never => {
    throw new SourceError(`set[${index}] ${message}.`, declaration.locate(['spec', 'set', index]), remedy);
  };
  const at = pathOfName(name) ?? refuse('has a name that is no path', 'Write it like ingress.hosts[0].name.');
  if (file === undefined) return { at, value: valueOfText(value, asString), sensitive: declaration.sensitive };
  return {
    at,
    value: (await files.readText(file)) ?? refuse('names no file', "Paths start at the repository's root."),
  };
}

/** Single values are set after all maps are merged, as helm sets them. */
function combine(layers: Layer[]): JsonObject {
  const merged = layers.flatMap(({ at, value }) => (at ? [] : [value as JsonObject])).reduce(mergedValues);
  return layers.reduce((all, { at, value }) => (at ? (withValueAt(all, at, value) as JsonObject) : all), merged);
}

/** Where only some of a declaration's fields are secret, as after a substitution, the others may shape names. */
function redactFields(value: Json | undefined, field: string, secret: string[]): Json {
  if (secret.some((one) => `${field}/`.startsWith(`${one}/`))) return redact(value);
  if (Array.isArray(value)) return value.map((item) => redactFields(item, itemField(field, item), secret));
  if (!isJsonObject(value)) return value ?? null;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, redactFields(item, `${field}/${key}`, secret)]),
  );
}

/** Another value of the same type, so that the chart still renders. */
export function redact(value: Json | undefined): Json {
  if (Array.isArray(value)) return value.map(redact);
  if (isJsonObject(value)) return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, redact(item)]));
  if (typeof value === 'boolean') return !value;
  if (typeof value === 'string') return value === 'redacted' ? 'hidden' : 'redacted';
  return value === null || value === undefined ? null : value === 1 ? 2 : 1;
}
