import { groupKindOf, groupOf, type KindRef } from '../model/object.ts';
import { TrimtabError } from '../model/problem.ts';
import type { Transport } from './transport.ts';

export interface Resource extends KindRef {
  plural: string;
  namespaced: boolean;
  verbs: string[];
  categories?: string[];
  /** It has the `status` subresource. */
  hasStatus?: boolean;
}

interface GroupList {
  items?: {
    metadata: { name?: string };
    versions?: {
      version: string;
      freshness?: 'Current' | 'Stale';
      resources?: {
        resource: string;
        scope: string;
        verbs?: string[];
        categories?: string[];
        responseKind?: { kind?: string };
        subresources?: { subresource: string }[];
      }[];
    }[];
  }[];
}

const aggregated = ['v2', 'v2beta1']
  .map((version) => `application/json;g=apidiscovery.k8s.io;v=${version};as=APIGroupDiscoveryList`)
  .concat('application/json')
  .join(',');

/** What the server serves, read in one round trip. */
export class Discovery {
  readonly serverVersion: string;
  /** By group and kind; the preferred version comes first. */
  readonly #versions = new Map<string, Resource[]>();
  /** Groups whose server does not answer. Nothing is known of them. */
  readonly #unavailable = new Set<string>();

  static async read(transport: Transport, signal?: AbortSignal): Promise<Discovery> {
    const [{ gitVersion }, ...lists] = await Promise.all([
      transport.json<{ gitVersion: string }>({ path: '/version', signal }),
      transport.json<GroupList>({ path: '/api', accept: aggregated, signal }),
      transport.json<GroupList>({ path: '/apis', accept: aggregated, signal }),
    ]);
    if (!lists.every((list) => list.items)) {
      throw new TrimtabError(
        `The cluster runs Kubernetes ${gitVersion}, and lacks the aggregated discovery API that trimtab needs.`,
        'Use Kubernetes 1.29 or later.',
      );
    }
    return new Discovery(gitVersion, lists);
  }

  private constructor(serverVersion: string, lists: GroupList[]) {
    this.serverVersion = serverVersion;
    for (const { metadata, versions = [] } of lists.flatMap((list) => list.items ?? [])) {
      for (const { version, freshness, resources = [] } of versions) {
        if (freshness === 'Stale') this.#unavailable.add(metadata.name ?? '');
        const apiVersion = metadata.name ? `${metadata.name}/${version}` : version;
        for (const { resource: plural, scope, verbs = [], categories, responseKind, subresources = [] } of resources) {
          if (!responseKind?.kind) continue;
          const hasStatus = subresources.some(({ subresource }) => subresource === 'status');
          const resource = {
            apiVersion,
            kind: responseKind.kind,
            plural,
            namespaced: scope === 'Namespaced',
            verbs,
            categories,
            hasStatus,
          };
          this.#versions.set(groupKindOf(resource), [...this.versionsOf(groupKindOf(resource)), resource]);
        }
      }
    }
  }

  all(): Resource[] {
    return [...this.#versions.values()].flat();
  }

  /** Each kind once, in its preferred version. */
  kinds(): Resource[] {
    return [...this.#versions.values()].flatMap((versions) => versions.slice(0, 1));
  }

  versionsOf(groupKind: string): Resource[] {
    return this.#versions.get(groupKind) ?? [];
  }

  /** Undefined means that the kind is certainly not served in that version. If that cannot be told, it throws. */
  find(ref: KindRef): Resource | undefined {
    const resource = this.versionsOf(groupKindOf(ref)).find(({ apiVersion }) => apiVersion === ref.apiVersion);
    if (!resource && this.#unavailable.has(groupOf(ref.apiVersion))) {
      const message = `The API ${ref.apiVersion} is unavailable.`;
      throw new TrimtabError(message, 'Check its server with "kubectl get apiservices".');
    }
    return resource;
  }

  /** As `find`, but any served version will do. */
  findAnyVersion(ref: KindRef): Resource | undefined {
    return this.find(ref) ?? this.versionsOf(groupKindOf(ref))[0];
  }
}

export function pathOf({ apiVersion, plural, namespaced }: Resource, namespace?: string, name?: string): string {
  const parts = [...(namespaced && namespace ? ['namespaces', namespace] : []), plural, ...(name ? [name] : [])];
  return `${apiVersion.includes('/') ? '/apis' : '/api'}/${apiVersion}/${parts.map(encodeURIComponent).join('/')}`;
}
