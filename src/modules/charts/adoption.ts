import { gunzipSync } from 'node:zlib';
import { tolerate } from '../../kube/api-error.ts';
import { type JsonObject, parseJson, sameJson } from '../../model/json.ts';
import { type KubeObject, keyOf, type ObjectRef, refOf } from '../../model/object.ts';
import { isState, scopeFilter } from '../../planner/desired/scope.ts';
import { refOfEntry } from '../../planner/live/changed-objects.ts';
import type { ObserveContext } from '../../planner/module.ts';
import { readDocuments } from '../../source/documents.ts';
import { describeChart } from './chart/load.ts';
import { helmList, provesInstalled, type ReleaseObject } from './items.ts';
import type { LoadedRelease } from './render.ts';
import type { RenderContext } from './render-items.ts';
import type { Revision, Start } from './revision.ts';

/** What Helm stores about a revision. */
interface HelmRecord {
  version: number;
  namespace?: string;
  chart?: { metadata?: { version?: string } };
  config?: JsonObject | null;
  manifest?: string;
}

/** The revision that Helm has deployed. */
export interface HelmRelease extends HelmRecord {
  /** A later one has failed, and Helm counts on from there. */
  lastVersion: number;
  /** By key. */
  objects: Map<string, ObjectRef>;
}

/** How a release starts that has no record and no object of ours: from nothing, or from another tool's objects. */
export async function firstStart(
  release: LoadedRelease,
  items: ReleaseObject[],
  helm: HelmRelease | undefined,
  context: ObserveContext,
): Promise<Start> {
  if (helm) {
    const { version } = await describeChart(release.chart.files);
    const isSame = helm.chart?.metadata?.version === version && sameJson(helm.config ?? {}, release.values.given);
    return isSame
      ? { event: 'adopt', asUpgrade: helm.version > 1, helmRevision: helm.version }
      : { event: 'upgrade', asUpgrade: true, helmRevision: helm.lastVersion + 1 };
  }
  const telling = items.filter(provesInstalled);
  const found = await Promise.all(telling.map(({ object }) => context.live.get(refOf(object), { metadataOnly: true })));
  if (!found.some(Boolean)) return { event: 'install', asUpgrade: false };
  const isOtherVersion = telling.some(({ object }, index) => {
    const [ours, theirs] = [object, found[index]].map((side) => side?.metadata.labels?.['helm.sh/chart']);
    return ours && theirs && ours !== theirs;
  });
  return { event: isOtherVersion ? 'upgrade' : 'adopt', asUpgrade: isOtherVersion };
}

export async function deployedByHelm(
  { name, namespace, spec }: LoadedRelease,
  { live, capabilities }: RenderContext,
): Promise<HelmRelease | undefined> {
  const kind = { apiVersion: 'v1', kind: 'Secret' };
  const labelSelector = `owner=helm,name=${name}`;
  const where = { namespace: spec.storageNamespace ?? namespace, labelSelector, metadataOnly: true };
  const history = (await live.list(kind, where).catch(tolerate(403))) ?? [];
  const versionOf = ({ metadata }: KubeObject): number => Number(metadata.labels?.version);
  history.sort((one, other) => versionOf(one) - versionOf(other));
  const deployed = history.findLast(({ metadata }) => metadata.labels?.status === 'deployed');
  const stored = deployed && (await live.get<{ data?: { release?: string } }>(refOf(deployed)))?.data?.release;
  if (!stored) return undefined;
  // Helm encodes the compressed JSON as base64 itself, and the Secret does so again.
  const record = parseJson<HelmRecord>(gunzipSync(Buffer.from(atob(stored), 'base64')).toString());
  // A storage namespace may hold a release of this name that is installed elsewhere.
  if (record.namespace && record.namespace !== namespace) return undefined;
  const { manifests } = await readDocuments(record.manifest ?? '', 'helm', true);
  const refs = manifests.map(({ apiVersion, kind, name, namespace: its }) => ({
    apiVersion,
    kind,
    name,
    namespace: capabilities.isNamespaced({ apiVersion, kind }) ? its || namespace : undefined,
  }));
  return {
    ...record,
    lastVersion: versionOf(history.at(-1) as KubeObject),
    objects: new Map(refs.map((ref) => [keyOf(ref), ref])),
  };
}

/** What `helm upgrade` would delete: the objects of Helm's release that the chart no longer renders. Undefined for none. */
export async function inheritance(
  { name, namespace }: LoadedRelease,
  items: ReleaseObject[],
  { helm, earlier = {} }: { helm?: HelmRelease; earlier?: Revision['inherited'] },
  { live, settings, entryOf }: ObserveContext,
): Promise<Revision['inherited']> {
  const [rendered, isInScope] = [new Set(items.map(({ key }) => key)), scopeFilter(settings)];
  const left = Object.entries(earlier).map(([key, entry]) => [key, refOfEntry(key, entry)] as const);
  const found = [...(helm?.objects ?? []), ...left]
    .filter(([key, ref]) => !rendered.has(key) && !entryOf(key) && isInScope(ref) && !isState(ref))
    .map(async ([key, ref]) => {
      const object = await live.get(ref, { metadataOnly: true });
      const owner = (part: string): string | undefined =>
        object?.metadata.annotations?.[`meta.helm.sh/release-${part}`];
      if (!object || owner('name') !== name || owner('namespace') !== namespace) return [];
      const isKept = helmList(object, 'resource-policy')?.includes('keep');
      return isKept ? [] : [[key, { apiVersion: object.apiVersion, uid: object.metadata.uid }] as const];
    });
  const entries = (await Promise.all(found)).flat();
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}
