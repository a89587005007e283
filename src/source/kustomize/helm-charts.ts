import { posix } from 'node:path';
import { type FieldPath, isJsonObject, type Json, type JsonObject, stringifyJson } from '../../model/json.ts';
import { didYouMean } from '../../model/suggestion.ts';
import { contentKey } from '../content-cache.ts';
import { memoryForRendering } from '../limits.ts';
import { programIdentity, RenderFailed, runRenderer } from '../renderer.ts';
import { ciphertextMark } from '../sops/ciphertext.ts';
import { SourceError } from '../source-error.ts';
import { memoryTree } from '../tree/memory-tree.ts';
import { pathIn, readWithinLimits, resolvePath, type Tree } from '../tree/tree.ts';
import { mentionsSecret } from './failure.ts';
import type { Kustomization } from './kustomization.ts';
import type { Mounts } from './mounts.ts';

/** An entry of `helmCharts`. */
interface Entry {
  name: string;
  repo?: string;
  version?: string;
  releaseName?: string;
  namespace?: string;
  nameTemplate?: string;
  kubeVersion?: string;
  apiVersions?: string[];
  valuesFile?: string;
  additionalValuesFiles?: string[];
  valuesInline?: JsonObject;
  valuesMerge?: string;
  includeCRDs?: boolean;
  skipHooks?: boolean;
  skipTests?: boolean;
  devel?: boolean;
  debug?: boolean;
}

const fieldsByType = {
  'a string': [
    'name',
    'repo',
    'version',
    'releaseName',
    'namespace',
    'nameTemplate',
    'kubeVersion',
    'valuesFile',
    'valuesMerge',
  ],
  'a list of strings': ['apiVersions', 'additionalValuesFiles'],
  'a map': ['valuesInline'],
  'a boolean': ['includeCRDs', 'skipHooks', 'skipTests', 'devel', 'debug'],
};

/** With this mark, a kustomization's `namespace` leaves an object in the namespace that the chart gives it. */
const helmMarker = {
  apiVersion: 'builtin',
  kind: 'AnnotationsTransformer',
  metadata: { name: 'helm' },
  annotations: { 'internal.config.kubernetes.io/helm-generated': 'true' },
  fieldSpecs: [{ path: 'metadata/annotations', create: true }],
};

/** Finds a file that the kustomization names. Undefined if it is remote and has not been downloaded. */
export type FindFile = (path: string, field: FieldPath) => Promise<string | undefined>;

/**
 * Renders an entry of `helmCharts` into a mounted base, and gives its folder. Kustomize would run helm itself with the
 * network, with whatever arguments the entry spells, and beyond our limits of time and memory.
 */
export async function renderHelmChart(
  { file, content, locate }: Kustomization,
  index: number,
  mounts: Mounts,
  find: FindFile,
): Promise<string | undefined> {
  const field = ['helmCharts', index];
  const entry = checked((content.helmCharts as Json[])[index], (key) => locate([...field, ...key]));
  const { name, repo, version, valuesFile, additionalValuesFiles = [] } = entry;
  const { tree } = mounts;
  const home = isJsonObject(content.helmGlobals) ? content.helmGlobals.chartHome : undefined;
  const local = [home || 'charts', ...(repo && version ? [`${name}-${version}`] : []), name].join('/');
  const findRemote = async (repository: string): Promise<string | undefined> => {
    const range = version ?? (entry.devel ? '>=0.0.0-0' : '*');
    const mount = await mounts.download(
      `${repository} ${name} ${range}`,
      { repository, chart: name, version: range },
      locate(field),
    );
    return mount && pathIn(mount, [...tree.entries(mount).keys()][0] ?? name);
  };
  const isLocal = !repo || (await resolvePath(tree, pathIn(posix.dirname(file), local)))?.type === 'folder';
  const chart = isLocal ? await find(local, field) : await findRemote(repo);
  const valuesFiles = await Promise.all(
    [valuesFile ?? [], additionalValuesFiles].flat().map((path) => find(path, field)),
  );
  if (!chart || valuesFiles.includes(undefined)) return undefined;

  const names = await filesBelow(chart, mounts);
  const contents = await readWithinLimits(tree, [...names.map(([, path]) => path), ...(valuesFiles as string[])]);
  const given = contents.slice(names.length);
  if (given.some((bytes) => bytes.includes(ciphertextMark))) {
    throw new SourceError('The values of helmCharts cannot be encrypted.', undefined, 'Declare a HelmChart instead.');
  }
  const files = new Map(names.map(([path], at) => [`chart/${path}`, contents[at] as Buffer]));
  const base = (valuesFile ? given.shift() : files.get('chart/values.yaml')) ?? Buffer.alloc(0);
  const values = [...inOrderOfMerging(entry, base), ...given];
  for (const [at, bytes] of values.entries()) files.set(`values-${at}.yaml`, bytes);
  const args = argumentsOf(entry, content.namespace, values.length);

  const { output, isRandom } = await render(args, files, mounts);
  if (isRandom) {
    const message = `The chart ${name} renders differently each time, so its objects keep changing. A HelmChart would keep what it generates.`;
    mounts.notices.push({ message, position: locate(field) });
  }
  const kustomization = { resources: ['output.yaml'], transformers: [stringifyJson(helmMarker)] };
  const rendered = new Map([
    ['kustomization.yaml', Buffer.from(stringifyJson(kustomization))],
    ['output.yaml', Buffer.from(output)],
  ]);
  return mounts.mount(`${name} in ${file} ${index}`, memoryTree(rendered));
}

function checked(value: Json | undefined, locate: (key: string[]) => ReturnType<Kustomization['locate']>): Entry {
  const fields = Object.entries(isJsonObject(value) ? value : {}).filter(([, its]) => its !== null && its !== '');
  for (const [key, its] of fields) {
    const type = Object.entries(fieldsByType).find(([, keys]) => keys.includes(key))?.[0];
    if (!type)
      throw new SourceError(
        `Unknown field "${key}".`,
        locate([key]),
        didYouMean(key, Object.values(fieldsByType).flat()),
      );
    const isList = Array.isArray(its) && its.every((item) => typeof item === 'string');
    const actual = isList ? 'a list of strings' : isJsonObject(its) ? 'a map' : `a ${typeof its}`;
    if (actual !== type) throw new SourceError(`${key} must be ${type}.`, locate([key]));
  }
  const entry = Object.fromEntries(fields) as unknown as Entry;
  if (!/^\w[\w.-]*$/.test(entry.name ?? ''))
    throw new SourceError('The chart needs a name, with no slash.', locate(['name']));
  if (!/^(override|merge|replace)$/.test(entry.valuesMerge ?? 'override')) {
    throw new SourceError('valuesMerge must be override, merge or replace.', locate(['valuesMerge']));
  }
  return entry;
}

/** Of several values files, helm takes the later one's word. */
function inOrderOfMerging({ valuesInline = {}, valuesMerge }: Entry, base: Buffer): Buffer[] {
  if (Object.keys(valuesInline).length === 0) return [base];
  const inline = Buffer.from(stringifyJson(valuesInline));
  return valuesMerge === 'replace' ? [inline] : valuesMerge === 'merge' ? [inline, base] : [base, inline];
}

function argumentsOf(entry: Entry, outerNamespace: Json | undefined, valuesCount: number): string[] {
  const { releaseName, namespace = outerNamespace, nameTemplate, kubeVersion, apiVersions = [] } = entry;
  const flags = [
    namespace && `--namespace=${namespace}`,
    nameTemplate && `--name-template=${nameTemplate}`,
    kubeVersion && `--kube-version=${kubeVersion}`,
    ...apiVersions.map((one) => `--api-versions=${one}`),
    ...Array.from({ length: valuesCount }, (_, at) => `--values=values-${at}.yaml`),
    entry.includeCRDs && '--include-crds',
    entry.skipHooks && '--no-hooks',
    entry.skipTests && '--skip-tests',
    // Helm would read any file or URL that the schema refers to.
    '--skip-schema-validation',
  ];
  return [
    'template',
    ...flags.filter((flag) => typeof flag === 'string'),
    '--',
    ...(releaseName ? [releaseName] : []),
    './chart',
  ];
}

/** Each by its name below the folder, and its path. */
async function filesBelow(
  folder: string,
  mounts: Mounts,
  above = '',
  depth = 0,
): Promise<[name: string, path: string][]> {
  const tree: Tree = mounts.tree;
  if (depth > 30) throw new SourceError("The chart's folders lead round in a circle.");
  const files: [string, string][] = [];
  for (const name of tree.entries(folder).keys()) {
    const found = await resolvePath(tree, pathIn(folder, name));
    if (!found) continue;
    mounts.checkStaysInside(folder, found.path);
    if (found.type === 'file') files.push([above + name, found.path]);
    else files.push(...(await filesBelow(found.path, mounts, `${above}${name}/`, depth + 1)));
  }
  return files;
}

async function render(
  args: string[],
  files: Map<string, Buffer>,
  { context }: Mounts,
): Promise<{ output: string; isRandom: boolean }> {
  const { cache, signal } = context;
  const contents = [...files].map(([name, bytes]) => contentKey(name, bytes));
  const key = contentKey(await programIdentity('helm'), JSON.stringify([args, contents]));
  const cached = cache.get<{ output: string; isRandom: boolean }>(key);
  if (cached) return cached;
  const memoryBytes = memoryForRendering([...files.values()].reduce((sum, { length }) => sum + length, 0));
  const run = (): Promise<string> =>
    runRenderer('helm', args, { files, memoryBytes, signal }).catch((error) => {
      if (!(error instanceof RenderFailed)) throw error;
      // The rest of helm's message may quote a value.
      const place = /[\w./-]+\.(ya?ml|tpl|txt)(:\d+)*/.exec(error.stderr)?.[0];
      const remedy = '"kustomize build --enable-helm" shows why.';
      throw new SourceError(`helm could not render the chart${place ? `, at ${place}` : ''}.`, undefined, remedy);
    });
  const [output, again] = await Promise.all([run(), run()]);
  const rendered = { output, isRandom: withoutTests(output) !== withoutTests(again) };
  cache.set(key, rendered, mentionsSecret(Buffer.from(output)));
  return rendered;
}

/** Test pods often have random names, and are never applied. */
function withoutTests(output: string): string {
  return String(output.split(/^---$/m).filter((document) => !/helm\.sh\/hook"?: *["']?test/.test(document)));
}
