import type { Notice, Problem } from '../model/problem.ts';
import type { Repository } from '../model/repository.ts';
import { type Settings, settingsOf } from '../model/settings.ts';
import { fromManifest, place } from './desired/desired.ts';
import { readDirectives } from './desired/directives.ts';
import { Definitions } from './desired/kinds.ts';
import { markNotices } from './hooks/notices.ts';
import type { Declared } from './module.ts';
import type { ModuleEntry } from './module-entry.ts';
import { checkPolicies, declaredPolicies } from './policy/policies.ts';
import { checkDataKinds } from './risks/data-kinds.ts';

/** What a module gets to see of a repository. */
export function declaredFor(entry: ModuleEntry, repository: Repository, settings: Settings): Declared {
  return {
    installation: repository.installation.name,
    settings,
    declarations: repository.declarations.filter(({ kind }) => entry.kinds.includes(kind)),
    manifests: repository.manifests,
    apps: repository.apps,
    liveInputs: repository.liveInputs,
    filesOf: (declaration) => declaration?.files ?? repository.files,
  };
}

/** Every problem that a plan would find and that needs neither a cluster nor a network. */
export async function checkRepository(
  repository: Repository,
  modules: ModuleEntry[],
): Promise<{ problems: Problem[]; notices: Notice[] }> {
  const settings = settingsOf(repository.installation.value);
  const inUse = modules.filter(({ kinds }) => repository.declarations.some(({ kind }) => kinds.includes(kind)));
  const ofModules = await Promise.all(
    inUse.map(async (entry) => {
      const [module, declared] = [await entry.load(), declaredFor(entry, repository, settings)];
      const problems = (await module.validate?.(declared)) ?? [];
      const rendered = problems.length === 0 ? await module.manifests?.(declared, { download: false }) : undefined;
      return rendered ?? { manifests: [], problems, notices: [] };
    }),
  );

  const objects = [...repository.manifests, ...ofModules.flatMap(({ manifests }) => manifests)].map(fromManifest);
  const own = new Set(repository.manifests.map(({ json }) => json));
  const definitions = new Definitions(objects);
  const { desired, problems } = place(objects, settings, ({ ref }) => ({ namespaced: definitions.isNamespaced(ref) }));
  const { directives, ...annotated } = readDirectives(
    desired,
    inUse.some(({ name }) => name !== 'apps') || !!repository.problems?.length || problems.length > 0,
  );
  return {
    problems: [
      ...(repository.apps ? (await import('./apps/check.ts')).checkApps(repository, desired) : []),
      ...problems,
      ...annotated.problems,
      ...(await checkSafeguards(repository)),
      ...ofModules.flatMap((found) => found.problems),
    ],
    notices: [
      ...repository.notices,
      ...markNotices(
        desired.filter(({ json }) => own.has(json)),
        directives,
      ),
      ...(repository.problems ?? []).filter(({ type }) => type === 'unknown'),
      ...ofModules.flatMap(({ notices }) => notices),
    ],
  };
}

/** What built-in policies will deny, unless the repository replaces them. Apart from problems: a person can allow it. */
export async function checkRefusals(repository: Repository, modules: ModuleEntry[]): Promise<Problem[]> {
  const settings = settingsOf(repository.installation.value);
  const replaced = declaredPolicies(repository).map(({ name }) => name);
  const found = await Promise.all(
    modules.map(async (entry) => {
      const declared = declaredFor(entry, repository, settings);
      return declared.declarations.length > 0 ? ((await entry.load()).refusals?.(declared) ?? []) : [];
    }),
  );
  return found.flat().filter(({ policy }) => !replaced.includes(policy));
}

/** Whether the policies compile and the sync windows parse. Most repositories have neither, and load no parser. */
export async function checkSafeguards(repository: Repository): Promise<Problem[]> {
  const { installation } = repository;
  const windows = installation.value.spec.sync?.windows
    ? (await import('../model/window.ts')).checkWindows(installation)
    : [];
  return [...windows, ...(await checkDataKinds(installation)), ...(await checkPolicies(repository))];
}
