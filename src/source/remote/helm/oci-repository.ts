import { objectsAt, parseJsonObject } from '../../../model/json.ts';
import { isOciDigest, type OciOptions, ociClient, ociReference } from '../oci-client.ts';
import type { PublishedChart } from './published-chart.ts';

/** The second is what helm wrote before 3.7. */
const chartLayers = ['application/vnd.cncf.helm.chart.content.v1.tar+gzip', 'application/tar+gzip'];

/** One chart in an OCI registry. A tag cannot hold a "+", so helm writes "_" for it. */
export function ociRepository(url: string, options: OciOptions): PublishedChart {
  const { digest: pinned } = ociReference(url);
  const { tags, read } = ociClient(url, options);
  return {
    versions: async () => (await tags()).map((tag) => tag.replaceAll('_', '+')),
    async archive(version) {
      const manifest = parseJsonObject(
        String(await read(`manifests/${pinned ?? version.replaceAll('+', '_')}`, pinned)),
      );
      const digest = objectsAt(manifest, 'layers').find(({ mediaType }) =>
        chartLayers.includes(String(mediaType)),
      )?.digest;
      if (!isOciDigest(digest)) throw new Error('it is not a Helm chart');
      return read(`blobs/${digest}`, digest);
    },
  };
}
