import type { Effect, Faults } from './faults.ts';
import { pageOf } from './listing.ts';
import type { Operation, Operations, Work } from './operations.ts';
import type { QuotaGroup } from './quotas.ts';
import { invalidField, notFound } from './refusal.ts';
import { type Instance, type InstanceSpec, type Resources, selfLinkPrefix } from './resources.ts';

export interface Cloud {
  resources: Resources;
  operations: Operations;
  faults: Faults;
}

export interface Call {
  /** From `projects/` on. */
  path: string;
  project: string;
  /** The zone or the region; empty for an aggregated list. */
  location: string;
  name: string;
  query: URLSearchParams;
  body: Partial<InstanceSpec> & { type?: string; securityPolicy?: string };
  effect?: Effect;
  start(prepare: () => Work): Operation;
}

export interface Route {
  call: string;
  quota: QuotaGroup;
  /** Over `METHOD what/follows/the/project`. */
  pattern: RegExp;
  answer(call: Call, cloud: Cloud): unknown;
}

function route(call: string, quota: QuotaGroup, template: string, answer: Route['answer']): Route {
  return { call, quota, pattern: new RegExp(`^${template.replace(/:(\w+)/g, '(?<$1>[^/]+)')}$`), answer };
}

function instanceOf({ project, location, name }: Call, { resources }: Cloud): Instance {
  const path = `projects/${project}/zones/${location}/instances/${name}`;
  return resources.instances.get(path) ?? notFound(path);
}

function instancesUnder(path: string, { resources }: Cloud): Instance[] {
  const prefix = `${selfLinkPrefix}${path}/`;
  return [...resources.instances.values()].filter(({ selfLink }) => selfLink.startsWith(prefix));
}

function aggregatedList({ project, query }: Call, cloud: Cloud): object {
  const unreachables = [...cloud.faults.unreachableZones].map((zone) => `zones/${zone}`);
  const scopeOf = ({ zone }: Instance): string => zone.slice(zone.indexOf('zones/'));
  const reachable = instancesUnder(`projects/${project}`, cloud).filter((vm) => !unreachables.includes(scopeOf(vm)));
  const { items: instances, nextPageToken } = pageOf(reachable, query);
  const items = [...new Set(reachable.map(scopeOf))].map((scope) => {
    const found = instances.filter((instance) => scopeOf(instance) === scope);
    return [scope, found.length > 0 ? { instances: found } : { warning: { code: 'NO_RESULTS_ON_PAGE' } }];
  });
  return { items: Object.fromEntries(items), nextPageToken, unreachables };
}

const nameIn = ({ body }: Call): string => body.name ?? invalidField('resource.name', 'It is required.');

export const routes: Route[] = [
  route('instances.get', 'reads', 'GET zones/:location/instances/:name', instanceOf),
  route('instances.list', 'reads', 'GET zones/:location/instances', ({ path, query }, cloud) => {
    const { items, nextPageToken } = pageOf(instancesUnder(path, cloud), query);
    return { kind: 'compute#instanceList', items: items.length > 0 ? items : undefined, nextPageToken };
  }),
  route('instances.aggregatedList', 'reads', 'GET aggregated/instances', aggregatedList),
  route(
    'instances.setSecurityPolicy',
    'writes',
    'POST zones/:location/instances/:name/setSecurityPolicy',
    (call, cloud) =>
      call.start(() => {
        const instance = instanceOf(call, cloud);
        const { securityPolicy = '', networkInterfaces = [] } = call.body;
        const perform = cloud.resources.preparePolicyChange(instance, securityPolicy, networkInterfaces.map(String));
        return { targetId: instance.id, perform };
      }),
  ),
  route('instances.insert', 'writes', 'POST zones/:location/instances', (call, { resources }) => {
    const spec = { ...call.body, project: call.project, zone: call.location, name: nameIn(call) };
    if (!Array.isArray(spec.networkInterfaces ?? [])) invalidField('resource.networkInterfaces', 'It must be a list.');
    return call.start(() => ({ perform: () => resources.addInstance(spec) }));
  }),
  route('instances.delete', 'writes', 'DELETE zones/:location/instances/:name', (call, cloud) =>
    call.start(() => ({
      targetId: instanceOf(call, cloud).id,
      perform: () => cloud.resources.instances.delete(call.path),
    })),
  ),
  route('zoneOperations.get', 'reads', 'GET zones/:location/operations/:name', ({ name }, { operations }) =>
    operations.get(name),
  ),
  route('zoneOperations.wait', 'reads', 'POST zones/:location/operations/:name/wait', ({ name, effect }, cloud) =>
    effect?.type === 'return-early' ? cloud.operations.get(name) : cloud.operations.wait(name),
  ),
  route(
    'regionSecurityPolicies.get',
    'reads',
    'GET regions/:location/securityPolicies/:name',
    ({ path }, { resources }) => resources.securityPolicies.get(path) ?? notFound(path),
  ),
  route('regionSecurityPolicies.insert', 'writes', 'POST regions/:location/securityPolicies', (call, { resources }) => {
    const spec = { project: call.project, region: call.location, name: nameIn(call), type: call.body.type };
    return call.start(() => ({ perform: () => resources.addSecurityPolicy(spec) }));
  }),
];
