import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { gzipSync } from 'node:zlib';
import type { DefinedKind } from '../../../model/defined-kinds.ts';
import { groupBy } from '../../../model/group-by.ts';
import { stringifyJson } from '../../../model/json.ts';
import { groupOf, type KubeObject } from '../../../model/object.ts';
import type { Query } from '../../../planner/module.ts';
import { formatCount, limits } from '../../../source/limits.ts';
import { SourceError } from '../../../source/source-error.ts';
import { idOf } from './query.ts';

/** The cluster as one run of helm is to see it. */
export interface StandIn {
  kubeVersion: string;
  kinds: DefinedKind[];
  /** The revision that `helm upgrade` finds deployed. */
  deployed: { name: string; namespace: string; version: number };
  ask(query: Query): Promise<KubeObject[]>;
}

type Reply = [status: number, body: object, contentType?: string];

const failure = (code: number, reason: string): Reply => [
  code,
  { apiVersion: 'v1', kind: 'Status', status: 'Failure', code, reason, message: reason },
];
const notFound = failure(404, 'NotFound');

/**
 * Serves a read-only API on loopback for the length of `use`, under a path that only `use` is told: client-go sends no
 * token over plain HTTP. If a lookup cannot be answered, that error is thrown, whatever helm makes of it.
 */
export async function serving<T>(standIn: StandIn, use: (url: string) => Promise<T>): Promise<T> {
  const prefix = `/${randomUUID()}`;
  const api = new Api(standIn);
  const errors: unknown[] = [];
  const replyTo = async ({ method, url = '', headers }: IncomingMessage): Promise<Reply> => {
    if (method !== 'GET' || !url.startsWith(`${prefix}/`)) return failure(403, 'Forbidden');
    return api.get(new URL(`http://localhost${url.slice(prefix.length)}`), headers.accept ?? '');
  };
  const server = createServer(async (request, response) => {
    const [status, body, type = 'application/json'] = await replyTo(request).catch((error) => {
      errors.push(error);
      return failure(403, 'Forbidden');
    });
    response.writeHead(status, { 'Content-Type': type }).end(stringifyJson(body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const [result] = await Promise.allSettled([
    use(`http://127.0.0.1:${(server.address() as AddressInfo).port}${prefix}`),
  ]);
  server.close().closeAllConnections();
  if (errors.length > 0) throw errors[0];
  if (result.status === 'rejected') throw result.reason;
  return result.value;
}

class Api {
  readonly #standIn: StandIn;
  readonly #kinds: Map<string, DefinedKind[]>;
  readonly #asked = new Set<string>();
  /**
   * helm also reads each object that it has rendered, to see who owns it, and those are no inputs. Only `lookup` first
   * asks for the resources of one group version (pkg/engine/lookup_func.go); all else uses aggregated discovery.
   */
  #isLookupNext = false;

  constructor(standIn: StandIn) {
    this.#standIn = standIn;
    this.#kinds = groupBy(standIn.kinds, ({ apiVersion }) => apiVersion);
  }

  async get({ pathname, searchParams }: URL, accept: string): Promise<Reply> {
    const [, apiVersion = '', rest] =
      /^\/(?:api\/(?=v1)|apis\/)(v1(?=\/|$)|[^/]+\/[^/]+)(?:\/(.*))?$/.exec(pathname) ?? [];
    const kinds = this.#kinds.get(apiVersion);
    if (this.#isLookupNext) {
      this.#isLookupNext = false;
      return kinds && rest ? this.#lookUp(kinds, rest) : notFound;
    }
    if (pathname === '/version') return this.#version();
    if (pathname === '/api' || pathname === '/apis') return this.#discovery(pathname === '/api', accept);
    if (searchParams.get('labelSelector')?.includes('owner=helm')) return this.#releases();
    if (!kinds || rest) return notFound;
    this.#isLookupNext = true;
    const resources = kinds.map(({ plural, kind, namespaced }) => ({ name: plural, kind, namespaced, verbs: ['get'] }));
    return [200, { apiVersion: 'v1', kind: 'APIResourceList', groupVersion: apiVersion, resources }];
  }

  async #lookUp(kinds: DefinedKind[], path: string): Promise<Reply> {
    const parts = path.split('/').map(decodeURIComponent);
    const namespace = parts[0] === 'namespaces' && parts.length > 2 ? parts.splice(0, 2)[1] : undefined;
    const [plural, name] = parts;
    const served = kinds.find((one) => one.plural === plural);
    // A real server has no path for a namespaced object without its namespace.
    if (!served || (served.namespaced && name && !namespace)) return notFound;
    const { apiVersion, kind } = served;
    const query = { apiVersion, kind, namespace, name };
    if (this.#asked.add(idOf(query)).size > limits.lookups) {
      const message = `The chart is past the limit of ${formatCount(limits.lookups)} different lookups in one render.`;
      throw new SourceError(message, undefined, 'Look up a list once, with an empty name, in place of each object.');
    }
    const items = await this.#standIn.ask(query);
    if (!name) return [200, { apiVersion, kind: `${kind}List`, metadata: {}, items }];
    return items[0] ? [200, items[0]] : notFound;
  }

  #version(): Reply {
    const gitVersion = this.#standIn.kubeVersion;
    const [major, minor] = gitVersion.match(/\d+/g) ?? [];
    return [200, { gitVersion, major, minor }];
  }

  #discovery(isCore: boolean, accept: string): Reply {
    const versionOf = (apiVersion: string): object => ({
      version: apiVersion.split('/').at(-1),
      freshness: 'Current',
      resources: this.#kinds.get(apiVersion)?.map(({ plural, kind, namespaced }) => ({
        resource: plural,
        singularResource: kind.toLowerCase(),
        responseKind: { group: groupOf(apiVersion), version: apiVersion.split('/').at(-1), kind },
        scope: namespaced ? 'Namespaced' : 'Cluster',
        verbs: ['get', 'list'],
      })),
    });
    const items = [...groupBy([...this.#kinds.keys()], groupOf)]
      .filter(([name]) => (name === '') === isCore)
      .map(([name, versions]) => ({ metadata: { name }, versions: versions.map(versionOf) }));
    const version = accept.includes('v=v2;') ? 'v2' : 'v2beta1';
    const list = { apiVersion: `apidiscovery.k8s.io/${version}`, kind: 'APIGroupDiscoveryList', items };
    return [200, list, `application/json;g=apidiscovery.k8s.io;v=${version};as=APIGroupDiscoveryList`];
  }

  #releases(): Reply {
    const { name, namespace, version } = this.#standIn.deployed;
    const record = { name, namespace, version, info: { status: 'deployed' }, chart: { metadata: { name } } };
    const labels = { name, owner: 'helm', status: 'deployed', version: String(version) };
    const metadata = { namespace, name: `sh.helm.release.v1.${name}.v${version}`, labels };
    const data = { release: btoa(gzipSync(JSON.stringify(record)).toString('base64')) };
    return [200, { apiVersion: 'v1', kind: 'SecretList', metadata: {}, items: [{ metadata, data }] }];
  }
}
