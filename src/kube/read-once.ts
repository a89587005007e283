import pLimit from 'p-limit';
import { type KubeObject, keyOf, type ObjectRef } from '../model/object.ts';
import type { LiveReader } from './client.ts';

/** Each request beyond the open connections costs both sides a TLS handshake, which takes longer than the read. */
const concurrency = 16;

/** For many readers of one moment. Each object is fetched once, and shared: nobody may change it. */
export function readingOnce(live: LiveReader): LiveReader {
  const limit = pLimit(concurrency);
  const reads = new Map<string, Promise<unknown>>();
  return {
    server: live.server,
    discovery: () => live.discovery(),
    list: (kind, options) => live.list(kind, options),
    pages: (kind, options) => live.pages(kind, options),
    dryRun: (verb, object, options) => live.dryRun(verb, object, options),
    get<T = KubeObject>(ref: ObjectRef, options?: Parameters<LiveReader['get']>[1]): Promise<T | undefined> {
      const id = `${ref.apiVersion} ${keyOf(ref)} ${options?.metadataOnly ?? false}`;
      const reading = reads.get(id) ?? limit(() => live.get(ref, options));
      reads.set(id, reading);
      return reading as Promise<T | undefined>;
    },
  };
}
