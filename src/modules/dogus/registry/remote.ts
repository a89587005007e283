import pLimit from 'p-limit';
import { basicAuthorization, type Login, RegistryUnavailable } from '../../../kube/registry-http.ts';
import { askRegistry } from '../../../kube/registry-transport.ts';
import { readCache, writeCache } from '../../../source/cache.ts';
import type { Descriptor } from '../descriptor.ts';
import { parseExpected, type Registry, sortedVersions } from './registry.ts';

export interface Remote {
  url: string;
  urlSchema?: 'default' | 'index';
  /** Called only when the cache has no answer. */
  login(): Login | undefined;
  /** In front of the cache on disk, which an agent's pod may lack. */
  memory: Map<string, unknown>;
  signal?: AbortSignal;
}

/** A released descriptor never changes, so it is cached for good. The list of versions is always asked for. */
export function remoteRegistry({ url, urlSchema, login, memory, signal }: Remote): Registry {
  const isIndex = urlSchema === 'index';
  const endpoint = url.replace(/\/+$/, '');
  const base = isIndex ? endpoint : `${endpoint.replace(/\/dogus$/, '')}/dogus`;
  const limit = pLimit(8);

  async function download(address: string): Promise<string | undefined> {
    const credentials = login();
    const headers: Record<string, string> = credentials ? { authorization: basicAuthorization(credentials) } : {};
    const { status, body } = await limit(() => askRegistry(new URL(address), { headers, signal }));
    if (status === 404) return undefined;
    if (status === 200) return new TextDecoder().decode(body);
    const remedy = status === 401 || status === 403 ? 'Check the Secret that registry.secretRef names.' : undefined;
    throw new RegistryUnavailable(`${address} answered ${status}.`, remedy);
  }

  return {
    async descriptor(fullName, version): Promise<Descriptor | undefined> {
      const address = `${base}/${fullName}/${version}${isIndex ? '/index.json' : ''}`;
      const cached = (memory.get(address) as string | undefined) ?? readCache<string>(address);
      const text = cached ?? (await download(address));
      if (text === undefined) return undefined;
      const descriptor = parseExpected(text, address, fullName, version);
      if (!cached) writeCache(address, descriptor.json);
      memory.set(address, descriptor.json);
      return descriptor;
    },
    async versions(fullName): Promise<string[]> {
      const text = await download(`${base}/${fullName}/_versions${isIndex ? '.json' : ''}`);
      return sortedVersions(JSON.parse(text ?? '[]'));
    },
  };
}
