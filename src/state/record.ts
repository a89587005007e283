import { gunzipSync, gzipSync } from 'node:zlib';
import pRetry from 'p-retry';
import { hasCode } from '../kube/api-error.ts';
import type { KubeClient, LiveReader } from '../kube/client.ts';
import { parseJson, sameJson, stringifyJson } from '../model/json.ts';
import { stateObjectName } from '../model/names.ts';
import type { KubeObject, ObjectRef } from '../model/object.ts';
import { TrimtabError } from '../model/problem.ts';
import { checkFormat, configMapKind, type InstallationRef, stateMetadata } from './stored.ts';

/** A ConfigMap that holds one value of the agent's. */
export type RecordObject = KubeObject<{ data?: Record<string, string>; binaryData?: Record<string, string> }>;

/** Shorter values stay readable with kubectl. */
const compressFrom = 16 * 1024;

export function recordRef({ installation, namespace }: InstallationRef, part: string): ObjectRef {
  return { ...configMapKind, namespace, name: stateObjectName(installation, part) };
}

export function encodeRecord(installationRef: InstallationRef, part: string, value: unknown): RecordObject {
  const json = stringifyJson(value);
  return {
    ...configMapKind,
    metadata: stateMetadata(installationRef, part.replace(/\..*/, ''), part),
    ...(json.length < compressFrom
      ? { data: { json } }
      : { binaryData: { 'json.gz': gzipSync(json).toString('base64') } }),
  };
}

export function decodeRecord<T>(object: RecordObject): T {
  const { metadata, data, binaryData } = object;
  checkFormat(object);
  try {
    const value = parseJson(data?.json ?? gunzipSync(Buffer.from(binaryData?.['json.gz'] ?? '', 'base64')).toString());
    if (typeof value === 'object' && value !== null) return value as T;
  } catch {}
  throw new TrimtabError(
    `ConfigMap ${metadata.namespace}/${metadata.name} is damaged.`,
    'Undo the edit, or delete it.',
  );
}

export async function readRecord<T>(
  live: LiveReader,
  installationRef: InstallationRef,
  part: string,
): Promise<T | undefined> {
  const object = await live.get<RecordObject>(recordRef(installationRef, part));
  return object && decodeRecord<T>(object);
}

/** For a record that several change. `change` runs again if one of them came between. */
export function changeRecord<T>(
  client: KubeClient,
  installationRef: InstallationRef,
  part: string,
  change: (value: T | undefined) => T,
): Promise<T> {
  const attempt = async (): Promise<T> => {
    const current = await client.get<RecordObject>(recordRef(installationRef, part));
    const before = current && decodeRecord<T>(current);
    const after = change(before);
    if (sameJson(before, after)) return after;
    const object = encodeRecord(installationRef, part, after);
    object.metadata.resourceVersion = current?.metadata.resourceVersion;
    await (current ? client.update(object) : client.create(object));
    return after;
  };
  return pRetry(attempt, { minTimeout: 10, randomize: true, shouldRetry: ({ error }) => hasCode(error, 409) });
}
