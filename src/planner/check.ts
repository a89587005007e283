import type { Problem } from '../model/problem.ts';
import type { Repository } from '../model/repository.ts';
import { type Settings, settingsOf } from '../model/settings.ts';
import { place, wantedByManifest } from './desired.ts';
import { readDirectives } from './directives.ts';
import { Definitions } from './kinds.ts';
import type { Declared, ModuleEntry } from './module.ts';
import { checkPolicies } from './policies.ts';

/** What a module gets to see of a repository. */
export function declaredFor(entry: ModuleEntry, repository: Repository, settings: Settings): Declared {
  return {
    installation: repository.installation.name,
    settings,
    declarations: repository.declarations.filter(({ kind }) => entry.kinds.includes(kind)),
    manifests: repository.manifests,
    files: repository.files,
  };
}

/** Every problem that a plan would find and that needs no cluster. */
export async function checkRepository(repository: Repository, modules: ModuleEntry[]): Promise<Problem[]> {
  const settings = settingsOf(repository.installation.value);
  const wanted = repository.manifests.map(wantedByManifest);
  const definitions = new Definitions(wanted);
  const { desired, problems } = place(wanted, settings, ({ ref }) => ({ namespaced: definitions.isNamespaced(ref) }));

  const inUse = modules.filter(({ kinds }) => repository.declarations.some(({ kind }) => kinds.includes(kind)));
  const ofModules = await Promise.all(
    inUse.map(async (entry) => (await entry.load()).validate?.(declaredFor(entry, repository, settings)) ?? []),
  );
  const isPartial = inUse.length > 0 || problems.length > 0;
  return [
    ...problems,
    ...readDirectives(desired, isPartial).problems,
    ...(await checkPolicies(repository)),
    ...ofModules.flat(),
  ];
}
