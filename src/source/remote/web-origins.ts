import { posix } from 'node:path';
import { bodyOf, transport } from '../../kube/registry-transport.ts';
import { TrimtabError } from '../../model/problem.ts';
import { readCache, writeCache } from '../cache.ts';
import { memoryTree } from '../tree/memory-tree.ts';
import { httpRepository } from './helm/http-repository.ts';
import { ociRepository } from './helm/oci-repository.ts';
import type { PublishedChart } from './helm/published-chart.ts';
import { ociDigest } from './oci-client.ts';
import { ociOptions } from './oci-origin.ts';
import type { Access, Origin } from './origin.ts';
import { archiveTree } from './untar.ts';
import { highestIn } from './versions.ts';

export interface FileReference {
  file: string;
}

export interface ChartReference {
  repository: string;
  chart: string;
  /** A version or a range. */
  version: string;
}

export function fileNameOf(url: string): string {
  return posix.basename(new URL(url).pathname) || 'index';
}

/** One file at a URL, as a tree that has only that file. Its revision is the digest of its content. */
export function fileOrigin({ file: url }: FileReference, { signal }: Access): Origin {
  const keyOf = (digest: string): string => `file ${url} ${digest}`;
  let last: Buffer | undefined;
  const get = async (): Promise<Buffer> => {
    last = bodyOf(await transport(undefined, signal)(new URL(url), {}));
    return last;
  };
  return {
    resolve: async () => ociDigest(await get()),
    async open(digest, download) {
      const cached = readCache<string>(keyOf(digest));
      if (cached === undefined && !download) return undefined;
      const bytes = cached === undefined ? (last ?? (await get())) : Buffer.from(cached, 'base64');
      if (ociDigest(bytes) !== digest) throw new Error('it has changed since it was accepted');
      if (cached === undefined) writeCache(keyOf(digest), bytes.toString('base64'));
      return memoryTree(new Map([[fileNameOf(url), bytes]]));
    },
  };
}

/** A packaged chart, unpacked into one folder. Its revision is its version. */
export function chartOrigin({ repository, chart, version: range }: ChartReference, access: Access): Origin {
  const url = `${repository.replace(/\/+$/, '')}/${chart}`;
  const connect = async (): Promise<PublishedChart> =>
    url.startsWith('oci://')
      ? ociRepository(url, await ociOptions(url, false, access))
      : httpRepository(repository, chart, { send: transport(undefined, access.signal) });
  return {
    async resolve() {
      const version = highestIn(range, await (await connect()).versions());
      if (!version) throw new TrimtabError(`${url} has no version in the range ${range}.`);
      return version;
    },
    async open(version, download) {
      const key = `chart ${url} ${version} ${access.identity}`;
      const cached = readCache<string>(key);
      if (!cached && !download) return undefined;
      const archive = cached ? Buffer.from(cached, 'base64') : await (await connect()).archive(version);
      const tree = await archiveTree(archive);
      if (!cached) writeCache(key, archive.toString('base64'));
      return tree;
    },
  };
}
