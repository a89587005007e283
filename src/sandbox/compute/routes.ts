import { pageOf } from './listing.ts';
import { policyRoutes } from './policy-routes.ts';
import { invalidField, notFound } from './refusal.ts';
import { type Instance, selfLinkPrefix } from './resources.ts';
import { type Call, type Cloud, nameIn, type Route, route, waitFor } from './route.ts';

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
  route('zoneOperations.wait', 'reads', 'POST zones/:location/operations/:name/wait', waitFor),
  ...policyRoutes,
];
