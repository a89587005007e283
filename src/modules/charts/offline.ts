import { canonicalJson } from '../../model/json.ts';
import { type KindRef, refOf } from '../../model/object.ts';
import type { Manifest } from '../../model/repository.ts';
import type { Declared, ManifestOptions } from '../../planner/module.ts';
import type { ModuleEntry } from '../../planner/module-entry.ts';
import type { Documents } from '../../source/documents.ts';
import { NotDownloaded } from '../../source/source-error.ts';
import { ChartUnavailable } from './chart/pull.ts';
import { isReleaseHook } from './hooks.ts';
import { itemsOf } from './items.ts';
import { noticeAbout, prepare, problemWith } from './prepare.ts';
import { checkReleases, releasesOf } from './release.ts';
import { render } from './render.ts';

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
  { download, connect }: ManifestOptions,
): Promise<Documents & { mayRead: KindRef[] }> {
  const mayRead: KindRef[] = [];
  const documents: Documents = { manifests: [], problems: [], notices: [] };
  const manifests = new Map<string, Manifest>();
  for (const release of releasesOf(declared)) {
    try {
      const needsCluster = release.spec.secretRef || release.sources.some(({ manifest }) => !manifest);
      const secrets = needsCluster && connect ? { live: connect(), namespace: declared.settings.namespace } : undefined;
      const prepared = await prepare(release, { download, secrets });
      mayRead.push(...prepared.traits.looksUp);
      const items = itemsOf(prepared, (await render(prepared, { apiVersions: [] })).objects, {
        isNamespaced: () => true,
        revision: 1,
      });
      documents.notices.push(...(prepared.output?.notices(items) ?? []));
      for (const item of items.filter((item) => !item.events || isReleaseHook(item))) {
        const { object, position, sensitive, secretFields, key } = item;
        const manifest = {
          ...refOf(object),
          json: canonicalJson(object),
          position,
          locate: () => position,
          sensitive,
          secretFields,
          app: release.declaration.app,
        };
        // Releases may share a CRD, and a chart may have one hook for installs and another of that name for upgrades.
        manifests.set(item.isDefinition ? object.metadata.name : item.events ? key : String(manifests.size), manifest);
      }
    } catch (error) {
      if (download || !(error instanceof ChartUnavailable || error instanceof NotDownloaded))
        documents.problems.push(problemWith(release, error));
      else
        documents.notices.push(
          noticeAbout(
            release,
            `It was not rendered, because this check is offline. ${error.message} "trimtab render" downloads and renders it.`,
          ),
        );
    }
  }
  return { ...documents, mayRead, manifests: [...manifests.values()] };
}
