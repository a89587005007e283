import pLimit from 'p-limit';
import { readArtifact } from '../../../kube/image-registry.ts';
import { type Auths, loginsAmong, loginsFor } from '../../../kube/pull-secrets.ts';
import { parseJson, parseJsonObject } from '../../../model/json.ts';
import { keyOf, refOf } from '../../../model/object.ts';
import { messageOf, type Position } from '../../../model/problem.ts';
import type { ObserveContext } from '../../../planner/module.ts';
import { readCache, writeCache } from '../../../source/cache.ts';
import { contentsOf } from '../ecosystem.ts';
import { kinds } from '../names.ts';
import { type DoguNamespace, sourceOf } from '../namespace.ts';
import type { Component } from './health.ts';

/** A Component that the repository declares in the dogus' namespace. */
export interface DeclaredComponent {
  key: string;
  chart: string;
  version?: string;
  position: Position;
  /** Version ranges by chart. Only of one that the plan installs, or takes to another version. */
  dependencies?: Record<string, string>;
  /** Why those could not be read. */
  failure?: string;
}

const prefix = 'k8s.cloudogu.com/ces-dependency/';
const repositoryConfig = 'component-operator-helm-repository';

/** Asks the registry that the component operator uses, with its credentials. */
export function readComponents(ns: DoguNamespace, context: ObserveContext): Promise<DeclaredComponent[]> {
  const manifests = context.manifests.filter(
    ({ apiVersion, kind, namespace = context.settings.defaultNamespace }) =>
      kind === kinds.component.kind && apiVersion === kinds.component.apiVersion && namespace === ns.namespace,
  );
  return pLimit(8).map(manifests, async ({ json, position, name, sensitive }): Promise<DeclaredComponent> => {
    const { spec = {}, ...object } = parseJson<Component>(json);
    const ref = { ...refOf(object), namespace: ns.namespace };
    if (sensitive) return { key: keyOf(ref), chart: name, position };
    const component = { key: keyOf(ref), chart: spec.name ?? name, version: spec.version, position };
    try {
      const live = await context.live.get<Component>(ref);
      if (live && live.spec?.version === spec.version) return component;
      const path = `${spec.namespace}/${component.chart}:${spec.version?.replace('+', '_') ?? ''}`;
      if (!spec.namespace || !/^(\w[\w.-]*\/)+\w[\w.-]*:\w[\w.-]*$/.test(path))
        return { ...component, failure: 'It names no namespace and exact version.' };
      return { ...component, dependencies: await dependenciesOf(path, ns, context) };
    } catch (error) {
      context.signal?.throwIfAborted();
      return { ...component, failure: messageOf(error) };
    }
  });
}

async function dependenciesOf(
  path: string,
  ns: DoguNamespace,
  context: ObserveContext,
): Promise<Record<string, string>> {
  // A pull request must not choose the host that is called.
  const read = (kind: 'configMap' | 'secret', name: string, key: string): string | undefined =>
    (context.untrusted ? contentsOf(ns.live[kind].get(name)) : sourceOf(ns, kind, name)?.contents)?.get(key);
  const endpoint = read('configMap', repositoryConfig, 'endpoint');
  if (!endpoint) throw new Error(`ConfigMap ${ns.namespace}/${repositoryConfig} names no endpoint.`);
  const chart = `${endpoint.trim().replace(/^oci:\/\/|\/$/g, '')}/${path}`;
  const cacheKey = `component ${chart}`;
  const cached = (context.cache.get(cacheKey) as Record<string, string>) ?? readCache<Record<string, string>>(cacheKey);
  if (cached) return cached;

  const { auths } =
    parseJsonObject<{ auths?: Auths }>(read('secret', 'component-operator-helm-registry', 'config.json') ?? '') ?? {};
  const [login] = loginsFor(chart, loginsAmong(auths));
  const { content } = await readArtifact<{ annotations?: Record<string, string> }>(chart, login, context.signal);
  const named = Object.entries(content.annotations ?? {}).filter(([key]) => key.startsWith(prefix));
  const dependencies = Object.fromEntries(named.map(([key, range]) => [key.slice(prefix.length), String(range)]));
  writeCache(cacheKey, dependencies);
  context.cache.set(cacheKey, dependencies);
  return dependencies;
}
