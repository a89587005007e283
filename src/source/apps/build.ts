import { posix } from 'node:path';
import type { Problem } from '../../model/problem.ts';
import { didYouMean } from '../../model/suggestion.ts';
import type { ContentCache } from '../content-cache.ts';
import type { Documents } from '../documents.ts';
import { misspeltEndings, type Walked } from '../misnamed.ts';
import type { Part, ReadContext } from '../part.ts';
import { readPlainFiles } from '../plain-files.ts';
import { type Folder, normalPath, readFolder, unsealed } from '../read-folder.ts';
import type { Remotes } from '../remotes.ts';
import { SourceError } from '../source-error.ts';
import { pathIn, readWithinLimits, resolvePath, type Tree } from '../tree/tree.ts';
import { type Found, findManifests } from '../tree/walk.ts';
import { amendmentOf, needsKustomize } from './amendment.ts';
import type { Confinement } from './confinement.ts';
import type { AppContext, AppDeclaration } from './context.ts';
import { selectionOf } from './directory.ts';
import { type AppSource, openAppSource } from './open-source.ts';

/** An App's documents, before variables are substituted. */
export interface Built extends Documents {
  walked?: Walked;
  source?: AppSource;
  /** What it has read from outside the repository: its source, remote bases and charts. */
  remotes?: Remotes;
}

export async function buildApp(
  app: AppDeclaration,
  context: AppContext,
  { namespaces, serviceAccount }: Confinement,
): Promise<Built> {
  const { spec } = app.value;
  const isConfined = !!(namespaces ?? serviceAccount);
  const remotes = context.remotes.sibling(context.options.pinned?.get(app.name), isConfined);
  const source = spec.source && (await openAppSource(app, remotes));
  const own = { ...context, remotes };
  if (!spec.copy) return buildFrom(source, app, own);
  const { tree, relocated } = await (await import('./copy.ts')).copyFor(app, source?.tree ?? context.tree);
  const built = await buildFrom({ tree }, app, own);
  return { ...built, ...relocated(built) };
}

async function buildFrom(source: AppSource | undefined, app: AppDeclaration, context: AppContext): Promise<Built> {
  const { remotes, options } = context;
  const { modules } = options;
  if (app.value.spec.path === undefined) return { manifests: [], problems: [], notices: [], source, remotes };
  const tree = source?.tree ?? context.tree;
  const folder = await folderOf(app, tree);
  const selection = selectionOf(app, folder);
  // The patches of an App that was decrypted, or that holds a secret value, pass that on to what they touch.
  const isSecretlyChanged = app.sensitive && needsKustomize(app);
  const own = { ...context, tree, cache: isSecretlyChanged ? confidential(context.cache) : context.cache };
  const { parts, walked } = needsKustomize(app)
    ? await buildAmended(app, folder, await findManifests(tree, folder, { modules, selection }), own)
    : await readFolder(folder, modules, own, selection);
  const documents = await unsealed(parts, context.decrypt, modules);
  if (!isSecretlyChanged) return { ...documents, walked, source, remotes };
  return {
    manifests: documents.manifests.map((manifest) => ({ ...manifest, sensitive: true })),
    problems: documents.problems.map((problem) =>
      problem.message.startsWith('kustomize failed') ? { ...problem, message: withoutQuotes } : problem,
    ),
    notices: documents.notices,
    walked,
    source,
    remotes,
  };
}

const withoutQuotes = 'kustomize failed. The App holds secret values, so its message is left out.';

async function folderOf({ value: { spec }, locate }: AppDeclaration, tree: Tree): Promise<string> {
  const path = normalPath(spec.path ?? '.');
  const found = await resolvePath(tree, path);
  if (found?.type === 'folder') return found.path;
  const parent = await resolvePath(tree, posix.dirname(path));
  const siblings = parent?.type === 'folder' ? tree.entries(parent.path).keys() : [];
  const remedy = (!found && didYouMean(posix.basename(path), siblings)) || "Name a folder, from the repository's root.";
  throw new SourceError(`There is no folder ${spec.path}.`, locate(['spec', 'path']), remedy);
}

/** A folder without a kustomization gets one that lists its manifests, and the kustomizations below it. */
async function buildAmended(app: AppDeclaration, folder: string, found: Found, context: ReadContext): Promise<Folder> {
  const { tree } = context;
  const { buildAll, readGraph } = await import('../kustomize/index.ts');
  const own = found.kustomizations.find((file) => posix.dirname(file) === folder);
  const below = own || found.kustomizations.length === 0 ? undefined : await readGraph(context, found.kustomizations);
  const files = found.files.filter((file) => !below?.used.has(file));
  const contents = await readWithinLimits(tree, files);
  // Kustomize would refuse a file of values. Read by itself, it is skipped or reported as anywhere else.
  const strays = files.filter((_, index) => !/a\0?p\0?i\0?V/.test(contents[index]?.toString('latin1') ?? ''));
  const listed = [
    ...files.filter((file) => !strays.includes(file)),
    ...(below?.builds.flatMap(([root]) => (root ? posix.dirname(root.file) : [])) ?? []),
  ];
  const resources = own ? undefined : listed.map((path) => `./${posix.relative(`/${folder}`, `/${path}`)}`);
  const graph = await readGraph(context, [own ?? pathIn(folder, 'kustomization.yaml')], amendmentOf(app, resources));
  const problems = [...found.problems, ...(below?.problems.length ? below.problems : graph.problems)];
  const others = found.others.filter((file) => !graph.used.has(file));
  const walk: Part = { manifests: [], problems, notices: misspeltEndings(others) };
  // A kustomization that no file holds is the App's own doing.
  const placed = (problem: Problem): Problem =>
    !own && problem.position?.file === pathIn(folder, 'kustomization.yaml')
      ? { ...problem, position: app.locate(['spec']) }
      : problem;
  const built = (problems.length > 0 ? [] : await buildAll(graph, context)).map((part) => ({
    ...part,
    problems: part.problems.map(placed),
  }));
  return {
    parts: [walk, ...built, ...(await readPlainFiles(strays, context))],
    walked: { tree, read: [...graph.used, ...strays], others, dataFolders: found.dataFolders },
  };
}

function confidential(cache: ContentCache): ContentCache {
  return { ...cache, set: (key, value) => cache.set(key, value, true) };
}
