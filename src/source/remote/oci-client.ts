import { hash } from 'node:crypto';
import { parseImage } from '../../kube/image-reference.ts';
import { type AskRepository, registrySession, type SessionOptions } from '../../kube/registry-session.ts';
import { bodyOf } from '../../kube/registry-transport.ts';
import { parseJsonObject } from '../../model/json.ts';

export type OciOptions = Pick<SessionOptions, 'send' | 'login'> & { plainHttp?: boolean };

/** One repository of an OCI registry. */
export interface OciClient {
  tags(): Promise<string[]>;
  /** Takes a path such as `manifests/TAG`. With `digest`, it refuses any other content. */
  read(path: string, digest?: string): Promise<Buffer>;
  /** As `read`, but undefined where the registry has no such thing. */
  find(path: string): Promise<Buffer | undefined>;
}

const accept = [
  'application/vnd.oci.image.manifest.v1+json',
  'application/vnd.docker.distribution.manifest.v2+json',
  'application/vnd.oci.image.index.v1+json',
].join(',');
const maxPages = 1000;

export function ociDigest(bytes: Buffer): string {
  return `sha256:${hash('sha256', bytes)}`;
}

export function isOciDigest(text: unknown): text is string {
  return typeof text === 'string' && /^sha256:[0-9a-f]{64}$/.test(text);
}

/** The registry and repository of an `oci://` URL, whose first part is always a host. */
export function ociReference(url: string): ReturnType<typeof parseImage> {
  const { host, pathname } = new URL(url);
  const isDockerHub = parseImage(`${host}/x`).repository === 'library/x';
  return isDockerHub
    ? parseImage(host + pathname)
    : { ...parseImage(`localhost${pathname}`), registry: host.toLowerCase() };
}

export function ociClient(url: string, { plainHttp, ...options }: OciOptions): OciClient {
  const { registry, repository } = ociReference(url);
  const { origin } = new URL(`${plainHttp ? 'http' : 'https'}://${registry}`);
  const ask = registrySession({ ...options, origin, repository, remedy: 'Check the credentials.' });
  return {
    tags: () => listTags(ask, origin),
    async read(path, digest) {
      const body = bodyOf(await ask(path, { headers: { accept } }), origin);
      if (digest && digest !== ociDigest(body)) throw new Error('what it sent does not match its digest');
      return body;
    },
    async find(path) {
      const answer = await ask(path, { headers: { accept } });
      return answer.status === 404 ? undefined : bodyOf(answer, origin);
    },
  };
}

async function listTags(ask: AskRepository, origin: string): Promise<string[]> {
  const tags: string[] = [];
  let next: string | undefined = 'tags/list?n=1000';
  for (let page = 0; next; page++) {
    if (page === maxPages) throw new Error(`its list of tags has more than ${maxPages} pages`);
    const answer = await ask(next);
    const listed = parseJsonObject(String(bodyOf(answer, origin)));
    if (!listed) throw new Error('its list of tags is not valid JSON');
    tags.push(...(Array.isArray(listed.tags) ? listed.tags.map(String) : []));
    const link = /<([^>]+)>; *rel="?next/.exec(answer.headers.get('link') ?? '')?.[1];
    next = link && new URL(link, answer.url).href;
  }
  return tags;
}
