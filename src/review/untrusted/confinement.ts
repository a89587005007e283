import type { Problem } from '../../model/problem.ts';
import type { Repository } from '../../model/repository.ts';
import { settingsOf } from '../../model/settings.ts';
import type { Declared } from '../../planner/module.ts';
import type { ModuleEntry } from '../../planner/module-entry.ts';
import { declaredFor } from '../../planner/validate.ts';

/** The repository of a pull request, after each module has made its own declarations safe to plan. */
export async function confine(
  proposed: Repository,
  base: Repository,
  modules: ModuleEntry[],
): Promise<{ repository: Repository; problems: Problem[] }> {
  let { declarations, notices } = proposed;
  const problems: Problem[] = [];
  for (const entry of modules.filter((one) => declares(proposed, one))) {
    const confined = await (await entry.load()).confine?.(declaredIn(proposed, entry), declaredIn(base, entry));
    if (!confined) continue;
    declarations = [...declarations.filter(({ kind }) => !entry.kinds.includes(kind)), ...confined.declarations];
    notices = [...notices, ...confined.notices];
    problems.push(...confined.problems);
  }
  return { repository: { ...proposed, declarations, notices }, problems };
}

/** A pull request cannot start an inspection of its own accord: the base branch must declare the module too. */
export async function mayInspect(proposed: Repository, base: Repository, modules: ModuleEntry[]): Promise<boolean> {
  const inBoth = modules.filter((entry) => declares(proposed, entry) && declares(base, entry));
  return (await Promise.all(inBoth.map((entry) => entry.load()))).some(({ inspect }) => inspect);
}

function declares({ declarations }: Repository, { kinds }: ModuleEntry): boolean {
  return declarations.some(({ kind }) => kinds.includes(kind));
}

function declaredIn(repository: Repository, entry: ModuleEntry): Declared {
  return declaredFor(entry, repository, settingsOf(repository.installation.value));
}
