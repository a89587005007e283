import { posix } from 'node:path';
import { isJsonObject, type JsonObject, objectsAt, valueAt } from '../../model/json.ts';
import { limits } from '../limits.ts';
import { filesBelow } from '../tree/glob.ts';
import { pathFromRoot } from '../tree/paths.ts';
import { isInside, type Opened, pathIn, type Tree } from '../tree/tree.ts';
import { kustomizationNames } from '../tree/walk.ts';
import { Fault } from '../yaml/fault.ts';
import { parseYaml } from '../yaml/parse.ts';

export type Tool = 'flux' | 'argocd';

/** A folder from which Flux or Argo CD reaches all that one cluster has. */
export interface Entrance {
  folder: string;
  tools: Tool[];
  layout: 'plain' | 'kustomization' | 'chart';
}

export interface Survey {
  entrances: Entrance[];
  /** The addresses that Applications give for folders which this repository has. */
  urls: string[];
}

interface Unit {
  tool: Tool;
  file: string;
  /** The folders that it reads. */
  paths: string[];
  urls: string[];
  /** It is more than HelmReleases. */
  readsFolders: boolean;
}

const signs: Record<Tool, RegExp[]> = {
  flux: [/^apiVersion:\s*["']?(kustomize|helm)\.toolkit\.fluxcd\.io\//m],
  argocd: [/^apiVersion:\s*["']?argoproj\.io\//m, /^kind:\s*["']?Application(Set)?\b/m],
};

/** Finds where Flux or Argo CD enters the repository, at or below the opened folder. */
export async function surveyRepository({ tree, folder }: Opened): Promise<Survey> {
  const files = filesBelow(tree, '.').filter(
    (file) =>
      /(\.ya?ml|Kustomization)$/.test(file) &&
      !/(^|\/)(\.[^/]*|node_modules)\//.test(file) &&
      tree.entries(posix.dirname(file)).get(posix.basename(file)) === 'file' &&
      tree.size(file) <= limits.fileBytes,
  );
  const contents = await tree.read(files);
  const texts = new Map(files.map((file, index) => [file, String(contents[index]).replaceAll('\r', '')]));
  const includers = includersIn(texts);
  const units = [...texts].flatMap(([file, text]) => unitsIn(file, text, tree));

  const bootstrapped = files.flatMap((file) =>
    /(^|\/)flux-system\/gotk-sync\.yaml$/.test(file) ? posix.join(file, '../..') : [],
  );
  const tops = (file: string, seen: string[] = []): string[] => {
    const chart = /^(?:(.*)\/)?templates\//.exec(file);
    if (chart && texts.has(pathIn(chart[1] ?? '.', 'Chart.yaml'))) return [chart[1] ?? '.'];
    const above = (includers.get(file) ?? []).filter((one) => !seen.includes(one));
    return above.length > 0 ? above.flatMap((one) => tops(one, [...seen, file])) : [posix.dirname(file)];
  };
  const placed = units.map((unit) => ({ ...unit, tops: tops(unit.file) }));
  const isReached = (top: string): boolean =>
    placed.some((unit) =>
      unit.paths.some((path) => isInside(path, top) && !unit.tops.some((own) => isInside(path, own))),
    );
  const found = placed.flatMap(({ tops }) => tops.filter((top) => !isReached(top)));
  // A HelmRelease that nothing includes is more often a leftover than a cluster.
  const entering = placed.filter(({ readsFolders }) => readsFolders).flatMap(({ tops }) => tops);
  const candidates =
    bootstrapped.length > 0
      ? bootstrapped
      : entering.length > 0
        ? found.filter((top) => entering.includes(top))
        : found;
  // Beside a folder that is named as a cluster's, the others are bases that nothing uses at present.
  const named = candidates.filter((top) => isInside(folder, top) && /(^|\/)clusters?(\/|$)/.test(top));
  const outermost = [...new Set(named.length > 0 && bootstrapped.length === 0 ? named : candidates)].filter(
    (top) =>
      isInside(folder, top) &&
      !candidates.some((other) => other !== top && isInside(other, top) && isInside(folder, other)),
  );
  const tools = (['flux', 'argocd'] as const).filter(
    (tool) => units.some((unit) => unit.tool === tool) || (tool === 'flux' && bootstrapped.length > 0),
  );
  return {
    entrances: outermost.sort().map((top) => ({ folder: top, tools, layout: layoutOf(tree, top) })),
    urls: [...new Set(units.flatMap(({ urls }) => urls))],
  };
}

function layoutOf(tree: Tree, folder: string): Entrance['layout'] {
  const entries = tree.entries(folder);
  return kustomizationNames.some((name) => entries.has(name))
    ? 'kustomization'
    : entries.has('Chart.yaml')
      ? 'chart'
      : 'plain';
}

/** What does not parse, such as a template, gives nothing. */
function mapsIn(text: string): JsonObject[] {
  return [...parseYaml(text)].flatMap((document) =>
    document instanceof Fault || !isJsonObject(document.value) ? [] : [document.value],
  );
}

function unitsIn(file: string, text: string, tree: Tree): Unit[] {
  const tools = (['flux', 'argocd'] as const).filter((tool) => signs[tool].every((sign) => sign.test(text)));
  return tools.map((tool) => {
    const specs = mapsIn(text).flatMap(({ kind, spec }) =>
      isJsonObject(spec) ? [{ kind, spec: valueAt(spec, ['template', 'spec']) ?? spec }] : [],
    );
    const sources = specs.flatMap(({ kind, spec }) =>
      kind === 'Kustomization'
        ? [spec]
        : [valueAt(spec, ['source']), ...objectsAt(spec, 'sources')].filter(isJsonObject),
    ) as JsonObject[];
    // The root of another repository says nothing about this one.
    const pathOf = ({ path }: JsonObject): string => pathFromRoot(String(path ?? '').replace(/\{\{.*/s, ''));
    const inner = sources.filter((source) => pathOf(source) !== '.' && hasFolder(tree, pathOf(source)));
    return {
      tool,
      file,
      paths: inner.map(pathOf),
      readsFolders: tool === 'argocd' || sources.length > 0,
      urls: inner.flatMap(({ repoURL }) => (typeof repoURL === 'string' && !repoURL.includes('{{') ? repoURL : [])),
    };
  });
}

function hasFolder(tree: Tree, path: string): boolean {
  return (
    path === '.' ||
    (hasFolder(tree, posix.dirname(path)) && tree.entries(posix.dirname(path)).get(posix.basename(path)) === 'folder')
  );
}

/** By file, the kustomizations that list it or its folder. */
function includersIn(texts: Map<string, string>): Map<string, string[]> {
  const includers = new Map<string, string[]>();
  for (const [file, text] of texts) {
    if (!kustomizationNames.includes(posix.basename(file))) continue;
    const [content = {}] = mapsIn(text);
    const patches = objectsAt(content, 'patches').map(({ path }) => path);
    for (const entry of [
      content.resources,
      content.bases,
      content.components,
      content.patchesStrategicMerge,
      patches,
    ].flat()) {
      if (typeof entry !== 'string') continue;
      const path = pathFromRoot(posix.dirname(file), entry);
      const included = [path, ...kustomizationNames.map((name) => pathIn(path, name))].find((one) => texts.has(one));
      if (included) includers.set(included, [...(includers.get(included) ?? []), file]);
    }
  }
  return includers;
}
