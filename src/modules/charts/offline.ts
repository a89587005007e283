import { canonicalJson } from '../../model/json.ts';
import { type KindRef, refOf } from '../../model/object.ts';
import type { Manifest } from '../../model/repository.ts';
import type { Declared, ManifestOptions } from '../../planner/module.ts';
import type { ModuleEntry } from '../../planner/module-entry.ts';
import type { Documents } from '../../source/documents.ts';
import { NotDownloaded } from '../../source/source-error.ts';
import { ChartUnavailable } from './chart/pull.ts';
import { isReleaseHook } from './hooks.ts';
import { itemsOf, type ReleaseObject } from './items.ts';
import { noticeAbout, prepare, problemWith } from './prepare.ts';
import { checkReleases, type Release, releasesOf } from './release.ts';
import { render } from './render.ts';

/** Of the entries with the same `id`, the last counts. */
interface Entry {
  manifest: Manifest;
  id: string | undefined;
}

interface RenderedRelease extends Omit<Documents, 'manifests'> {
  entries: Entry[];
  mayRead: KindRef[];
}

export const renderAlone: NonNullable<ModuleEntry['renderAlone']> = async (declaration, settings, options) => {
  const declared = {
    installation: '',
    settings,
    declarations: [declaration],
    manifests: [],
    filesOf: () => declaration.files,
  };
  const problems = checkReleases(releasesOf(declared));
  return problems.length > 0 ? { manifests: [], problems, notices: [] } : renderOffline(declared, options);
};

/** Renders as for an install with helm's own idea of a cluster. Which kinds have namespaces is not known here. */
export async function renderOffline(
  declared: Declared,
  options: ManifestOptions,
): Promise<Documents & { mayRead: KindRef[] }> {
  const releases = await Promise.all(releasesOf(declared).map((release) => renderRelease(release, declared, options)));
  const entries = releases.flatMap(({ entries }) => entries);
  return {
    manifests: [...new Map(entries.map(({ id, manifest }, index) => [id ?? index, manifest])).values()],
    problems: releases.flatMap(({ problems }) => problems),
    notices: releases.flatMap(({ notices }) => notices),
    mayRead: releases.flatMap(({ mayRead }) => mayRead),
  };
}

async function renderRelease(
  release: Release,
  { settings }: Declared,
  { download, connect }: ManifestOptions,
): Promise<RenderedRelease> {
  const rendered: RenderedRelease = { entries: [], problems: [], notices: [], mayRead: [] };
  try {
    const needsCluster = release.spec.secretRef || release.sources.some(({ manifest }) => !manifest);
    const secrets = needsCluster && connect ? { live: connect(), namespace: settings.namespace } : undefined;
    const prepared = await prepare(release, { download, secrets });
    rendered.mayRead = prepared.traits.looksUp;
    const items = itemsOf(prepared, (await render(prepared, { apiVersions: [] })).objects, {
      isNamespaced: () => true,
      revision: 1,
    });
    rendered.notices = prepared.output?.notices(items) ?? [];
    rendered.entries = items
      .filter((item) => !item.events || isReleaseHook(item))
      .map((item) => entryOf(item, release));
  } catch (error) {
    if (download || !(error instanceof ChartUnavailable || error instanceof NotDownloaded))
      rendered.problems.push(problemWith(release, error));
    else
      rendered.notices.push(
        noticeAbout(
          release,
          `It was not rendered, because this check is offline. ${error.message} "trimtab render" downloads and renders it.`,
        ),
      );
  }
  return rendered;
}

function entryOf(item: ReleaseObject, { declaration }: Release): Entry {
  const { object, position, sensitive, secretFields, key } = item;
  const manifest = {
    ...refOf(object),
    json: canonicalJson(object),
    position,
    locate: () => position,
    sensitive,
    secretFields,
    app: declaration.app,
  };
  // Releases may share a CRD, and a chart may have one hook for installs and another of that name for upgrades.
  return { manifest, id: item.isDefinition ? object.metadata.name : item.events ? key : undefined };
}
