import { posix } from 'node:path';
import { isJsonObject, type JsonObject } from '../../../model/json.ts';
import { merged } from '../../../model/merge-patch.ts';
import { didYouMean } from '../../../model/suggestion.ts';
import { SourceError } from '../../source-error.ts';
import { normalizeLines } from '../../text.ts';
import { filesBelow, matcherOf } from '../../tree/glob.ts';
import { pathFromRoot } from '../../tree/paths.ts';
import { pathIn, readText, readWithinLimits, resolvePath, type Tree } from '../../tree/tree.ts';
import { kustomizationNames } from '../../tree/walk.ts';
import { onlyDocument } from '../../yaml/parse.ts';
import type { AppSpec } from '../context.ts';
import { unlessEmpty } from '../foreign.ts';
import type { Part } from './environment.ts';
import { jsonnetRemedy, source as table } from './fields.ts';

/** What Argo CD makes of a source's folder. */

export type Tool = 'helm' | 'kustomize' | 'directory';

export async function folderOf({ application, source, path }: Part, tree: Tree): Promise<string> {
  const wanted = pathFromRoot(source.path ?? '');
  const found = await resolvePath(tree, wanted);
  if (found?.type === 'folder') return found.path;
  const parent = await resolvePath(tree, posix.dirname(wanted));
  const siblings = parent?.type === 'folder' ? tree.entries(parent.path).keys() : [];
  const remedy =
    (!found && didYouMean(posix.basename(wanted), siblings)) || "Name a folder, from the repository's root.";
  return application.refuse([...path, 'path'], `There is no folder ${application.quote(wanted)}.`, remedy);
}

/** The source after the files in which its folder overrides it, as the Image Updater writes them. */
export async function withOverrides(part: Part, tree: Tree, folder: string): Promise<Part> {
  let { source } = part;
  for (const name of ['.argocd-source.yaml', `.argocd-source-${part.application.name}.yaml`]) {
    const file = await resolvePath(tree, pathIn(folder, name));
    if (file?.type !== 'file') continue;
    const patch = onlyDocument(normalizeLines(await readText(tree, file.path)), file.path)?.value ?? {};
    if (!isJsonObject(patch)) throw new SourceError('The file must hold a map.', { file: file.path });
    const { repoURL, path, targetRevision, chart } = source;
    source = part.application.checked(
      { ...merged(source as JsonObject, patch), repoURL, path, targetRevision, chart },
      table,
      part.path,
    );
  }
  return { ...part, source };
}

export function toolOf({ application, source, path }: Part, tree: Tree, folder: string): Tool {
  const [named, second] = (['helm', 'kustomize', 'directory'] as const).filter((tool) => source[tool]);
  if (second) application.refuse([...path, second], `A source cannot have both ${named} and ${second}.`, 'Remove one.');
  const entries = tree.entries(folder);
  return (
    named ??
    (kustomizationNames.some((name) => entries.has(name))
      ? 'kustomize'
      : entries.has('Chart.yaml')
        ? 'helm'
        : 'directory')
  );
}

const skipMarker = '+argocd:skip-file-rendering';

/** Refuses a folder that Argo CD renders with a program, and that would be read as empty here. */
export async function directorySpec({ application, source, path }: Part, tree: Tree, folder: string): Promise<AppSpec> {
  const { recurse = false, include, exclude } = source.directory ?? {};
  const [isIncluded, isExcluded] = [matcherOf(include || '*'), exclude ? matcherOf(exclude) : () => false];
  const below = (file: string): string => posix.relative(`/${folder}`, `/${file}`);
  const files = (
    recurse
      ? filesBelow(tree, folder)
      : [...tree.entries(folder)].flatMap(([name, type]) => (type === 'folder' ? [] : pathIn(folder, name)))
  ).filter((file) => isIncluded(below(file)) && !isExcluded(below(file)));
  const program = files.find((file) => file.endsWith('.jsonnet'));
  if (program) application.refuse([...path, 'path'], `${program} is Jsonnet, which is not supported.`, jsonnetRemedy);
  const manifests = files.filter((file) => /\.(ya?ml|json)$/.test(file));
  const other = files.find((file) => !/(^|\/)(\.|README|LICENSE|OWNERS)[^/]*$|\.(md|txt)$/.test(file));
  if (manifests.length === 0 && other) {
    const message = `The folder has ${other} and no manifest, so only a plug-in could render it.`;
    application.refuse([...path, 'path'], message, 'Commit what it renders, and point the Application at that.');
  }
  const regular = manifests.filter((file) => tree.entries(posix.dirname(file)).get(posix.basename(file)) === 'file');
  const contents = await readWithinLimits(tree, regular);
  const marked = regular.filter((_, index) => contents[index]?.includes(skipMarker));
  const ignore = unlessEmpty(marked.map((file) => `/${file.replace(/[*?[\\]/g, '\\$&')}`))?.join('\n');
  return { directory: { recurse, include: include || undefined, exclude: exclude || undefined, ignore } };
}

/** Whether a chart's templates make Argo CD's own objects, as an app of apps does. */
export async function makesApplications(tree: Tree, folder: string): Promise<boolean> {
  const files = filesBelow(tree, folder).filter(
    (file) =>
      /(^|\/)templates\/|Chart\.yaml$/.test(file) &&
      tree.entries(posix.dirname(file)).get(posix.basename(file)) === 'file',
  );
  const texts = (await readWithinLimits(tree, files)).map(String);
  return texts.some(
    (text) =>
      /name:\s*["']?argocd-apps\b/.test(text) ||
      (text.includes('argoproj.io/') && /^\s*kind:\s*["']?App(lication(Set)?|Project)\b/m.test(text)),
  );
}
