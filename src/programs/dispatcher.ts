import { Agent, type Dispatcher, Pool, ProxyAgent } from 'undici';
import { proxyFor } from '../model/proxy.ts';

/** For undici's `fetch`. Node's own ignores HTTPS_PROXY, which is often the only way out of a cluster or an office. */
export function proxyDispatcher(ca?: string): Dispatcher {
  return new Agent({
    factory: (origin) => {
      const uri = proxyFor(new URL(origin), 'http_proxy');
      return uri ? new ProxyAgent({ uri, requestTls: { ca } }) : new Pool(origin, { connect: { ca } });
    },
  });
}
