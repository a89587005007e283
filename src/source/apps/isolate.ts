import { appOf, type Problem } from '../../model/problem.ts';
import type { Declaration, Departed, LoadedApp, Repository } from '../../model/repository.ts';
import { filesOf } from '../files.ts';
import { findMisnamed } from '../misnamed.ts';
import type { Decrypt } from '../sops/sealed.ts';
import { foreignValues } from './confinement.ts';
import type { LiveInputs } from './live-inputs.ts';
import type { AppReading } from './reading.ts';

interface Loading {
  readings: ReadonlyMap<string, AppReading>;
  live: LiveInputs;
  decrypt: Decrypt;
}

/** Takes the Apps that have problems out of the repository, and gives the problems that belong to none. */
export function isolate(
  repository: Repository,
  all: Problem[],
  { readings, live, decrypt }: Loading,
): { repository: Repository; problems: Problem[] } {
  const trespasses = repository.declarations.flatMap((one) =>
    foreignValues(one, readings.get(one.app ?? '')?.confinement ?? {}),
  );
  const problems = [...all.filter((problem) => appOf(problem)), ...trespasses];
  const unreadable = new Set(problems.map(appOf));
  const apps = new Map<string, LoadedApp>([...unreadable].map((name) => [name as string, { isReadable: false }]));
  for (const [name, { built, confinement }] of readings) {
    apps.set(name, { isReadable: !unreadable.has(name), resolved: built?.remotes?.resolved, ...confinement });
  }
  const builds = new Map(
    [...readings].map(([name, { built }]) => [
      name,
      { walked: built?.walked, source: built?.source, remotes: built?.remotes },
    ]),
  );
  const withFiles = (declaration: Declaration): Declaration => {
    const source = builds.get(declaration.app ?? '')?.source;
    return source ? { ...declaration, files: filesOf(source.tree, decrypt) } : declaration;
  };
  const misnamedIn = async (app: string | undefined, departed: Departed[]): Promise<Problem[]> => {
    const own = departed.filter((one) => one.app === app);
    const walked = builds.get(app ?? '')?.walked;
    const found = await (app ? walked && findMisnamed(walked, own) : repository.findMisnamed?.(own));
    return (found ?? []).map((problem) => ({ ...problem, app }));
  };
  const hasMoved = async (): Promise<boolean> => {
    const answers = [...builds.values()].map(({ remotes }) => remotes?.hasMoved());
    return (await Promise.all(answers)).includes(true);
  };
  return {
    problems: all.filter((problem) => !appOf(problem)),
    repository: {
      ...repository,
      manifests: repository.manifests.filter(({ app }) => !app || !unreadable.has(app)),
      declarations: repository.declarations
        .filter(({ kind, name, app }) => (kind === 'App' ? !unreadable.has(name) : !app || !unreadable.has(app)))
        .map(withFiles),
      apps,
      problems,
      liveInputs: [...live.refs, ...[...readings.values()].flatMap(({ sourceSecrets }) => sourceSecrets)],
      // What made an App unreadable, such as a missing key, may have passed.
      isCurrent: async (isThorough) =>
        (await live.areCurrent()) &&
        (await repository.isCurrent?.(isThorough)) !== false &&
        !(isThorough && (unreadable.size > 0 || (await hasMoved()))),
      async findMisnamed(departed) {
        const owners = [...new Set(departed.map(({ app }) => app))];
        return (await Promise.all(owners.map((app) => misnamedIn(app, departed)))).flat();
      },
    },
  };
}
