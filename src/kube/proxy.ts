import http from 'node:http';
import https from 'node:https';
import { Agent, type AgentConnectOpts } from 'agent-base';
import { HttpsProxyAgent } from 'https-proxy-agent';
import { SocksProxyAgent } from 'socks-proxy-agent';
import { TrimtabError } from '../model/problem.ts';
import { proxyFor } from '../model/proxy.ts';

export function agentThrough(proxy: string): http.Agent {
  try {
    return new (proxy.startsWith('socks') ? SocksProxyAgent : HttpsProxyAgent)(proxy, { keepAlive: true });
  } catch {
    // The address may hold a password.
    const remedy = "Write HTTPS_PROXY, or the kubeconfig's proxy-url, like http://proxy.example.com:3128.";
    throw new TrimtabError("The proxy's address is not valid.", remedy);
  }
}

/** For a library that takes one agent for all its hosts. */
export class EnvironmentAgent extends Agent {
  override connect(request: http.ClientRequest, { secureEndpoint }: AgentConnectOpts): http.Agent {
    const proxy = proxyFor(new URL(`${secureEndpoint ? 'https' : 'http'}://${request.getHeader('host')}`), 'all_proxy');
    return proxy ? agentThrough(proxy) : (secureEndpoint ? https : http).globalAgent;
  }
}
