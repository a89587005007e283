import http from 'node:http';
import https from 'node:https';
import { Agent, type AgentConnectOpts } from 'agent-base';
import { HttpsProxyAgent } from 'https-proxy-agent';
import { SocksProxyAgent } from 'socks-proxy-agent';
import { proxyFor } from '../model/proxy.ts';

export function agentThrough(proxy: string): http.Agent {
  return new (proxy.startsWith('socks') ? SocksProxyAgent : HttpsProxyAgent)(proxy, { keepAlive: true });
}

/** For a library that takes one agent for all its hosts. */
export class EnvironmentAgent extends Agent {
  override connect(request: http.ClientRequest, { secureEndpoint }: AgentConnectOpts): http.Agent {
    const proxy = proxyFor(new URL(`${secureEndpoint ? 'https' : 'http'}://${request.getHeader('host')}`), 'all_proxy');
    return proxy ? agentThrough(proxy) : (secureEndpoint ? https : http).globalAgent;
  }
}
