import type { Installation } from '../generated/installation.ts';
import type { KubeObject, ObjectRef } from '../model/object.ts';
import { invalid, messageOf, type Notice, type Problem } from '../model/problem.ts';
import type { DataFileOwner, Declaration, Loaded, Manifest, Repository, Resolved } from '../model/repository.ts';
import { settingsOf } from '../model/settings.ts';
import { assemble } from './assemble.ts';
import { type ContentCache, diskCache } from './content-cache.ts';
import { checkInstallation, isApp, isDeclaration, isInstallation } from './declarations.ts';
import type { Documents } from './documents.ts';
import { filesOf } from './files.ts';
import { idleDirectives } from './idle-directives.ts';
import { findMisnamed } from './misnamed.ts';
import { checkObjectCount } from './part.ts';
import { readFolder, unsealed } from './read-folder.ts';
import { Remotes } from './remotes.ts';
import { uncheckedNotice } from './sops/ciphertext.ts';
import { type Decrypt, type DecryptionGuard, withStandIns } from './sops/sealed.ts';
import { problemOf, SourceError } from './source-error.ts';
import { openSource } from './tree/open.ts';
import type { Opened } from './tree/tree.ts';

export interface LoadOptions {
  /** The folder with the Installation. With `ref` it need not be on disk, and the clone above it may be bare. */
  path: string;
  /** Modules say which files are their own input, and so are not read as manifests. */
  modules: DataFileOwner[];
  /** A git revision to read in place of the files on disk. */
  ref?: string;
  /** Called at most once, as soon as a valid Installation is found. The load may still fail. */
  onInstallation?(installation: Declaration<Installation>): void;
  /** Age keys beside those in the environment. Called only when something is encrypted. */
  ageKeys?(installation: Declaration<Installation>): Promise<string[]>;
  /** Decrypts nothing: encrypted values become stand-ins, so the result is fit only to be checked. */
  withoutKeys?: boolean;
  decryptionGuard?: DecryptionGuard;
  /** Reads an object that an App takes variables from. Without it, the variables that only the cluster has are left as written. */
  readLive?(ref: ObjectRef): Promise<KubeObject | undefined>;
  /** Downloads nothing, and leaves out what has not been downloaded, so the result is fit only to be checked. */
  offline?: boolean;
  /** By App, and under the empty name for the loose manifests: what references stood for when they were accepted. */
  pinned?: ReadonlyMap<string, Resolved>;
  /** By default a file under XDG_CACHE_HOME. A process that loads many commits passes one `memoryCache()`. */
  cache?: ContentCache;
  signal?: AbortSignal;
}

interface Read {
  repository?: Repository;
  problems: Problem[];
  notices: Notice[];
  revision?: string;
}

/** Throws only when there is no such folder or revision; whatever is wrong inside is among the problems. */
export async function loadRepository(options: LoadOptions): Promise<Loaded> {
  const { repository, problems, notices, revision } = await readRepository(
    await openSource(options.path, options.ref),
    options,
  );
  return repository && problems.length === 0 ? { repository } : { problems, notices, revision };
}

/** With problems, `repository` holds what could be read. That is fit to be checked further, and never to be planned. */
export async function readRepository(opened: Opened, options: LoadOptions): Promise<Read> {
  const cache = options.cache ?? diskCache(`${opened.root} ${opened.folder}`);
  try {
    const loaded = await load(opened, cache, options);
    cache.flush();
    return loaded;
  } catch (error) {
    options.signal?.throwIfAborted();
    return { problems: [problemOf(error)], notices: [], revision: (await opened.version([], [])).revision };
  }
}

async function load(opened: Opened, cache: ContentCache, options: LoadOptions): Promise<Read> {
  const { tree, folder, version } = opened;
  let early: ReturnType<typeof checkInstallation> | undefined;
  const onDocuments = async (documents: Manifest[]): Promise<void> => {
    const first = early ? undefined : documents.find(isInstallation);
    if (!first) return;
    early = checkInstallation(first);
    const { declaration } = await early;
    if (declaration) options.onInstallation?.(declaration);
  };
  const { signal, decryptionGuard, modules } = options;
  const { readLive, offline } = options;
  const namespace = (): string | undefined => checked?.declaration && settingsOf(checked.declaration.value).namespace;
  const permits = (use: string): boolean => decryptionGuard?.permits(use) ?? true;
  const remotes = new Remotes({ namespace, readLive, permits, offline, signal }, options.pinned?.get(''));
  const context = { tree, cache, remotes, signal, decryptionGuard, onDocuments };
  const { parts, walked } = await readFolder(folder, modules, context);
  if (!early) {
    const unlisted = await (await import('./unlisted.ts')).readUnlisted(folder, walked.read, context);
    parts.push(...unlisted.parts);
    walked.read.push(...unlisted.files);
  }

  // Without a valid Installation the load fails anyway, and missing keys would only hide the cause.
  const checked = await early;
  const keyless = options.withoutKeys || checked?.problems !== undefined;
  const decrypt = keyless ? withStandIns : decrypter(checked?.declaration, cache, options);
  const loose = await unsealed(parts, decrypt, modules);
  const apps =
    checked?.declaration && (checked.declaration.value.spec.interpret?.length || loose.manifests.some(isApp))
      ? await (await import('./apps/load-apps.ts')).loadApps(
          loose,
          {
            ...context,
            onDocuments: async () => {},
            installation: checked.declaration,
            options,
            decrypt,
          },
          opened,
        )
      : undefined;
  const all = apps?.documents ?? loose;
  const { manifests, problems, notices } = keyless ? withoutUncheckable(all) : all;
  checkObjectCount(manifests.length);

  const { installation, ...contents } = await assemble(manifests, problems, modules);
  if (!installation && problems.length === 0) problems.push(noInstallation(options.path, walked.read));
  notices.push(...(installation ? unreviewable(installation) : []), ...idleDirectives(manifests, modules));
  const savedPlans = notices.flatMap(({ code, position }) => (code === 'saved-plan' && position?.file) || []);
  const { revision, dirty } = await version([...walked.read, ...(apps?.read ?? [])], savedPlans);
  const { resolved } = remotes;
  const files = filesOf(tree, decrypt);
  const repository: Repository | undefined = installation && {
    installation,
    ...contents,
    files,
    path: folder,
    revision,
    dirty,
    notices,
    findMisnamed: (departed) => findMisnamed(walked, departed),
    ...(resolved && { resolved, isCurrent: async (isThorough) => !(isThorough && (await remotes.hasMoved())) }),
  };
  if (!apps || !repository) return { repository, problems, notices, revision };
  return { ...apps.isolate(repository, problems), notices, revision };
}

function decrypter(
  installation: Declaration<Installation> | undefined,
  cache: ContentCache,
  { ageKeys, decryptionGuard }: LoadOptions,
): Decrypt {
  let keys: Promise<string[]> | undefined;
  return async (sealed, moreKeys = []) => {
    decryptionGuard?.beforeDecrypt(sealed);
    keys ??= (installation && ageKeys?.(installation)) ?? Promise.resolve([]);
    const known = await keys.catch((error) => {
      keys = undefined;
      throw new SourceError(`The keys for SOPS could not be read: ${messageOf(error)}`, { file: sealed.file });
    });
    return (await import('./sops/decrypt.ts')).decrypt(sealed, [...known, ...moreKeys], cache);
  };
}

/** A declaration with stand-ins for its encrypted values would fail its checks, although it may be valid. */
function withoutUncheckable({ manifests, problems, notices }: Documents): Documents {
  const unchecked = manifests.filter(
    (its) => its.sensitive && !its.secretFields && isDeclaration(its) && !isInstallation(its) && !isApp(its),
  );
  return {
    manifests: unchecked.length > 0 ? manifests.filter((manifest) => !unchecked.includes(manifest)) : manifests,
    problems,
    notices: [...notices, ...unchecked.map(({ position }) => uncheckedNotice(position))],
  };
}

function unreviewable({ value: { spec }, locate }: Declaration<Installation>): Notice[] {
  if (spec.sync?.approval !== 'reviewed' || spec.review) return [];
  const message = 'Without spec.review no pull request shows a plan, so every change will wait for "trimtab approve".';
  return [{ message, position: locate(['spec', 'sync', 'approval']) }];
}

function noInstallation(path: string, read: string[]): Problem {
  const isKustomized = read.some((file) => /(^|\/)kustomization[^/]*$/i.test(file));
  const remedy = `"trimtab init" writes one.${isKustomized ? ' A kustomization must list it among its resources.' : ''}`;
  return invalid(`There is no Installation in ${path}.`, undefined, remedy);
}
