import { transport } from '../../../kube/registry-transport.ts';
import { httpRepository } from '../../../source/remote/helm/http-repository.ts';
import { ociRepository } from '../../../source/remote/helm/oci-repository.ts';
import type { PublishedChart } from '../../../source/remote/helm/published-chart.ts';
import type { Credentials } from '../credentials/credentials.ts';
import { type Origin, urlOf } from './origin.ts';

export function openRemote(
  origin: Origin,
  { ca, login, ambient }: Credentials,
  { plainHttp, signal }: { plainHttp?: boolean; signal?: AbortSignal },
): PublishedChart {
  const send = transport(ca, signal);
  return origin.repository?.startsWith('http')
    ? httpRepository(origin.repository, origin.chart, { send, login, plainHttp })
    : ociRepository(urlOf(origin), { send, plainHttp, login: async () => login ?? ambient?.(send) });
}
