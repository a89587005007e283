import type { Installation } from '../../../generated/installation.ts';
import { groupBy } from '../../../model/group-by.ts';
import { canonicalJson, parseJson } from '../../../model/json.ts';
import { describe, groupOf, type KubeObject } from '../../../model/object.ts';
import type { Declaration, Manifest } from '../../../model/repository.ts';
import { waveOf } from '../../../model/sync-marks.ts';
import { isApp } from '../../declarations.ts';
import { limits } from '../../limits.ts';
import { checkAppCount } from '../../part.ts';
import type { Tree } from '../../tree/tree.ts';
import { appName, type Context, shortened } from '../context.ts';
import { Foreign, Refusal } from '../foreign.ts';
import { misspeltKinds } from '../misspelt.ts';
import { attempt, declaredTwice, joined, type Translation } from '../outcome.ts';
import { here } from '../this-repository.ts';
import { argoNamespace, isForThisCluster, translateApplication } from './application.ts';
import { rolloutStepOf, setAppName, translateApplicationSet } from './application-set.ts';
import { application, applicationSet, appProject, argoTables } from './fields.ts';
import { projectNotices } from './projects.ts';

const groups = Object.fromEntries(Object.keys(argoTables).map((kind) => [kind, 'argoproj.io']));

export function isArgoObject({ apiVersion, kind }: Manifest): boolean {
  return Object.hasOwn(argoTables, kind) && groupOf(apiVersion) === 'argoproj.io';
}

const unitName = (document: Manifest): string =>
  document.kind === 'ApplicationSet' ? setAppName(document) : appName(document, argoNamespace);

/**
 * The documents with Argo CD's objects replaced by what they stand for. A set or a chart may give more of them, so it
 * goes on level by level.
 */
export async function interpretArgo(all: Manifest[], context: Context): Promise<Translation> {
  const known = new Map<string, Manifest>();
  const sets = new Map<string, Manifest>();
  const projects = new Map<string, Manifest>();
  const results: Translation[] = [];
  let level = all;
  const apps = new Set<string>();
  // It ends once it has given the first App that is nested too deeply, which the loader refuses.
  for (let depth = 0; level.length > 0 && depth <= limits.appNesting + 1; depth++) {
    for (const { name } of level.filter(isApp)) apps.add(name);
    checkAppCount(apps.size);
    const units: Manifest[] = [];
    results.push({
      documents: level.filter((document) => !isArgoObject(document)),
      problems: misspeltKinds(level, groups),
    });
    for (const document of level.filter(isArgoObject)) {
      const key = `${document.kind} ${appName(document, argoNamespace)}`;
      const earlier = known.get(key);
      // An Application whose folder holds its own file finds itself again.
      if (earlier && document.app !== unitName(document))
        results.push({ documents: [], problems: [declaredTwice(earlier, document)] });
      if (earlier) continue;
      known.set(key, document);
      if (document.kind === 'AppProject') projects.set(document.name, document);
      else units.push(document);
      if (document.kind === 'ApplicationSet') sets.set(unitName(document), document);
    }
    const earlierOf = ordering(units, sets, context);
    const translations = await Promise.all(
      units.map((document) => translate(document, projects, earlierOf(document), context)),
    );
    results.push(...translations.map((one) => ({ ...one, documents: [] })));
    level = translations.flatMap(({ documents }) => documents);
  }
  for (const document of projects.values()) {
    // The Applications of a faulty project report it.
    const notices = unlessRefused(() => projectNotices(new Foreign(document, appProject, argoNamespace)));
    results.push({ documents: [], notices });
  }
  return joined(results);
}

/** Argo CD renders a folder that is a chart, so the Installation's is read as the source of an Application. */
export function rootApplication(
  { name, position }: Declaration<Installation>,
  tree: Tree,
  { folder, installation }: Context,
): Manifest[] {
  if (!tree.entries(folder).has('Chart.yaml')) return [];
  const ref = { apiVersion: 'argoproj.io/v1alpha1', kind: 'Application', name: `${name}.root` };
  const spec = {
    source: { repoURL: here, path: folder, helm: { releaseName: shortened(name) } },
    destination: { name: installation.spec.destinations?.[0] ?? 'in-cluster', namespace: argoNamespace },
    syncPolicy: { automated: { prune: true } },
  };
  const json = canonicalJson({ apiVersion: ref.apiVersion, kind: ref.kind, metadata: { name: ref.name }, spec });
  return [{ ...ref, json, position, locate: () => position }];
}

function translate(
  document: Manifest,
  projects: Map<string, Manifest>,
  after: string[],
  context: Context,
): Promise<Translation> {
  const app = unitName(document);
  if (document.kind === 'ApplicationSet') {
    return attempt(document, { ...context, app }, () =>
      context.once(document, [], () =>
        translateApplicationSet(new Foreign(document, applicationSet, argoNamespace), context),
      ),
    );
  }
  const pathField = document.json.includes('"sources":[') ? ['spec', 'sources', 0, 'path'] : ['spec', 'source', 'path'];
  return attempt(document, { ...context, app, pathField }, async () => {
    const object = new Foreign(document, application, argoNamespace);
    if (!isForThisCluster(object, context))
      return {
        documents: [],
        notices: [
          { message: `${describe(document)} is for another cluster, and is left out.`, position: document.position },
        ],
      };
    const declared = projects.get(object.spec.project ?? '');
    const project = declared && new Foreign(declared, appProject, argoNamespace);
    return context.once(document, [declared?.json, after], () =>
      translateApplication(object, { project, after }, context),
    );
  });
}

/** For each unit, the Apps beside it that are in the wave, or the step of a rollout, before its own. */
function ordering(units: Manifest[], sets: Map<string, Manifest>, context: Context): (document: Manifest) => string[] {
  const rankOf = (document: Manifest): number | undefined => {
    const { metadata } = parseJson<KubeObject>(document.json);
    const set = sets.get(document.app ?? '');
    return set
      ? rolloutStepOf(new Foreign(set, applicationSet, argoNamespace), metadata.labels)
      : waveOf(metadata.annotations);
  };
  const ranks = new Map(units.map((document) => [document, rankOf(document)]));
  const isHere = (document: Manifest): boolean =>
    document.kind !== 'Application' ||
    unlessRefused(() => isForThisCluster(new Foreign(document, application, argoNamespace), context)) !== false;
  // Ranks are few, so each App's units are sorted into them once.
  const stages = new Map(
    [...groupBy(units, ({ app }) => app ?? '')].map(([app, beside]) => {
      const ranked = beside.filter((one) => ranks.get(one) !== undefined && isHere(one));
      return [app, [...groupBy(ranked, (one) => String(ranks.get(one)))].sort(([a], [b]) => Number(a) - Number(b))];
    }),
  );
  return (document) => {
    const own = ranks.get(document) ?? Number.NEGATIVE_INFINITY;
    const [, before = []] = stages.get(document.app ?? '')?.findLast(([rank]) => Number(rank) < own) ?? [];
    return before.map(unitName);
  };
}

function unlessRefused<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    if (error instanceof Refusal) return undefined;
    throw error;
  }
}
