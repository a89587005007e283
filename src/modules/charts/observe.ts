import { ApiError, ConnectionError } from '../../kube/api-error.ts';
import { readingOnce } from '../../kube/read-once.ts';
import { isDefinition } from '../../model/defined-kinds.ts';
import type { Problem } from '../../model/problem.ts';
import type { ModulePlan, ObserveContext } from '../../planner/module.ts';
import { Capabilities } from './capabilities.ts';
import { checkHooks } from './check-hooks.ts';
import { generatedSecretsAmong } from './generated/only-copy.ts';
import { dueHooks } from './hooks.ts';
import { refuseInterpreted } from './interpreted.ts';
import { type ObservedRelease, observeRelease } from './observe-release.ts';
import { accessOf, prepare, problemWith } from './prepare.ts';
import { type Release, releasesOf } from './release.ts';
import { RenderStore } from './render-store.ts';
import { SettledReleases } from './settled.ts';
import { observeRemoved, type RemovedRelease } from './uninstall.ts';

export interface Observed {
  releases: ObservedRelease[];
  removed: RemovedRelease[];
  /** The keys of the Secrets with generated values that no release lists any more. */
  leavingSecrets: string[];
  memos: ModulePlan['memos'];
  problems: Problem[];
}

export async function observe(given: ObserveContext): Promise<Observed> {
  const live = readingOnce(given.live);
  const context = { ...given, live };
  const access = accessOf(context);
  const problems: Problem[] = [];
  const each = async <T extends Release, U>(releases: T[], work: (release: T) => Promise<U>): Promise<U[]> => {
    const results = await Promise.allSettled(releases.map(work));
    return results.flatMap((result, index) => {
      if (result.status === 'fulfilled') return [result.value];
      const isOutage = result.reason instanceof ApiError || result.reason instanceof ConnectionError;
      problems.push(problemWith(releases[index] as T, result.reason, isOutage));
      return [];
    });
  };

  const served = Capabilities.of(await live.discovery(), context.manifests);
  const [declared, store, settled] = [
    releasesOf(context),
    new RenderStore(context),
    new SettledReleases(context, served),
  ];
  const first = await each(declared, async (release) => {
    const known = settled.find(release);
    if (known) return known;
    const prepared = await prepare(release, access, (chart) => store.traitsOf(release, chart));
    const seen = { ...context, capabilities: served, store };
    const taken = release.spec.storageNamespace
      ? await (await import('./taken-version.ts')).withTakenVersion(prepared, seen)
      : prepared;
    return settled.keep(await observeRelease(taken, seen));
  });
  const definitions = first.flatMap((release) =>
    release.items
      .filter(({ object }) => isDefinition(object) && served.with([object]) !== served)
      .map((item) => ({ release, item })),
  );
  const rendered = await each(first, async (release) => {
    // As in Helm, a chart sees the kinds of its crds/ folder, but not those of its templates.
    const visible = definitions.filter((other) => other.item.isDefinition || other.release !== release);
    const coming = served.with(visible.map(({ item }) => item.object));
    return coming === served ? release : observeRelease(release, { ...context, capabilities: coming, store });
  });
  const releases = await each(rendered, async (release) => {
    refuseInterpreted(release.items, context.settings);
    if (release.revision) await checkHooks(dueHooks(release, release.revision, context), context);
    return release;
  });
  const listed = new Set(releases.flatMap(({ items }) => items.map(({ key }) => key)));
  const unlisted = [...context.inventory].filter((key) => !listed.has(key));
  const leavingSecrets = problems.length > 0 ? [] : await generatedSecretsAmong(unlisted, context);
  const memos = await store.memos(declared, releases);
  return { releases, removed: await observeRemoved(context), leavingSecrets, memos, problems };
}
