import { TrimtabError } from '../model/problem.ts';
import { parseImage } from './image-reference.ts';
import { type Answer, isLoopback, type Login, type Send } from './registry-http.ts';
import { registrySession } from './registry-session.ts';
import { askRegistry } from './registry-transport.ts';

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
export async function resolveDigest(image: string, login?: Login, signal?: AbortSignal, send?: Send): Promise<string> {
  const { headers } = await repositoryOf(image, login, signal, send)(manifestPath(image), 'HEAD');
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
  const { content, layers } = await readArtifact<{ config?: ImageConfig }>(image, login, signal);
  return { config: content.config ?? {}, layers };
}

/** `content` is the configuration blob: of a Helm chart, its Chart.yaml. */
export async function readArtifact<Content>(
  image: string,
  login?: Login,
  signal?: AbortSignal,
): Promise<{ content: Content; layers: Layer[] }> {
  const ask = repositoryOf(image, login, signal);
  const read = async <T>(path: string): Promise<T> => JSON.parse(String((await ask(path)).body));

  const top = await read<Manifest>(manifestPath(image));
  const linux = top.manifests?.find(({ platform }) => platform?.os === 'linux');
  const manifest = linux ? await read<Manifest>(`manifests/${linux.digest}`) : top;
  if (!manifest.config) throw new TrimtabError(`${image} is not a Linux container image.`);
  const content = await read<Content>(`blobs/${manifest.config.digest}`);
  const layers = (manifest.layers ?? []).map(({ mediaType, size, digest }) => ({
    mediaType,
    size,
    read: async () => (await ask(`blobs/${digest}`)).body,
  }));
  return { content, layers };
}

function manifestPath(image: string): string {
  const { digest, tag } = parseImage(image);
  return `manifests/${digest ?? tag}`;
}

/** Gives a function that asks for a path below the image's repository. */
function repositoryOf(
  image: string,
  login?: Login,
  signal?: AbortSignal,
  send: Send = askRegistry,
): (path: string, method?: 'HEAD') => Promise<Answer> {
  const { registry, repository } = parseImage(image);
  // As in containerd, only a registry on loopback is spoken to without TLS.
  const origin = `${isLoopback(new URL(`https://${registry}`)) ? 'http' : 'https'}://${registry}`;
  const remedy = 'Check the image pull secret.';
  const ask = registrySession({ origin, repository, login: async () => login, send, remedy, signal });

  return async (path, method) => {
    const answer = await ask(path, { method, headers: { accept } });
    if (answer.status === 200) return answer;
    const message = `The registry of ${image} answered ${answer.status}.`;
    throw new TrimtabError(message, answer.status === 404 ? "Check the image's name and tag." : remedy);
  };
}
