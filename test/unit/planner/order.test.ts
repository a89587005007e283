import { expect, test } from 'vitest';
import { closure } from '../../../src/model/graph.ts';
import type { Draft } from '../../../src/planner/draft.ts';
import { type OrderInputs, order } from '../../../src/planner/order/order.ts';
import {
  annotated,
  configMap,
  definition,
  deployment,
  inNamespace,
  manifest,
  namespace,
  secret,
  service,
  widget,
} from '../../support/manifests.ts';
import { allOf, controlledBy, custom, openDefinition, workloadWith } from '../../support/operators.ts';
import {
  asLive,
  creating,
  deleting,
  entryFor,
  idOf,
  inShop,
  layoutOf,
  planningFor,
  updating,
  withMetadata,
} from './fixtures.ts';

function ordered(drafts: Draft[], planning = planningFor(), inputs: Partial<OrderInputs> = {}) {
  const layout = layoutOf(drafts.flatMap(({ after }) => after ?? []));
  const defaults = { layout, unplanned: new Set<string>(), unplannedObjects: [], oldPods: [], keepBlocked: false };
  const result = order(planning, drafts, { ...defaults, ...inputs });
  const of = (object: any) => result.prerequisites.get(typeof object === 'string' ? object : idOf(object))!;
  return {
    ...result,
    ids: result.drafts.map(({ step }) => step.id),
    needs: (object: any) => of(object).needs.map(({ step, gate }) => `${step} ${gate}`),
    after: (object: any) => of(object).after ?? [],
  };
}

const settings = inShop(configMap('settings'));
const web = inShop(deployment('web', { container: { envFrom: [{ configMapRef: { name: 'settings' } }] } }));
const hook = manifest('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', 'hook', {
  webhooks: [
    {
      name: 'hook.example.com',
      clientConfig: { service: { namespace: 'shop', name: 'web' } },
      rules: [{ apiGroups: [''], resources: ['configmaps'], operations: ['CREATE'] }],
      failurePolicy: 'Ignore',
    },
  ],
});

test('a namespace comes first and what a workload uses next, and deletion runs in reverse', () => {
  const objects = [web, settings, namespace('shop')];
  expect(ordered(objects.map((one) => creating(one))).ids).toEqual(objects.toReversed().map(idOf));
  expect(ordered(objects.toReversed().map((one) => deleting(one))).ids).toEqual(objects.map(idOf));
});

test('a repair does not wait for a change to what it uses', () => {
  expect(ordered([updating(web, web, { cause: 'drift' }), updating(settings)]).needs(web)).toEqual([]);
  expect(ordered([updating(web), updating(settings)]).needs(web)).toEqual([`${idOf(settings)} applied`]);
});

test('a custom resource waits for its CRD, and an annotated object for what it names', () => {
  const crd = definition('example.com');
  const one = annotated(inShop(widget('example.com', 'one')), { 'trimtab.dev/depends-on': 'Deployment/web' });
  expect(ordered([one, crd, web].map((object) => creating(object))).needs(one)).toEqual([
    `${idOf(crd)} healthy`,
    `${idOf(web)} healthy`,
  ]);
});

test("an object's phases go in order, and each partial apply follows the last of them", () => {
  const key = idOf(settings);
  const ids = [`${key}%a#first`, `${key}%a`, `${key}%b`, `${key}#first`, key];
  const { needs } = ordered(ids.map((id) => updating(settings, settings, { id })));
  expect(ids.map(needs)).toEqual([
    [`${key} applied`],
    [`${key}%a#first applied`],
    [`${key} applied`],
    [],
    [`${key}#first applied`],
  ]);
});

test('a new webhook needs its backend, and goes after what it would intercept', () => {
  const { needs, after } = ordered([hook, settings, inShop(service('web')), web].map((one) => creating(one)));
  expect(needs(hook)).toEqual(['Service/shop/web applied', `${idOf(web)} healthy`]);
  expect(after(hook)).toContain(idOf(settings));
});

test('a webhook that blocks its own successor is deleted without waiting for it', () => {
  const needing = (object: any) => ({ needs: [{ step: idOf(object), gate: 'applied' as const }] });
  const { ids, problems } = ordered([creating(web, needing(hook)), deleting(hook, needing(web))]);
  expect([ids, problems]).toEqual([[idOf(hook), idOf(web)], []]);
  const refused = { ...creating(web), prerequisites: needing(hook).needs };
  expect(ordered([deleting(hook, needing(web)), refused]).ids).toEqual([idOf(hook), idOf(web)]);
});

test('a renamed workload stays, with its Service, until its successor is healthy', () => {
  const [next, front] = [inShop(deployment('next')), inShop(service('web'))];
  const { needs } = ordered([creating(next), deleting(web), deleting(front)]);
  expect([needs(web), needs(front)]).toEqual([[`${idOf(next)} healthy`], [`${idOf(web)} applied`]]);
});

test('the plan says so when too many new workloads could be the successor', () => {
  const many = Array.from({ length: 21 }, (_, index) => creating(inShop(deployment(`web-${index}`))));
  const { needs, notices } = ordered([...many, deleting(web)]);
  expect(needs(web)).toEqual([]);
  expect(notices.map(({ message }) => message)).toEqual([expect.stringContaining('21 new workloads run its images')]);
});

test('a Service switches its selector once the new pods are healthy', () => {
  const [next, front] = [inShop(deployment('next')), inShop(service('web'))];
  const switched = updating(front, inShop(service('web', { selector: { app: 'next' } })));
  expect(ordered([switched, creating(next)]).needs(front)).toEqual([`${idOf(next)} healthy`]);
});

test('what an unplanned object uses is not deleted', () => {
  const { ids, problems } = ordered([deleting(settings)], planningFor(), {
    unplanned: new Set([idOf(web)]),
    unplannedObjects: [web],
  });
  expect([ids, problems.map(({ target }) => target)]).toEqual([[], [idOf(settings)]]);
});

test('every recorded dependency is deleted after its dependent', () => {
  const used = Array.from({ length: 50 }, (_, index) => inShop(configMap(`used-${index}`)));
  const planning = planningFor({ inventory: [entryFor(web, { dependsOn: used.map(idOf) })] });
  const { needs } = ordered(
    [...used, web].map((one) => deleting(one)),
    planning,
  );
  expect(used.map(needs)).toEqual(used.map(() => [`${idOf(web)} applied`]));
});

test('a workload that may be an operator outlives every finalized resource, with few edges', () => {
  const resources = Array.from({ length: 450 }, (_, index) =>
    withMetadata(inShop(widget('example.com', `w${index}`)), { finalizers: ['example.com/clean-up'] }),
  );
  // The first resource must go last, against the order in which they are listed.
  const planning = planningFor({ inventory: [entryFor(resources[400], { dependsOn: [idOf(resources[0])] })] });
  const { after, ids } = ordered(
    [web, ...resources].map((one) => deleting(one)),
    planning,
  );
  expect(closure([idOf(web)], after).size).toBe(451);
  expect(ids.flatMap(after)).toHaveLength(450);
});

test('what enters the scope waits for the Installation', () => {
  const planning = planningFor({
    acceptedSpec: { mode: 'MultiNamespace', targetNamespaces: ['shop'] },
    spec: { mode: 'MultiNamespace', targetNamespaces: ['shop', 'blog'] },
  });
  const entering = inNamespace('blog', configMap('settings'));
  const accept = {
    ...creating(settings, { id: 'Installation/test', operation: { type: 'accept' } }),
    after: undefined,
  };
  const { needs } = ordered([creating(settings), creating(entering), accept], planning);
  expect([needs(settings), needs(entering)]).toEqual([[], ['Installation/test applied']]);
});

const cache = inShop(custom('acme.test', 'Cache', 'main', { secretName: 'key' }));
const caches = openDefinition('acme.test', 'Cache');
const creatingAll = (...objects: any[]) => objects.flat().map((one) => creating(one));

test('custom resources that name each other are no cycle', () => {
  const pair = [
    inShop(custom('acme.test', 'Left', 'a', { rightRef: { name: 'b' } })),
    inShop(custom('acme.test', 'Right', 'b', { leftRef: { name: 'a' } })),
  ];
  for (const drafts of [creatingAll(pair), pair.map((one) => deleting(one))]) {
    const { problems, needs } = ordered(drafts);
    expect([problems, pair.flatMap(needs).length]).toEqual([[], 1]);
  }
});

test('the resource that makes a Secret comes before its users, and goes after them', () => {
  const sealed = inShop(custom('sealed.test', 'SealedSecret', 'key'));
  expect(ordered(creatingAll(cache, sealed)).ids).toEqual([sealed, cache].map(idOf));
  expect(ordered([deleting(sealed), deleting(cache)]).ids).toEqual([cache, sealed].map(idOf));
});

test('an owner goes after what it owns, unless it uses that', () => {
  const owned = (object: any) => withMetadata(inShop(object), controlledBy(asLive(cache)).metadata);
  const [used, unused] = [owned(secret('key', {})), owned(configMap('report'))];
  expect(ordered([used, cache, unused].map((one) => deleting(one))).ids).toEqual([unused, cache, used].map(idOf));
});

test('a custom resource waits for its controller, and not for one that only reads it or may do anything', () => {
  const reader = workloadWith('shop', 'metrics', [{ ...allOf('acme.test'), verbs: ['list', 'watch'] }]);
  const admin = workloadWith('shop', 'deploy-controller', [allOf('*')]);
  const { needs } = ordered(
    creatingAll(cache, caches, reader, admin, workloadWith('shop', 'brain', [allOf('acme.test')])),
  );
  expect(needs(cache)).toEqual([`${idOf(caches)} healthy`, 'Deployment.apps/shop/brain healthy']);
});

test('a controller that only writes resources of the kind is not their operator', () => {
  const rule = { apiGroups: ['acme.test'], resources: ['caches'], verbs: ['watch', 'update'] };
  const drafts = creatingAll(
    cache,
    caches,
    workloadWith('shop', 'rollouts', [rule]),
    workloadWith('shop', 'brain', [{ ...rule, resources: ['caches/status'] }]),
  );
  expect(ordered(drafts).needs(cache)).toEqual([`${idOf(caches)} healthy`, 'Deployment.apps/shop/brain healthy']);
});

test("a custom resource waits for the backend of its CRD's conversion webhook", () => {
  const conversion = {
    strategy: 'Webhook',
    webhook: { clientConfig: { service: { namespace: 'shop', name: 'web' } } },
  };
  const drafts = creatingAll(cache, { ...caches, spec: { ...caches.spec, conversion } }, web, inShop(service('web')));
  expect(ordered(drafts).needs(cache)).toContain(`${idOf(web)} healthy`);
});

test("the backend of a CRD's conversion webhook goes after the CRD, with nothing recorded about them", () => {
  const conversion = {
    strategy: 'Webhook',
    webhook: { clientConfig: { service: { namespace: 'shop', name: 'web' } } },
  };
  const backend = [web, inShop(service('web'))];
  const { needs } = ordered(
    [...backend, { ...caches, spec: { ...caches.spec, conversion } }].map((one) => deleting(one)),
  );
  for (const part of backend) expect(needs(part)).toContain(`${idOf(caches)} applied`);
});

test('an operator that sets up its own webhooks need only run', () => {
  const operator = workloadWith('shop', 'op', [allOf('acme.test'), allOf('admissionregistration.k8s.io')]);
  expect(ordered(creatingAll(cache, caches, operator, hook)).needs(cache)).toContain('Deployment.apps/shop/op running');
});

test('an operator that needs one of its own resources does not wait for itself', () => {
  const sealed = inShop(custom('acme.test', 'SealedSecret', 'key'));
  const [operator, ...rights] = workloadWith('shop', 'op', [allOf('acme.test')]);
  operator.spec.template.spec.volumes = [{ name: 'key', secret: { secretName: 'key' } }];
  const { needs } = ordered(creatingAll(sealed, openDefinition('acme.test', 'SealedSecret'), operator, rights));
  expect([needs(sealed).length, needs(operator)]).toEqual([1, expect.arrayContaining([`${idOf(sealed)} applied`])]);
});

test('a template or a package goes after the resources of its kinds', () => {
  const template = custom('acme.test', 'Template', 'cache', { names: { kind: 'Cache' } });
  const [related, unrelated] = ['provider-acme', 'other'].map((name) => custom('pkg.crossplane.io', 'Provider', name));
  const { needs, after } = ordered([template, related, unrelated, cache].map((one) => deleting(one)));
  expect(needs(template)).toEqual([`${idOf(cache)} applied`]);
  expect(needs(related)).toContain(`${idOf(cache)} applied`);
  expect([needs(unrelated), after(unrelated)]).toEqual([[], expect.arrayContaining([idOf(cache)])]);
});
