import { setMaxListeners } from 'node:events';
import { fieldManager } from '../model/names.ts';
import { type KindRef, type KubeObject, type ObjectRef, refOf } from '../model/object.ts';
import { TrimtabError } from '../model/problem.ts';
import { hasCode } from './api-error.ts';
import { Discovery, pathOf } from './discovery.ts';
import { withoutRefusedNulls } from './error-fields.ts';
import { type ConnectionOptions, readContext } from './kubeconfig.ts';
import { type Request, Transport } from './transport.ts';

export interface ListOptions extends Pick<Request, 'retries' | 'signal'> {
  /** All namespaces when absent. */
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
  metadataOnly?: boolean;
  pageSize?: number;
  /** From the server's watch cache, which may be a moment behind and answers in one page. */
  cached?: boolean;
}

export interface WriteOptions extends Pick<Request, 'retries' | 'signal' | 'onWarning' | 'serviceAccount'> {
  manager?: string;
  subresource?: string;
}

export interface Page<T> {
  items: T[];
  resourceVersion: string;
}

/** All that planning may do. Nothing here can write. */
export interface LiveReader {
  readonly server: string;
  discovery(): Promise<Discovery>;
  /** Undefined means certainly absent, also when the kind is not served. Anything less certain throws. */
  get<T = KubeObject>(ref: ObjectRef, options?: Pick<ListOptions, 'metadataOnly' | 'retries'>): Promise<T | undefined>;
  /** Empty when the kind is not served. */
  list<T = KubeObject>(kind: KindRef, options?: ListOptions): Promise<T[]>;
  pages<T = KubeObject>(kind: KindRef, options?: ListOptions): AsyncIterable<Page<T>>;
  dryRun(verb: WriteVerb, object: KubeObject, options?: WriteOptions): Promise<KubeObject>;
}

export type WriteVerb = 'apply' | 'create' | 'update';

const metadataOnly = (kind: string): string => `application/json;as=${kind};g=meta.k8s.io;v=v1,application/json`;

/** Among the clients of one connection. Discovery serves them all, so only the first one's signal ends it. */
interface Shared {
  discovery?: Promise<Discovery>;
  signal: AbortSignal | undefined;
}

/** Objects go out and come back as plain JSON. */
export class KubeClient implements LiveReader {
  readonly transport: Transport;
  readonly server: string;
  readonly signal: AbortSignal | undefined;
  readonly #shared: Shared;
  #serviceAccount: string | undefined;

  static connect(options: ConnectionOptions, signal?: AbortSignal): KubeClient {
    return new KubeClient(new Transport(readContext(options)), signal);
  }

  constructor(transport: Transport, signal?: AbortSignal, shared: Shared = { signal }) {
    this.transport = transport;
    this.server = transport.server;
    this.signal = signal;
    // Every request in flight listens to it.
    if (signal) setMaxListeners(0, signal);
    this.#shared = shared;
  }

  /** The same connection, on which nothing more is sent once `signal` is aborted. */
  until(signal: AbortSignal): KubeClient {
    const client = new KubeClient(
      this.transport,
      this.signal ? AbortSignal.any([this.signal, signal]) : signal,
      this.#shared,
    );
    client.#serviceAccount = this.#serviceAccount;
    return client;
  }

  /** The same connection with the rights of a ServiceAccount, given as `namespace/name`, or with undefined our own. */
  as(serviceAccount: string | undefined): KubeClient {
    if (serviceAccount === this.#serviceAccount) return this;
    const client = new KubeClient(this.transport, this.signal, this.#shared);
    client.#serviceAccount = serviceAccount;
    return client;
  }

  discovery(): Promise<Discovery> {
    return this.#shared.discovery ?? this.rediscover();
  }

  rediscover(): Promise<Discovery> {
    const discovery = Discovery.read(this.transport, this.#shared.signal);
    this.#shared.discovery = discovery;
    discovery.catch(() => {
      if (this.#shared.discovery === discovery) this.#shared.discovery = undefined;
    });
    return discovery;
  }

  async get<T = KubeObject>(
    ref: ObjectRef,
    options: Pick<ListOptions, 'metadataOnly' | 'retries'> = {},
  ): Promise<T | undefined> {
    const resource = (await this.discovery()).findAnyVersion(ref);
    // A plan may have had to guess that a kind is cluster-scoped. The server has no path for such a name.
    if (!resource || (resource.namespaced && !ref.namespace)) return undefined;
    const accept = options.metadataOnly ? metadataOnly('PartialObjectMetadata') : undefined;
    try {
      const path = pathOf(resource, ref.namespace, ref.name);
      const object = await this.request<T>({ path, accept, retries: options.retries });
      return { ...object, apiVersion: resource.apiVersion, kind: resource.kind };
    } catch (error) {
      if (!hasCode(error, 404)) throw error;
      // A 404 that names no object is about the path: the kind has gone, or something in between has lost its way.
      if (error.status.details?.name || !(await this.rediscover()).findAnyVersion(ref)) return undefined;
      throw error;
    }
  }

  async list<T = KubeObject>(kind: KindRef, options?: ListOptions): Promise<T[]> {
    const pages: T[][] = [];
    for await (const { items } of this.pages<T>(kind, options)) pages.push(items);
    return pages.flat();
  }

  async *pages<T = KubeObject>(kind: KindRef, options: ListOptions = {}): AsyncIterable<Page<T>> {
    const resource = (await this.discovery()).findAnyVersion(kind);
    if (!resource) return;
    type List = { items: KubeObject[] | null; metadata: { resourceVersion: string; continue?: string } };
    const { labelSelector, fieldSelector, pageSize = 500, retries, signal } = options;
    const read = (token?: string): Promise<List> => {
      const page = this.request<List>({
        path: pathOf(resource, options.namespace),
        query: {
          labelSelector,
          fieldSelector,
          limit: pageSize,
          continue: token,
          resourceVersion: options.cached && !token ? '0' : undefined,
        },
        accept: options.metadataOnly ? metadataOnly('PartialObjectMetadataList') : undefined,
        retries,
        signal,
      });
      // The caller may stop before it asks for this page.
      page.catch(() => {});
      return page;
    };
    for (let next: Promise<List> | undefined = read(); next; ) {
      const { items, metadata }: List = await next;
      next = metadata.continue ? read(metadata.continue) : undefined;
      for (const item of items ?? []) {
        item.apiVersion = resource.apiVersion;
        item.kind = resource.kind;
      }
      yield { items: (items ?? []) as T[], resourceVersion: metadata.resourceVersion };
    }
  }

  dryRun(verb: WriteVerb, object: KubeObject, options?: WriteOptions): Promise<KubeObject> {
    return this.#write(verb, object, options, 'All');
  }

  /** Server-side apply, which takes over conflicting fields. */
  apply<T extends KubeObject<unknown>>(object: T, options?: WriteOptions): Promise<T> {
    return this.#write('apply', object, options);
  }

  create<T extends KubeObject<unknown>>(object: T, options?: WriteOptions): Promise<T> {
    return this.#write('create', object, options);
  }

  update<T extends KubeObject<unknown>>(object: T, options?: WriteOptions): Promise<T> {
    return this.#write('update', object, options);
  }

  /** A JSON Patch if `patch` is a list, else a merge patch. */
  async patch<T = KubeObject>(ref: ObjectRef, patch: object, options: WriteOptions = {}): Promise<T> {
    return this.request({
      ...options,
      method: 'PATCH',
      path: await this.path(ref, options.subresource),
      query: { fieldManager: options.manager ?? fieldManager },
      contentType: `application/${Array.isArray(patch) ? 'json' : 'merge'}-patch+json`,
      body: patch,
    });
  }

  /** Resolves to the object while it is still terminating, and to undefined once it is gone. */
  async delete(
    ref: ObjectRef,
    preconditions?: { uid?: string; resourceVersion?: string },
    // Without a policy, Jobs and ReplicationControllers leave their pods behind.
    propagationPolicy: 'Background' | 'Orphan' = 'Background',
  ): Promise<KubeObject | undefined> {
    const body = { apiVersion: 'v1', kind: 'DeleteOptions', propagationPolicy, preconditions };
    try {
      const answer = await this.request<KubeObject>({ method: 'DELETE', path: await this.path(ref), body });
      return answer.metadata?.deletionTimestamp ? answer : undefined;
    } catch (error) {
      if (hasCode(error, 404) && error.status.details?.name) return undefined;
      throw error;
    }
  }

  async path(ref: ObjectRef, subresource?: string): Promise<string> {
    const resource = (await this.discovery()).find(ref) ?? (await this.rediscover()).find(ref);
    if (!resource) throw new TrimtabError(`The cluster does not serve ${ref.kind} in ${ref.apiVersion}.`);
    return pathOf(resource, ref.namespace, ref.name) + (subresource ? `/${subresource}` : '');
  }

  request<T>(request: Request): Promise<T> {
    const both = request.signal && this.signal && AbortSignal.any([request.signal, this.signal]);
    // With a spread, V8 would give each request a hidden class of its own.
    const serviceAccount = request.serviceAccount ?? this.#serviceAccount;
    return this.transport.json(
      Object.assign({}, request, { signal: both ?? request.signal ?? this.signal, serviceAccount }),
    );
  }

  async #write<T extends KubeObject<unknown>>(
    verb: WriteVerb,
    object: T,
    options: WriteOptions = {},
    dryRun?: 'All',
  ): Promise<T> {
    const ref = refOf(object);
    const isApply = verb === 'apply';
    const request: Request = {
      method: ({ apply: 'PATCH', create: 'POST', update: 'PUT' } as const)[verb],
      ...options,
      path: await this.path(verb === 'create' ? { ...ref, name: '' } : ref, options.subresource),
      // Apply refuses unknown fields by itself; asking for it as well makes the server parse the body twice.
      query: {
        fieldManager: options.manager ?? fieldManager,
        dryRun,
        ...(isApply ? { force: true } : { fieldValidation: 'Strict' }),
      },
      contentType: isApply ? 'application/apply-patch+yaml' : undefined,
      body: object,
    };
    return this.request<T>(request).catch((error: unknown) => {
      const mended = withoutRefusedNulls(object, error);
      if (!mended) throw error;
      return this.#write(verb, mended, options, dryRun);
    });
  }
}
