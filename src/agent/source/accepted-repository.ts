import type { Installation } from '../../generated/installation.ts';
import { sameJson } from '../../model/json.ts';
import { declarationApiVersion } from '../../model/names.ts';
import { type KubeObject, keyOf } from '../../model/object.ts';
import type { Accepted, AcceptedDeclaration } from '../../model/plan.ts';
import { TrimtabError } from '../../model/problem.ts';
import type { Declaration, Files, LoadedApp, Manifest, Repository } from '../../model/repository.ts';
import { type Settings, settingsOf } from '../../model/settings.ts';
import { findAccepted, pinned, storedDeclaration } from '../../planner/units/declarations.ts';
import type { State } from '../../state/state.ts';

/** The accepted units, put together as one repository. */
export interface AcceptedRepository {
  repository: Repository;
  /** The keys of the objects that the accepted revision no longer declares, and whose deletion waits. */
  leaving: ReadonlySet<string>;
  /** False if some unit could not be had from git. */
  isComplete: boolean;
  /** The revision changes the scope, and that step waits. Its manifests need not fit the scope that is in force. */
  awaitsScope?: boolean;
}

/** Where the units' content comes from. */
export interface UnitSources {
  /** By commit. One that git could not give is absent. */
  repositories: ReadonlyMap<string | undefined, Repository>;
  /** The cluster's own copy of the accepted manifests, which stands in for those commits. */
  kept: Manifest[];
  /** The commit that holds the manifest in force, by key, where that is not the accepted revision. */
  behind: ReadonlyMap<string, string>;
}

/** An accepted App, as its own revision gives it. */
interface AcceptedApp extends Pick<AcceptedDeclaration, 'name' | 'resolved' | 'terms'> {
  repository?: Repository;
  loaded?: LoadedApp;
}

const unavailable = (): Promise<never> =>
  Promise.reject(new TrimtabError('The files of the accepted revision could not be fetched.'));
const noFiles: Files = { readText: unavailable, list: unavailable, pathOnDisk: unavailable, readValues: unavailable };

/** Takes each unit from its own revision. What git cannot give comes from the state, which has no Secret and no file. */
export function assembleAccepted(state: State, sources: UnitSources): AcceptedRepository {
  const accepted = state.accepted as Accepted;
  const main = sources.repositories.get(accepted.revision);
  const declarations = declarationsOf(state, sources);
  const apps = acceptedApps(accepted, sources);
  const { manifests, leaving } = manifestsOf(accepted, sources, unitManifests(state, sources, apps));
  const revisions = [
    accepted.revision,
    ...sources.behind.values(),
    ...accepted.declarations.flatMap((one) => one.revision ?? []),
  ];
  const isComplete =
    !accepted.dirty &&
    revisions.every((revision) => sources.repositories.has(revision)) &&
    apps.every(({ loaded }) => loaded?.isReadable);

  const declared = main?.declarations.filter(({ kind }) => kind !== 'Policy') ?? [];
  const policies = Object.fromEntries(
    main?.declarations.flatMap(({ kind, name, value }) => (kind === 'Policy' ? [[name, value.spec]] : [])) ?? [],
  );
  const isMain =
    manifests === main?.manifests &&
    sameJson([settingsOf(main.installation.value), policies], [accepted.settings, accepted.policies]) &&
    declared.length === declarations.length &&
    declarations.every((declaration) => declared.includes(declaration));
  // The planner keeps what it has worked out for each repository, so the same object saves it all of that.
  if (isMain) return { repository: main, leaving, isComplete };

  const repository: Repository = {
    installation: fromState<Installation>('Installation', state.installationRef.installation, accepted.settings),
    declarations: [
      ...Object.entries(accepted.policies).map(([name, spec]) => fromState('Policy', name, spec)),
      ...declarations,
    ],
    manifests,
    files: main?.files ?? noFiles,
    path: main?.path ?? '.',
    revision: accepted.revision,
    resolved: accepted.resolved,
    notices: [],
    ...appFieldsOf(apps),
  };
  const awaitsScope = main && !sameJson(scopeOf(settingsOf(main.installation.value)), scopeOf(accepted.settings));
  return { repository, leaving, isComplete, awaitsScope };
}

const scopeOf = ({ mode, targetNamespaces, excludeNamespaces }: Settings): unknown => [
  mode,
  targetNamespaces,
  excludeNamespaces,
];

function acceptedApps({ declarations, revision }: Accepted, { repositories }: UnitSources): AcceptedApp[] {
  return declarations
    .filter(({ kind }) => kind === 'App')
    .map((one) => {
      const repository = repositories.get(one.revision ?? revision);
      return { ...one, repository, loaded: repository?.apps?.get(one.name) };
    });
}

function appFieldsOf(apps: AcceptedApp[]): Pick<Repository, 'apps' | 'liveInputs'> {
  if (apps.length === 0) return {};
  const asAccepted = ({ loaded, resolved, terms }: AcceptedApp): LoadedApp => ({
    ...loaded,
    isReadable: true,
    resolved,
    serviceAccount: terms?.serviceAccount,
  });
  return {
    apps: new Map(apps.map((app) => [app.name, asAccepted(app)])),
    liveInputs: [...new Set(apps.map(({ repository }) => repository))].flatMap((one) => one?.liveInputs ?? []),
  };
}

function fromState<Value = KubeObject>(kind: string, name: string, spec: unknown): Declaration<Value> {
  const value = { apiVersion: declarationApiVersion, kind, metadata: { name }, spec } as Value;
  return storedDeclaration(kind, name, value);
}

/** One that was decrypted is left out if git cannot give it. The planner then takes none of its module's tasks for upkeep. */
function declarationsOf({ accepted, key }: State, { repositories }: UnitSources): Declaration[] {
  return (accepted as Accepted).declarations.flatMap((one): Declaration[] => {
    const repository = repositories.get(one.revision ?? accepted?.revision);
    const inGit = findAccepted(one, repository?.declarations ?? [], key);
    // The files of an App's source are known only where git gives the App.
    const files = inGit?.files ?? ((inGit || !one.app) && repository ? repository.files : noFiles);
    if (inGit) return [pinned(one.revision ? { ...inGit, files } : inGit, one)];
    return one.value ? [pinned({ ...storedDeclaration(one.kind, one.name, one.value), files, app: one.app }, one)] : [];
  });
}

function manifestsOf(
  { settings }: Accepted,
  { repositories, kept, behind }: UnitSources,
  ofUnits: Manifest[],
): { manifests: Manifest[]; leaving: Set<string> } {
  const manifestsAt = (commit: string): Manifest[] => repositories.get(commit)?.manifests ?? kept;
  const leaving = new Set(behind.keys());
  if (behind.size === 0) return { manifests: ofUnits, leaving };

  const keyIfBehind = (manifest: Manifest): string => keysOf(manifest, settings).find((key) => behind.has(key)) ?? '';
  const current = ofUnits.filter((manifest) => {
    const key = keyIfBehind(manifest);
    leaving.delete(key);
    return !key;
  });
  const older = [...new Set(behind.values())].flatMap((commit) =>
    manifestsAt(commit).filter((manifest) => behind.get(keyIfBehind(manifest)) === commit),
  );
  return { manifests: [...current, ...older], leaving };
}

/** Each App's manifests from its own revision, after the loose ones. */
function unitManifests(
  { accepted, inventory }: State,
  { repositories, kept }: UnitSources,
  apps: AcceptedApp[],
): Manifest[] {
  const { revision, settings } = accepted as Accepted;
  const main = repositories.get(revision);
  const readable = [...(main?.apps?.values() ?? [])].filter(({ isReadable }) => isReadable);
  if (main && readable.length === apps.length && apps.every((app) => app.repository === main && app.loaded?.isReadable))
    return main.manifests;

  const origins = new Map<string | undefined, Manifest[]>([[undefined, main?.manifests ?? kept]]);
  for (const { name, repository, loaded } of apps)
    origins.set(name, (loaded?.isReadable && repository?.manifests) || kept);
  // An object that has moved out of an App which waits is still in that App's revision.
  const hasLeft = (manifest: Manifest): boolean => {
    const entry = keysOf(manifest, settings)
      .map((key) => inventory.get(key))
      .find(Boolean);
    return !!entry && entry.app !== manifest.app;
  };
  return [...new Set(origins.values())].flatMap((all) =>
    all.filter((manifest) => origins.get(manifest.app) === all && !hasLeft(manifest)),
  );
}

/** Only the cluster knows whether a kind has namespaces, so a manifest has one of two keys. */
function keysOf({ apiVersion, kind, namespace, name }: Manifest, { defaultNamespace = 'default' }: Settings): string[] {
  return [namespace || defaultNamespace, undefined].map((one) => keyOf({ apiVersion, kind, namespace: one, name }));
}
