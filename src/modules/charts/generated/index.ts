import { refOf } from '../../../model/object.ts';
import { isReleaseHook } from '../hooks.ts';
import type { ReleaseObject } from '../items.ts';
import type { Ask } from '../lookup/answers.ts';
import type { LoadedRelease } from '../render.ts';
import type { RenderContext } from '../render-items.ts';
import { type Revision, secretsToRegenerate } from '../revision.ts';
import { runsBaseCode } from '../untrusted.ts';
import type { Replay } from './derived.ts';
import { generatedFields } from './fields.ts';
import { isHashOutdated } from './hashes.ts';
import { type GeneratedValues, settle } from './settle.ts';

interface KeepOptions {
  revision: Revision;
  last?: Revision;
  ask?: Ask;
  /** The items as they are when the chart finds the Secrets that are to be regenerated. */
  unhidden?: ReleaseObject[];
}

/** Changes the items so that what the chart generates anew in each render stays as it is in the cluster. */
export async function keepGenerated(
  release: LoadedRelease,
  items: ReleaseObject[],
  { revision, last, ask, unhidden }: KeepOptions,
  context: RenderContext,
): Promise<GeneratedValues> {
  const varying = items.filter((item) => item.again && (!item.events || isReleaseHook(item)));
  const [remembered = {}] = await Promise.all([
    context.outputs(release.id),
    ...varying.map(async (item) => {
      item.live = await context.live.get(refOf(item.object));
    }),
  ]);
  const isUnchanged = remembered.change === revision.change;
  const stillVarying = unhidden?.flatMap(({ key, object, again }) =>
    again ? generatedFields(object, again, undefined).map(({ path }) => `${key} ${path}`) : [],
  );
  // A pull request's own templates could spell out the values that they are given.
  const isTrusted = !context.untrusted || (await runsBaseCode(release));
  const replay = async (): Promise<Replay> => (await import('./replay.ts')).replayOf(release, revision, ask, context);
  const { outputs, isNew, ...risks } = await settle(varying, {
    task: release.id,
    remembered,
    isUnchanged,
    isUpgrade: revision.event === 'upgrade',
    regenerate: secretsToRegenerate(revision, last),
    followsRegenerated: (key, path) => stillVarying?.includes(`${key} ${path}`) === false,
    isOutdated: (...hashes) => isHashOutdated(release.values.given, ...hashes),
    replay: isTrusted ? replay : undefined,
  });
  return { outputs: { ...outputs, change: revision.change }, isNew: isNew || !isUnchanged, ...risks };
}
