import { parseJsonObject } from '../model/json.ts';
import { TrimtabError } from '../model/problem.ts';
import { parseImage } from './image-reference.ts';
import { type Answer, askRegistry, basicAuthorization, isLoopback, type Login } from './registry-http.ts';

/** The `config` of an OCI image configuration. */
export interface ImageConfig {
  ExposedPorts?: Record<string, unknown> | null;
  Env?: string[] | null;
  Labels?: Record<string, string> | null;
}

export interface Layer {
  mediaType: string;
  size: number;
  read(): Promise<Buffer>;
}

type Blob = { digest: string; mediaType: string; size: number };
type Manifest = { config?: Blob; layers?: Blob[]; manifests?: (Blob & { platform?: { os: string } })[] };

const accept = [
  'application/vnd.oci.image.manifest.v1+json',
  'application/vnd.oci.image.index.v1+json',
  'application/vnd.docker.distribution.manifest.v2+json',
  'application/vnd.docker.distribution.manifest.list.v2+json',
].join(',');

/** A HEAD, since Docker Hub counts a GET as a pull. */
export async function resolveDigest(image: string, login?: Login, signal?: AbortSignal): Promise<string> {
  const { headers } = await repositoryOf(image, login, signal)(manifestPath(image), 'HEAD');
  const digest = headers.get('docker-content-digest');
  if (!digest) throw new TrimtabError(`The registry of ${image} names no digest.`);
  return digest;
}

/** Of an image for several platforms, it reads the first for Linux. No layer is fetched until it is asked for. */
export async function readImage(
  image: string,
  login?: Login,
  signal?: AbortSignal,
): Promise<{ config: ImageConfig; layers: Layer[] }> {
  const ask = repositoryOf(image, login, signal);
  const read = async <T>(path: string): Promise<T> => JSON.parse(String((await ask(path)).body));

  const top = await read<Manifest>(manifestPath(image));
  const linux = top.manifests?.find(({ platform }) => platform?.os === 'linux');
  const manifest = linux ? await read<Manifest>(`manifests/${linux.digest}`) : top;
  if (!manifest.config) throw new TrimtabError(`${image} is not a Linux container image.`);
  const { config = {} } = await read<{ config?: ImageConfig }>(`blobs/${manifest.config.digest}`);
  const layers = (manifest.layers ?? []).map(({ mediaType, size, digest }) => ({
    mediaType,
    size,
    read: async () => (await ask(`blobs/${digest}`)).body,
  }));
  return { config, layers };
}

function manifestPath(image: string): string {
  const { digest, tag } = parseImage(image);
  return `manifests/${digest ?? tag}`;
}

/** Gives a function that asks for a path below the image's repository, and logs in when it is told to. */
function repositoryOf(
  image: string,
  login?: Login,
  signal?: AbortSignal,
): (path: string, method?: 'HEAD') => Promise<Answer> {
  const { registry, repository } = parseImage(image);
  const host = new URL(`https://${registry}`);
  // As in containerd, only a registry on loopback is spoken to without TLS.
  const base = `${isLoopback(host) ? 'http' : 'https'}://${registry}/v2/${repository}/`;
  const headers: Record<string, string> = { accept };

  return async (path, method) => {
    const ask = (): Promise<Answer> => askRegistry(new URL(path, base), { method, headers, signal });
    let answer = await ask();
    if (answer.status === 401) {
      headers.authorization = await answerChallenge(answer, repository, login, signal);
      answer = await ask();
    }
    if (answer.status === 200) return answer;
    const remedy = answer.status === 404 ? "Check the image's name and tag." : 'Check the image pull secret.';
    throw new TrimtabError(`The registry of ${image} answered ${answer.status}.`, remedy);
  };
}

/** The Authorization header that a 401 asks for. */
async function answerChallenge(
  { headers }: Answer,
  repository: string,
  login?: Login,
  signal?: AbortSignal,
): Promise<string> {
  const challenge = headers.get('www-authenticate') ?? '';
  const basic = login ? basicAuthorization(login) : '';
  if (!/^bearer/i.test(challenge)) return basic;

  const parameter = (name: string): string =>
    challenge
      .match(new RegExp(`[ ,]${name} *= *(?:"([^"]*)"|([^ ,]*))`, 'i'))
      ?.slice(1)
      .join('') ?? '';
  if (!URL.canParse(parameter('realm'))) throw new TrimtabError('The registry asks for a login, and names no address.');
  const realm = new URL(parameter('realm'));
  if (realm.protocol !== 'https:' && !isLoopback(realm)) {
    throw new TrimtabError(`The registry asks for a login at ${realm.origin}, which is not encrypted.`);
  }
  realm.searchParams.set('service', parameter('service'));
  realm.searchParams.set('scope', `repository:${repository}:pull`);
  const { status, body } = await askRegistry(realm, { headers: basic ? { authorization: basic } : {}, signal });
  if (status !== 200) throw new TrimtabError(`${realm.origin} answered ${status}.`, 'Check the image pull secret.');
  const { token, access_token } = parseJsonObject(String(body)) ?? {};
  if (!token && !access_token) throw new TrimtabError(`${realm.origin} answered with no token.`);
  return `Bearer ${token || access_token}`;
}
