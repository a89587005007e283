import { hash } from 'node:crypto';
import type { LiveReader } from '../../../kube/client.ts';
import { canonicalJson } from '../../../model/json.ts';
import { messageOf, TrimtabError } from '../../../model/problem.ts';
import { readCache, writeCache } from '../../../source/cache.ts';
import { refuseOversize } from '../../../source/remote/helm/archive.ts';
import type { PublishedChart } from '../../../source/remote/helm/published-chart.ts';
import type { Release } from '../release.ts';
import { ChartUnavailable, type Origin, urlOf } from './origin.ts';

export { ChartUnavailable };

export interface Address extends Origin {
  version: string;
  digest?: string;
}

/** Gives a remote chart's archive. */
export type Pull = (address: Address) => Promise<Buffer>;

export interface Access {
  download: boolean;
  /** Where the Secret of `secretRef` is, when there is a cluster to ask. */
  secrets?: { live: LiveReader; namespace: string };
  /** For a pull request: the accepted HelmCharts, which say where credentials may go. */
  trusted?: Release['spec'][];
  signal?: AbortSignal;
}

export function pullerFor({ spec }: Release, access: Access): Pull {
  return async (address) => {
    const key = `helm archive ${canonicalJson(address)}`;
    const cached = readCache<string>(key);
    if (cached) return Buffer.from(cached, 'base64');
    if (!access.download) throw new ChartUnavailable(`${urlOf(address)} has not been downloaded.`);
    const what = `download ${urlOf(address)} ${address.version}`;
    const archive = await askRemote(address, { spec, access, what }, (remote) => remote.archive(address.version));
    refuseOversize(archive.length);
    const digest = `sha256:${hash('sha256', archive)}`;
    if (address.digest && address.digest !== digest) {
      throw new TrimtabError(
        `The chart's archive has the digest ${digest}.`,
        'If that change is meant, update digest.',
      );
    }
    // A login page that was served in its place must not be kept as the chart.
    if (archive[0] !== 0x1f || archive[1] !== 0x8b) throw new ChartUnavailable(`Cannot ${what}: it is not an archive.`);
    writeCache(key, archive.toString('base64'));
    return archive;
  };
}

/** The versions in which a release's chart is published. */
export function listVersions({ spec }: Release, access: Access): Promise<string[]> {
  return askRemote(spec, { spec, access, what: `list the versions of ${urlOf(spec)}` }, (remote) => remote.versions());
}

async function askRemote<T>(
  origin: Origin,
  { spec, access, what }: { spec: Release['spec']; access: Access; what: string },
  ask: (remote: PublishedChart) => Promise<T>,
): Promise<T> {
  const [{ credentialsFor }, { openRemote }] = await Promise.all([
    import('../credentials/credentials.ts'),
    import('./remote.ts'),
  ]);
  const credentials = await credentialsFor(origin, spec, access);
  try {
    return await ask(openRemote(origin, credentials, { plainHttp: spec.plainHttp, signal: access.signal }));
  } catch (error) {
    access.signal?.throwIfAborted();
    const reason = (error instanceof TrimtabError ? error.message : messageOf(error)).slice(0, 500).replace(/\.$/, '');
    const remedy =
      (error instanceof TrimtabError && error.remedy) || 'Check the network, and its address, version and credentials.';
    throw new ChartUnavailable(`Cannot ${what}: ${reason}.`, remedy);
  }
}
