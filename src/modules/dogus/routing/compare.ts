import { type Json, type JsonObject, objectsAt, sameJson } from '../../../model/json.ts';
import { labels } from '../../../model/names.ts';
import { type KubeObject, keyOf, refOf } from '../../../model/object.ts';
import { readMark, writeMark } from '../config/document.ts';
import { marks, routesLabel } from '../names.ts';

/** Absent on one side, the object is created or deleted. */
export type RouteChange = { before?: KubeObject; after?: KubeObject };

const keyIn = (object: KubeObject): string => keyOf(refOf(object));

/** Those that trimtab has made, and those that service discovery made for the dogu before a handover. */
export function isRouteOf(dogu: string, { kind, metadata }: KubeObject): boolean {
  if (metadata.labels?.[routesLabel]) return metadata.labels[routesLabel] === dogu;
  const isDiscovered = metadata.ownerReferences?.some((owner) => owner.name === dogu && owner.kind === 'Service');
  return kind !== 'Service' && !!isDiscovered && !metadata.labels?.[labels.installation];
}

/** `taken` are the objects of others that have the name of a wanted one. They stay as they are. */
export function compareRoutes(
  dogu: string,
  wanted: KubeObject[],
  live: KubeObject[],
): { changes: RouteChange[]; taken: KubeObject[] } {
  const byKey = new Map(live.map((object) => [keyIn(object), object]));
  const changes: RouteChange[] = [];
  const taken: KubeObject[] = [];
  for (const object of wanted) {
    const before = byKey.get(keyIn(object));
    byKey.delete(keyIn(object));
    if (before && !isRouteOf(dogu, before)) taken.push(before);
    else {
      const after = merged(before, object);
      if (!before || !sameJson(shownPartOf(before), shownPartOf(after))) changes.push({ before, after });
    }
  }
  // Last, so that the new way in exists before the old one goes.
  const stale = [...byKey.values()].filter((object) => isRouteOf(dogu, object));
  return { changes: [...changes, ...stale.map((before) => ({ before }))], taken };
}

/** Keeps what the server and others have filled in. */
function merged(live: KubeObject | undefined, wanted: KubeObject): KubeObject {
  const { keys = [] } = live ? readMark<{ keys: string[] }>(live.metadata, marks.ownedAnnotations) : {};
  const isDiscovered = !live?.metadata.labels?.[routesLabel];
  const others = Object.entries(isDiscovered ? {} : (live?.metadata.annotations ?? {})).filter(
    ([key]) => !keys.includes(key) && key !== marks.ownedAnnotations,
  );
  const { 'dogu.name': _, ...kept } = live?.metadata.labels ?? {};
  const metadata = {
    ...live?.metadata,
    ...wanted.metadata,
    ownerReferences: undefined,
    labels: { ...kept, ...wanted.metadata.labels },
    annotations: { ...Object.fromEntries(others), ...wanted.metadata.annotations },
  };
  const ours = Object.keys(wanted.metadata.annotations ?? {}).sort();
  if (ours.length > 0) writeMark(metadata, marks.ownedAnnotations, { keys: ours });
  return { ...wanted, metadata, spec: mergedSpec(wanted.kind, live?.spec as JsonObject, wanted.spec as JsonObject) };
}

function mergedSpec(kind: string, live: JsonObject | undefined, wanted: JsonObject): Json {
  if (!live) return wanted;
  // The default class is filled in only when an Ingress is created.
  if (kind === 'Ingress')
    return { ...wanted, ingressClassName: (wanted.ingressClassName ?? live.ingressClassName) as Json };
  if (kind !== 'Service') return wanted;
  const ports = objectsAt(wanted, 'ports').map((port) => ({
    ...objectsAt(live, 'ports').find(({ name }) => name === port.name),
    ...port,
  }));
  return { ...live, ...wanted, ports };
}

export function shownPartOf({ metadata: { labels, annotations = {} }, spec }: KubeObject): Json {
  const { [marks.ownedAnnotations]: _, ...shown } = annotations;
  return { labels, annotations: Object.keys(shown).length > 0 ? shown : undefined, spec } as Json;
}
