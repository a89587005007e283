export interface ImageReference {
  /** A host, with its port. Docker Hub is `index.docker.io`. */
  registry: string;
  repository: string;
  tag?: string;
  digest?: string;
}

const dockerHub = 'index.docker.io';

/** Docker Hub goes by three names. */
export function canonicalRegistry(host: string): string {
  return /^(registry-1\.)?docker\.io$/i.test(host) ? dockerHub : host.toLowerCase();
}

/** Fills in what a container runtime would: Docker Hub, `library/` and `latest`. */
export function parseImage(image: string): ImageReference {
  const [name = '', digest] = image.split('@');
  const [, host, path = '', tag] = name.match(/^(?:([^/.:]*[.:][^/]*|localhost)\/)?([^:]*)(?::(.*))?$/s) ?? [];
  const registry = canonicalRegistry(host ?? dockerHub);
  const repository = registry === dockerHub && !path.includes('/') ? `library/${path}` : path;
  return { registry, repository, tag: tag ?? (digest ? undefined : 'latest'), digest };
}

export function formatImage({ registry, repository, tag, digest }: ImageReference): string {
  return `${registry}/${repository}${tag ? `:${tag}` : ''}${digest ? `@${digest}` : ''}`;
}
