import { posix } from 'node:path';
import type { Ignore } from 'ignore';
import type { Problem } from '../../model/problem.ts';
import type { DataFileOwner, DataFolderRule } from '../../model/repository.ts';
import { formatCount, limits } from '../limits.ts';
import { problemOf, SourceError } from '../source-error.ts';
import { type EntryType, isInside, pathIn, readText, resolvePath, submodule, type Tree } from './tree.ts';

export interface Found {
  files: string[];
  /** Folders with a kustomization, each as the path of that file. Their other files are Kustomize's to read. */
  kustomizations: string[];
  /** Files that are left out only because their names do not end as a manifest's does. */
  others: string[];
  dataFolders: DataFolder[];
  problems: Problem[];
}

/** A folder that is left out because it is a module's input. */
export interface DataFolder extends DataFolderRule {
  path: string;
}

/** Narrows down which files are manifests. */
export interface Selection {
  /** Patterns from the root, which any ignore file overrides. */
  ignore?: string;
  /** The name of more ignore files. */
  ignoreFile?: string;
  skips(path: string, isFolder: boolean): boolean;
}

interface WalkOptions {
  selection?: Selection;
  modules: DataFileOwner[];
  /** Looks for more kustomizations below the folder of one. */
  nested?: boolean;
}

type IgnoreRules = { folder: string; patterns: Ignore }[];

export const kustomizationNames = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];
const manifestName = /\.(ya?ml|json)$/i;
const almostManifestName = /\.ya?ml(\.txt|\s+)$/i;
/** What macOS and editors leave beside a file, and the settings of sops. */
const litter = /^\._|^\.#|^\.sops\.ya?ml$/;

/** The files below a folder that may hold manifests, in a fixed order. */
export async function findManifests(tree: Tree, folder: string, options: WalkOptions): Promise<Found> {
  const walk = new Walk(tree, options);
  const { ignore, ignoreFile } = options.selection ?? {};
  let rules: IgnoreRules = ignore ? [{ folder: '.', patterns: await patternsIn(ignore) }] : [];
  const parts = folder === '.' ? [] : folder.split('/');
  for (const depth of parts.keys())
    rules = await withRulesOf(tree, parts.slice(0, depth).join('/') || '.', rules, ignoreFile);
  await walk.enter(folder, rules);
  const { files, kustomizations, others, dataFolders, problems } = walk;
  return { files: [...files], kustomizations, others, dataFolders, problems };
}

class Walk {
  readonly files = new Set<string>();
  readonly kustomizations: string[] = [];
  readonly dataFolders: DataFolder[] = [];
  readonly others: string[] = [];
  readonly problems: Problem[] = [];
  readonly #entered = new Set<string>();
  readonly #tree: Tree;
  readonly #options: WalkOptions;
  readonly #dataFolderRules: DataFolderRule[];

  constructor(tree: Tree, options: WalkOptions) {
    this.#tree = tree;
    this.#options = options;
    this.#dataFolderRules = options.modules.flatMap(({ dataFiles }) => dataFiles?.folders ?? []);
  }

  async enter(folder: string, outerRules: IgnoreRules): Promise<void> {
    if (this.#entered.has(folder)) return;
    this.#entered.add(folder);
    const entries = this.#tree.entries(folder);
    const rules = await withRulesOf(this.#tree, folder, outerRules, this.#options.selection?.ignoreFile);
    const kustomization = kustomizationNames.find((name) => entries.has(name));
    if (kustomization && !isIgnored(pathIn(folder, kustomization), 'file', rules)) {
      this.kustomizations.push(pathIn(folder, kustomization));
      if (!this.#options.nested) return;
    }
    const dataFolder = this.#dataFolderRules.find(({ marker }) => entries.has(marker));
    if (dataFolder) return void this.dataFolders.push({ ...dataFolder, path: folder });
    for (const name of [...entries.keys()].sort()) {
      const [path, type] = [pathIn(folder, name), entries.get(name) as EntryType];
      if (litter.test(name) || name === kustomization || isIgnored(path, type, rules)) continue;
      if (type !== 'link' && this.#options.selection?.skips(path, type !== 'file')) continue;
      try {
        if (type === 'file') this.#addFile(path, name);
        else if (!name.startsWith('.') || manifestName.test(name)) await this.#descend(path, type, rules);
      } catch (error) {
        this.problems.push(problemOf(error, { file: path }));
        if (this.files.size > limits.files) return;
      }
    }
  }

  #addFile(path: string, name: string): void {
    if (almostManifestName.test(name)) {
      const remedy = 'Rename it, or list it in .trimtabignore.';
      throw new SourceError('The name has something after ".yaml", so the file would not be read.', undefined, remedy);
    }
    if (!manifestName.test(name)) this.others.push(path);
    else if (this.files.add(path).size > limits.files) {
      throw new SourceError(`The number of files is past the limit of ${formatCount(limits.files)}.`);
    }
  }

  async #descend(path: string, type: EntryType, rules: IgnoreRules): Promise<void> {
    if (type === 'submodule') throw submodule(path);
    if (type === 'folder') return posix.basename(path).startsWith('.') ? undefined : this.enter(path, rules);
    const target = await resolvePath(this.#tree, path);
    if (!target) throw new SourceError('The link leads nowhere.', undefined, 'Mend it, or list it in .trimtabignore.');
    if (this.#options.selection?.skips(path, target.type === 'folder')) return;
    if (target.type === 'folder') await this.enter(target.path, rules);
    else this.#addFile(target.path, posix.basename(path));
  }
}

async function withRulesOf(tree: Tree, folder: string, outer: IgnoreRules, another?: string): Promise<IgnoreRules> {
  const rules = [...outer];
  for (const name of [another ?? [], '.trimtabignore'].flat()) {
    const file = await resolvePath(tree, pathIn(folder, name));
    if (file?.type === 'file') rules.unshift({ folder, patterns: await patternsIn(await readText(tree, file.path)) });
  }
  return rules;
}

async function patternsIn(text: string): Promise<Ignore> {
  const { default: ignore } = await import('ignore');
  return ignore({ ignorecase: false, allowRelativePaths: true }).add(text);
}

/** As in git, the nearest file with a matching pattern decides. */
function isIgnored(path: string, type: EntryType, rules: IgnoreRules): boolean {
  for (const { folder, patterns } of rules) {
    if (!isInside(folder, path)) continue;
    const below = folder === '.' ? path : path.slice(folder.length + 1);
    const { ignored, unignored } = patterns.test(type === 'folder' || type === 'submodule' ? `${below}/` : below);
    if (ignored || unignored) return ignored;
  }
  return false;
}
