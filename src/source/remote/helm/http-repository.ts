import { basicAuthorization, type Login, type Send } from '../../../kube/registry-http.ts';
import { bodyOf } from '../../../kube/registry-transport.ts';
import { limits } from '../../limits.ts';
import { ociRepository } from './oci-repository.ts';
import type { PublishedChart } from './published-chart.ts';
import { archiveUrlIn, versionsIn } from './repository-index.ts';

/** One chart of a repository that has an index.yaml. Only the repository's own scheme, host and port get the login. */
export function httpRepository(
  repository: string,
  chart: string,
  { send, login, plainHttp }: { send: Send; login?: Login; plainHttp?: boolean },
): PublishedChart {
  const root = new URL(repository);
  root.pathname = root.pathname.replace(/\/*$/, '/');
  // As in helm, the query of the repository's URL goes along to what lies in it.
  const below = (path: string): URL =>
    Object.assign(new URL(path, root), URL.canParse(path) || !root.search ? {} : { search: root.search });
  const get = async (url: URL, maxBytes?: number): Promise<Buffer> => {
    const headers = login && url.origin === root.origin ? { authorization: basicAuthorization(login) } : undefined;
    return bodyOf(await send(url, { headers, maxBytes }), login && root.origin);
  };
  const index = async (): Promise<string> => String(await get(below('index.yaml'), limits.totalBytes));
  return {
    versions: async () => versionsIn(await index(), chart),
    async archive(version) {
      const url = archiveUrlIn(await index(), chart, version);
      if (!url) throw new Error('its index.yaml does not list that chart and version');
      if (!url.startsWith('oci://')) return get(below(url));
      return ociRepository(url, { send, login: async () => undefined, plainHttp }).archive(version);
    },
  };
}
