import { gunzipSync, gzipSync } from 'node:zlib';
import type { KubeClient } from '../../kube/client.ts';
import { labels, stateObjectName } from '../../model/names.ts';
import { isSecret, refOf } from '../../model/object.ts';
import type { Manifest } from '../../model/repository.ts';
import { checkFormat, type InstallationRef, type StateObject, secretKind, stateMetadata } from '../../state/stored.ts';

// The accepted revision's manifests, for a leader that cannot get that revision from git. They hold no secret value.
// They are in Secrets all the same, so that whoever may only write ConfigMaps cannot hand the agent a manifest.

type Kept = Omit<Manifest, 'locate' | 'sensitive'>;

/** `REVISION/NUMBER OF PARTS`, and `/VARIANT` if there is one. */
const setAnnotation = 'trimtab.dev/part-of';
/** Before compression. It leaves room within a Secret's 1 MiB for one more manifest, however large. */
const fullAt = 512 * 1024;

/** Writes nothing if they are kept already. `variant` tells apart sets that take some manifests from older revisions. */
export async function keepManifests(
  client: KubeClient,
  installationRef: InstallationRef,
  revision: string,
  all: Manifest[],
  variant = '',
): Promise<void> {
  const parts = inParts(all.filter((manifest) => !manifest.sensitive && !isSecret(manifest)));
  const set = [revision, parts.length, variant].filter((part) => part !== '').join('/');
  const stored = new Map((await listParts(client, installationRef, true)).map((part) => [part.metadata.name, part]));
  for (const [index, part] of parts.entries()) {
    const metadata = stateMetadata(installationRef, 'manifests', `manifests-${index}`);
    const isCurrent = stored.get(metadata.name)?.metadata.annotations?.[setAnnotation] === set;
    stored.delete(metadata.name);
    if (isCurrent) continue;
    metadata.annotations = { ...metadata.annotations, [setAnnotation]: set };
    await client.apply({ ...secretKind, metadata, data: { 'json.gz': encode(part) } });
  }
  await Promise.all([...stored.values()].map((surplus) => client.delete(refOf(surplus))));
}

/** As many as are kept of this revision: a leader may have been killed while it wrote them. */
export async function readKeptManifests(
  client: KubeClient,
  installationRef: InstallationRef,
  revision: string,
): Promise<Manifest[]> {
  const parts = await listParts(client, installationRef, false);
  return parts
    .filter(({ metadata }) => metadata.annotations?.[setAnnotation]?.startsWith(`${revision}/`))
    .flatMap(decode)
    .map((kept) => ({ ...kept, locate: () => kept.position }));
}

function inParts(manifests: Manifest[]): Manifest[][] {
  const parts: Manifest[][] = [];
  let size = fullAt;
  for (const manifest of manifests) {
    if (size >= fullAt) {
      parts.push([]);
      size = 0;
    }
    parts.at(-1)?.push(manifest);
    size += manifest.json.length;
  }
  return parts;
}

function encode(manifests: Manifest[]): string {
  const kept = manifests.map(
    ({ apiVersion, kind, namespace, name, app, position, json }): Kept => ({
      apiVersion,
      kind,
      namespace,
      name,
      app,
      position,
      json,
    }),
  );
  return gzipSync(JSON.stringify(kept)).toString('base64');
}

function decode(part: StateObject): Kept[] {
  checkFormat(part);
  return JSON.parse(gunzipSync(Buffer.from(part.data?.['json.gz'] ?? '', 'base64')).toString());
}

async function listParts(
  client: KubeClient,
  installationRef: InstallationRef,
  metadataOnly: boolean,
): Promise<StateObject[]> {
  const { installation, namespace } = installationRef;
  const labelSelector = `${labels.stateOf}=${installation},${labels.state}=manifests`;
  const labelled = await client.list<StateObject>(secretKind, { namespace, labelSelector, metadataOnly });
  // Only the names are out of reach of everything that a repository can make.
  return labelled.filter(({ metadata }) => metadata.name.startsWith(stateObjectName(installation, 'manifests-')));
}
