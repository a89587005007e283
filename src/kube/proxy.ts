import type { Agent } from 'node:http';
import { HttpsProxyAgent } from 'https-proxy-agent';
import { SocksProxyAgent } from 'socks-proxy-agent';

export function agentThrough(proxy: string): Agent {
  return new (proxy.startsWith('socks') ? SocksProxyAgent : HttpsProxyAgent)(proxy, { keepAlive: true });
}
