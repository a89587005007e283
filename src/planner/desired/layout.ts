import { isDeepStrictEqual } from 'node:util';
import type { Discovery } from '../../kube/discovery.ts';
import type { Problem } from '../../model/problem.ts';
import type { Repository } from '../../model/repository.ts';
import type { DesiredObject } from '../module.ts';
import type { Planning } from '../planning.ts';
import { declarationFinder } from './declared-dependencies.ts';
import { type Desired, fromManifest, fromModule, place, possibleKeysOf } from './desired.ts';
import { type Directives, readDirectives } from './directives.ts';
import { KindProviders, type Provider } from './kind-providers.ts';
import { Definitions } from './kinds.ts';
import type { ModuleRun } from './run-modules.ts';
import { ServedKinds } from './served-kinds.ts';

/** Where each desired object goes and what its annotations ask for. No live object plays a part. */
export interface Layout {
  desired: Desired[];
  /** The manifests that are run in a sync, and not kept applied. */
  hooks: Desired[];
  /** Some manifest has an annotation for hooks or waves. */
  hasSyncMarks: boolean;
  /** The ids of the objects that have been placed. */
  ids(): ReadonlySet<string>;
  unplaced: string[];
  /** The inventory keys of what suspended Apps declare. */
  resting?: string[];
  directives: Map<string, Directives>;
  definitions: Definitions;
  /** By step id, for each object whose kind is neither served nor has a declared CRD: what will bring the kind. */
  providers: ReadonlyMap<string, Provider[]>;
  problems: Problem[];
}

/** The agent plans one repository again for every hand edit, and laying it out would be most of the work. */
const lastLayouts = new WeakMap<Repository, { discovery: Discovery; runs: ModuleRun[]; layout: Layout }>();

/** A module runs again for each repair of one of its objects, and a chart's are then the very same ones. */
function asksTheSame(run: ModuleRun, last: ModuleRun): boolean {
  if (run === last) return true;
  const [objects, before] = [run.result.objects ?? [], last.result.objects ?? []];
  const isSame = ({ object, json: _, ...details }: DesiredObject, index: number): boolean => {
    const { object: earlier, json: __, ...others } = before[index] as DesiredObject;
    return object === earlier && !!details.asManifest && isDeepStrictEqual(details, others);
  };
  const isQuiet = [run, last].every(
    ({ failed, result }) => !failed && !result.tasks?.length && !result.problems?.length,
  );
  return isQuiet && objects.length > 0 && objects.length === before.length && objects.every(isSame);
}

export function layOut(planning: Planning, repository: Repository, runs: ModuleRun[]): Layout {
  const { settings, discovery } = planning;
  const last = lastLayouts.get(repository);
  const isSame =
    last?.runs.length === runs.length && runs.every((run, index) => asksTheSame(run, last.runs[index] as ModuleRun));
  if (isSame && last.discovery === discovery) return last.layout;

  const declared = [
    ...repository.manifests.map(fromManifest),
    ...runs.flatMap(({ name, rights, result }) =>
      (result.objects ?? []).map((object) => fromModule(name, rights, object)),
    ),
  ];
  const definitions = new Definitions(declared);
  const kinds = new ServedKinds(discovery, definitions, declared, settings);
  const placement = place(declared, settings, kinds.lookUp, planning.state.inventory);
  const { directives, ...annotated } = readDirectives(
    placement.desired,
    placement.unplaced.length > 0 || !!repository.problems?.length || runs.some(({ failed }) => failed),
    declarationFinder(runs, placement.desired),
  );

  const unserved = placement.desired.filter(({ resource, ref }) => !resource && !definitions.of(ref));
  const finder =
    unserved.length > 0 ? new KindProviders(planning, { ...placement, directives, kinds, runs }) : undefined;
  const providers = new Map<string, Provider[]>();
  const refused = new Set<Desired>();
  for (const one of unserved) {
    const found = finder?.of(one);
    if (found) providers.set(one.id, found);
    else refused.add(one);
  }
  const hasSyncMarks = [...directives.values()].some(({ wave }) => wave !== undefined);
  const isHook = ({ id }: Desired): boolean => hasSyncMarks && directives.get(id)?.phases !== undefined;
  const desired = placement.desired.filter((one) => !refused.has(one) && !isHook(one));

  const isPartial = !!repository.problems?.length || runs.some(({ result }) => !!result.problems?.length);
  const layout = {
    desired,
    hooks: hasSyncMarks ? placement.desired.filter(isHook) : [],
    hasSyncMarks,
    ids: lazyIds(desired),
    unplaced: [...placement.unplaced, ...[...refused].flatMap(possibleKeysOf)],
    directives,
    definitions,
    providers,
    problems: [
      ...placement.problems,
      ...[...refused].map((one) => ({ ...kinds.problemOf(one, isPartial), target: one.key, app: one.details.app })),
      ...annotated.problems,
    ],
  };
  // Whether a kind is still to come depends on what has been applied.
  if (unserved.length === 0) lastLayouts.set(repository, { discovery, runs, layout });
  return layout;
}

/** A closure made in `layOut` would keep all of its variables alive with the layout. */
function lazyIds(desired: Desired[]): Layout['ids'] {
  let ids: Set<string> | undefined;
  return () => {
    ids ??= new Set(desired.map(({ id }) => id));
    return ids;
  };
}
