import { digestOf } from '../../model/digest.ts';
import { isSecret } from '../../model/object.ts';
import type { Declaration } from '../../model/repository.ts';
import type { Query } from '../../planner/module.ts';
import { SourceError } from '../../source/source-error.ts';
import { deployedByHelm, firstStart, type HelmRelease, inheritance } from './adoption.ts';
import { droppedValues, markCarriedOver } from './generated/only-copy.ts';
import type { GeneratedValues } from './generated/settle.ts';
import { isReleaseHook } from './hooks.ts';
import { provesInstalled, type ReleaseObject } from './items.ts';
import { Answers, type Ask } from './lookup/answers.ts';
import { type Candidate, type Lookups, renderSeeingCluster } from './lookup/own-objects.ts';
import { declarersOf } from './release.ts';
import type { LoadedRelease } from './render.ts';
import { type RenderContext, renderItems } from './render-items.ts';
import {
  nextRevision,
  type Revision,
  recordedRevision,
  secretsToRegenerate,
  startAfter,
  wasRemoved,
} from './revision.ts';
import { ChartFailed } from './run-helm.ts';

export interface ObservedRelease extends LoadedRelease {
  items: ReleaseObject[];
  causedBy: string[];
  /** Absent while the release needs no record: its objects are then all there is to it. */
  revision?: Revision;
  /** Absent when the chart generates nothing. */
  generated?: GeneratedValues;
  /** Absent when it looks nothing up. */
  looked?: Lookups;
  /** The lookups of a pull request that got stand-ins. */
  withheld: Query[];
  /** The generated values that a new revision no longer has a place for. */
  dropped: string[];
}

/** How a release that has no standing record goes on: with a first revision, or with its objects alone. */
type Beginning = { revision: Revision; helm?: HelmRelease } | { items: ReleaseObject[] };

export async function observeRelease(release: LoadedRelease, context: RenderContext): Promise<ObservedRelease> {
  const answers = new Answers(release, context);
  context.store.startOver(release);
  try {
    return await observeWith(answers, release, context);
  } catch (error) {
    if (!(error instanceof ChartFailed) || answers.withheld.size === 0) throw error;
    const remedy =
      'Its lookups get stand-ins in a pull request. Run "trimtab plan" to see what it does with the real objects.';
    throw new ChartFailed(error.message, error.position, remedy);
  }
}

async function observeWith(answers: Answers, release: LoadedRelease, context: RenderContext): Promise<ObservedRelease> {
  const change = changeOf(release, context);
  const last = recordedRevision(context.records, release.id);
  const standing = last && !wasRemoved(last, context) ? last : undefined;
  const observed = { ...release, causedBy: declarersOf(release.id, context), dropped: [], withheld: [] };
  const beginning: Beginning = standing
    ? {
        revision:
          standing.change === change ? standing : nextRevision(release, last, startAfter(standing, context), change),
      }
    : await begin(release, { last, change, answers }, context);
  if ('items' in beginning) return { ...observed, items: beginning.items };

  const { revision, helm } = beginning;
  const regenerated = secretsToRegenerate(revision, last);
  const render = async (ask?: Ask): Promise<Candidate> => {
    const rendered = await renderItems(release, revision, ask, context);
    if (!rendered.items.some(({ again }) => again)) return rendered;
    const { keepGenerated } = await import('./generated/index.ts');
    const unhidden =
      ask && regenerated.length > 0
        ? await renderItems(
            release,
            revision,
            answers.asking(() => ({})),
            context,
          )
        : undefined;
    const generated = await keepGenerated(
      release,
      rendered.items,
      { revision, last, ask, unhidden: unhidden?.items },
      context,
    );
    return { ...rendered, generated };
  };
  const { items, generated, looked }: Candidate & { looked?: Lookups } = revision.seesCluster
    ? await renderSeeingCluster({
        revision,
        isRecorded: revision === last,
        answers,
        hidden: regenerated.map((name) => `Secret/${release.namespace}/${name}`),
        helmKeys: [...(helm?.objects.keys() ?? [])],
        render,
      })
    : await render();
  checkRegenerated(release, items, regenerated);
  if (looked) markCarriedOver(items, looked.seen.own, release.values.given);
  const current = { ...observed, items, revision, generated, looked, withheld: [...answers.withheld.values()] };
  if (revision === last) return current;
  const inherited = await inheritance(release, items, { helm, earlier: last?.inherited }, context);
  return {
    ...current,
    revision: { ...revision, ...(inherited && { inherited }) },
    dropped: last ? await droppedValues(items, context) : [],
  };
}

function changeOf({ chart, values, spec }: LoadedRelease, { keyedDigest }: RenderContext): string {
  return (values.redacted ? keyedDigest : digestOf)([chart.substance, values.given, spec.regenerate ?? {}]);
}

async function begin(
  release: LoadedRelease,
  { last, change, answers }: { last?: Revision; change: string; answers: Answers },
  context: RenderContext,
): Promise<Beginning> {
  const { traits, spec, declaration } = release;
  const install = nextRevision(release, last, { event: 'install', asUpgrade: false }, change);
  const needsRecord = (items: ReleaseObject[]): boolean =>
    !!last ||
    !!release.takenVersion ||
    traits.tellsUpgrades ||
    !!spec.dependsOn?.length ||
    items.some((item) => item.again || isReleaseHook(item));
  const unlessFailed = (error: unknown): undefined => {
    if (!(error instanceof ChartFailed)) throw error;
  };
  // Release 0.1.0 showed no chart the cluster. What it applied stays as it is until it changes.
  if (traits.needsCluster && context.isAccepted(declaration as unknown as Declaration) && !needsRecord([])) {
    const items = (await renderItems(release, install, undefined, context).catch(unlessFailed))?.items ?? [];
    const listed = items.filter(({ events, isDefinition }) => !events && !isDefinition);
    if (listed.length > 0 && !needsRecord(items) && listed.every(context.isApplied)) return { items };
  }

  const ask = traits.needsCluster ? answers.asking(() => ({})) : undefined;
  const items = await renderItems(release, install, ask, context).then(
    (rendered) => rendered.items,
    async (error) => {
      // A chart may refuse to be installed over its own objects.
      if (ask && error instanceof ChartFailed && (await deployedByHelm(release, context))) return [];
      throw error;
    },
  );
  const isOurs = items.some((item) => provesInstalled(item) && context.inventory.has(item.key));
  const helm = isOurs ? undefined : await deployedByHelm(release, context);
  if (!traits.needsCluster && !needsRecord(items) && !(await inheritance(release, items, { helm }, context)))
    return { items };
  const start = isOurs
    ? ({ event: 'upgrade', asUpgrade: true } as const)
    : await firstStart(release, items, helm, context);
  return { revision: nextRevision(release, last, start, change), helm };
}

/** A misspelt name would promise a renewal, and leave the old values in place. */
function checkRegenerated({ declaration }: LoadedRelease, items: ReleaseObject[], names: string[]): void {
  const generated = items
    .filter(({ object, again }) => again && isSecret(object))
    .map(({ object }) => object.metadata.name);
  const unknown = names.find((name) => !generated.includes(name));
  if (unknown === undefined) return;
  throw new SourceError(
    `The chart generates nothing in a Secret "${unknown}".`,
    declaration.locate(['spec', 'regenerate', unknown]),
    generated.length > 0 ? `Name one of these: ${generated.join(', ')}.` : 'Remove it from regenerate.',
  );
}
