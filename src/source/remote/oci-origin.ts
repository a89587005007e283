import { loginsAmong, loginsFor } from '../../kube/pull-secrets.ts';
import { isLoopback, type Login } from '../../kube/registry-http.ts';
import { transport } from '../../kube/registry-transport.ts';
import { objectsAt, parseJsonObject } from '../../model/json.ts';
import { TrimtabError } from '../../model/problem.ts';
import { readCache, writeCache } from '../cache.ts';
import { formatBytes, limits } from '../limits.ts';
import { isOciDigest, type OciClient, type OciOptions, ociClient, ociDigest, ociReference } from './oci-client.ts';
import type { Access, Origin } from './origin.ts';
import { archiveTree } from './untar.ts';
import { highestIn } from './versions.ts';

/** With none of the others, the tag `latest`. */
export interface OciReference {
  oci: string;
  tag?: string;
  digest?: string;
  semver?: string;
  /** The media type of the layer with the files. By default it is the first layer. */
  layer?: string;
  plainHttp?: boolean;
  /** Public keys as PEM, one of which must have signed it. */
  keys?: string[];
}

/** An artifact as `flux push artifact` makes it: a manifest with a gzipped tar archive as its layer. */
export function ociOrigin(reference: OciReference, access: Access): Origin {
  const { oci: url, tag = 'latest', semver, layer, keys } = reference;
  const connect = (): Promise<OciClient> =>
    ociOptions(url, reference.plainHttp, access).then((its) => ociClient(url, its));
  return {
    async resolve() {
      const client = await connect();
      const found = semver ? highestIn(semver, await client.tags()) : tag;
      if (!found) throw new TrimtabError(`${url} has no tag in the range ${semver}.`);
      return ociDigest(await client.read(`manifests/${found}`));
    },
    async open(digest, download) {
      // The keys are part of this, so what the cache has was verified with them.
      const key = `oci ${JSON.stringify([url, access.identity, digest, layer, keys])}`;
      const cached = readCache<string>(key);
      if (cached) return archiveTree(Buffer.from(cached, 'base64'));
      if (!download) return undefined;
      const client = await connect();
      const manifest = parseJsonObject(String(await client.read(`manifests/${digest}`, digest)));
      if (keys) await (await import('./cosign.ts')).verifySignature(client, digest, keys);
      const chosen = objectsAt(manifest, 'layers').find(({ mediaType }) => !layer || mediaType === layer);
      if (!isOciDigest(chosen?.digest)) throw new Error(`it has no layer${layer ? ` of the type ${layer}` : ''}`);
      if (Number(chosen.size) > limits.fileBytes)
        throw new Error(`it is past the size limit of ${formatBytes(limits.fileBytes)}`);
      const archive = await client.read(`blobs/${chosen.digest}`, chosen.digest);
      const tree = await archiveTree(archive);
      writeCache(key, archive.toString('base64'));
      return tree;
    },
  };
}

/** As in Flux and Helm, a registry on loopback may do without TLS. */
export async function ociOptions(url: string, plainHttp: boolean | undefined, access: Access): Promise<OciOptions> {
  const { secret, isAmbientAllowed, signal } = access;
  const { registry, repository } = ociReference(url);
  const send = transport(secret['ca.crt'] ?? secret.caFile, signal);
  const root = new URL(`https://${registry}/v2/`);
  const isLocal = isLoopback(root);
  const isPlain =
    plainHttp ||
    (isLocal &&
      (await send(root, {}).then(
        () => false,
        ({ code }) => code === 'EPROTO',
      )));
  const login = async (): Promise<Login | undefined> => {
    const { username, password = '', '.dockerconfigjson': config } = secret;
    if (config) return loginsFor(`${registry}/${repository}`, loginsAmong(parseJsonObject(config)?.auths as never))[0];
    if (username) return { username: username.trim(), password: password.trim() };
    if (!isAmbientAllowed || (isPlain && !isLocal)) return undefined;
    return (await import('./docker-config.ts')).configuredLogin(registry, repository, signal);
  };
  return { send, login, plainHttp: isPlain };
}
