import { keyOf } from '../../model/object.ts';
import type { Notice, Problem } from '../../model/problem.ts';
import type { Manifest, Repository } from '../../model/repository.ts';
import { settingsOf } from '../../model/settings.ts';
import { isApp } from '../declarations.ts';
import type { Documents } from '../documents.ts';
import type { SharedRuns } from '../kustomize/shared-runs.ts';
import { limits } from '../limits.ts';
import { checkAppCount, checkObjectCount } from '../part.ts';
import { SourceError } from '../source-error.ts';
import { coalescingReads } from '../tree/coalesce.ts';
import type { Opened } from '../tree/tree.ts';
import { withoutClaimed } from './claims.ts';
import type { AppContext } from './context.ts';
import { isolate } from './isolate.ts';
import { LiveInputs } from './live-inputs.ts';
import { AppReading, type FindSupply } from './reading.ts';

export interface LoadedApps {
  /** The loose ones that no App has taken, then each App's. */
  documents: Documents;
  /** The files of this repository that Apps have read. */
  read: string[];
  /** Takes the Apps that have problems out of the repository, and gives the problems that belong to none. */
  isolate(repository: Repository, problems: Problem[]): { repository: Repository; problems: Problem[] };
}

/** One level of Apps takes up to four: two to claim its files, one to build, and one to ask the cluster for variables. */
const maximumRounds = 6 * limits.appNesting;

/** Works in rounds: builds the Apps that are known, and looks for more among their documents, until nothing changes. */
export async function loadApps(loose: Documents, given: AppContext, opened: Opened): Promise<LoadedApps> {
  let runs: Promise<SharedRuns> | undefined;
  const sharedRuns = (): Promise<SharedRuns> => {
    runs ??= import('../kustomize/shared-runs.ts').then(({ SharedRuns }) => new SharedRuns(given.signal));
    return runs;
  };
  const context = { ...given, tree: coalescingReads(given.tree), sharedRuns };
  const interpret = context.installation.value.spec.interpret?.length
    ? await (await import('../interpret/index.ts')).interpreterFor(context, opened)
    : undefined;
  const live = new LiveInputs(context);
  let readings = new Map<string, AppReading>();
  let unclaimed = loose;
  /** The Apps among all loose files. Each keeps its folder while the App that may declare it is still to be built. */
  let expected: Manifest[] | undefined;

  for (let round = 0; round < maximumRounds; round++) {
    const gathered = joined([unclaimed, ...[...readings.values()].map(({ documents }) => documents)]);
    checkObjectCount(gathered.manifests.length);
    const interpreted = await interpret?.(gathered.manifests, readings);
    const documents = interpreted ? joined([{ ...gathered, manifests: [] }, interpreted]) : gathered;
    const apps = firstOfEachName(documents.manifests.filter(isApp));

    expected ??= apps;
    const names = new Set(apps.map(({ name }) => name));
    const absent = expected.filter(({ name }) => !names.has(name));
    const rest = withoutClaimed(loose, [...apps, ...absent], readings, context.installation);
    const wereClaimsKnown =
      rest.manifests.length === unclaimed.manifests.length &&
      rest.problems.length === unclaimed.problems.length &&
      rest.notices.length === unclaimed.notices.length;
    unclaimed = rest;
    if (!wereClaimsKnown) continue;

    const before = readings;
    readings = await readingsOf(apps, before, context, live);
    const all = [...readings.values()];
    const find = supplyFinder(gathered.manifests, context);
    const finish = async (inputs?: LiveInputs): Promise<boolean> =>
      (await Promise.all(all.map((reading) => reading.finish(find, inputs)))).includes(true);
    const areOthers = before.size !== readings.size || all.some((one) => before.get(one.document.name) !== one);
    // The cluster is asked only once no round can bring anything more.
    if ((await finish()) || areOthers || (await finish(live))) continue;
    expected = [];
    if (absent.length > 0) continue;
    return {
      documents,
      read: all.flatMap(({ built }) => (built?.source ? [] : (built?.walked?.read ?? []))),
      isolate: (repository, problems) => isolate(repository, problems, { readings, live, decrypt: context.decrypt }),
    };
  }
  const message = `Apps still declare or change each other after ${maximumRounds} rounds of building.`;
  throw new SourceError(message, undefined, "Look for Apps whose folders hold each other's declarations.");
}

function joined(all: Documents[]): Documents {
  return {
    manifests: all.flatMap(({ manifests }) => manifests),
    problems: all.flatMap(({ problems }) => problems),
    notices: all.flatMap(({ notices }): Notice[] => notices),
  };
}

function firstOfEachName(apps: Manifest[]): Manifest[] {
  const byName = new Map<string, Manifest>();
  for (const app of apps) if (!byName.has(app.name)) byName.set(app.name, app);
  checkAppCount(byName.size);
  return [...byName.values()];
}

/** An Application that a set generates is translated later than the Applications in its folder. */
function parentsFirst(apps: Manifest[]): Manifest[] {
  const waiting = new Map(apps.map((app) => [app.name, app]));
  const withAncestors = (name = ''): Manifest[] => {
    const app = waiting.get(name);
    waiting.delete(name);
    return app ? [...withAncestors(app.app), app] : [];
  };
  return apps.flatMap(({ name }) => withAncestors(name));
}

/** An App is built again only if its declaration, or the App that declares it, has changed since the last round. */
async function readingsOf(
  apps: Manifest[],
  before: ReadonlyMap<string, AppReading>,
  context: AppContext,
  live: LiveInputs,
): Promise<Map<string, AppReading>> {
  const readings = new Map<string, AppReading>();
  const building: Promise<void>[] = [];
  for (const app of parentsFirst(apps)) {
    const [known, parent] = [before.get(app.name), readings.get(app.app ?? '')];
    // What a parent gave before it changed or left is out of date, and is gone in the next round.
    if (app.app && (!parent || parent !== before.get(app.app))) continue;
    const isSame =
      known?.document.json === app.json && known.document.app === app.app && known.document.sensitive === app.sensitive;
    const reading = known && isSame ? known : new AppReading(app, context);
    if (reading !== known) building.push(reading.build(parent, live));
    readings.set(app.name, reading);
  }
  await Promise.all(building);
  return readings;
}

/** An App may take variables from an object that it declares itself, which counts as it is written. */
function supplyFinder(manifests: Manifest[], { installation }: AppContext): FindSupply {
  const { defaultNamespace = 'default' } = settingsOf(installation.value);
  const keyOfManifest = (one: Manifest): string => keyOf({ ...one, namespace: one.namespace ?? defaultNamespace });
  const canSupply = ({ apiVersion, kind }: Manifest): boolean =>
    apiVersion === 'v1' && (kind === 'Secret' || kind === 'ConfigMap');
  let byKey: Map<string, Manifest> | undefined;
  return ({ ref }, own) => {
    // Of two Apps that declare it, the outer one counts.
    byKey ??= new Map(
      manifests
        .filter(canSupply)
        .map((one) => [keyOfManifest(one), one] as const)
        .reverse(),
    );
    return own.find((one) => canSupply(one) && keyOfManifest(one) === keyOf(ref)) ?? byKey.get(keyOf(ref));
  };
}
