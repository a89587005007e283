import { afterAll, beforeAll, expect, test } from 'vitest';
import { KubeClient } from '../../src/kube/client.ts';
import { refOf } from '../../src/model/object.ts';
import { type Agent, startAgent } from '../support/agent.ts';
import { useCluster } from '../support/cluster.ts';
import { createRepository } from '../support/repository.ts';
import { trimtab } from '../support/trimtab.ts';
import { configuration, defaults, deployment, installation, namespace, personDefinition } from './fixtures.ts';

const cluster = useCluster();
const registered = () => cluster.client.get<any>(configuration('Mutating', 'test.deployments.defaults.trimtab.dev'));
const deployments = (spec: object) =>
  defaults('deployments', {
    kinds: [{ apiVersion: 'apps/v1', kind: 'Deployment' }],
    defaults: { spec: { ...spec, template: { spec: { 'containers[*]': { workingDir: '/work' } } } } },
    rules: [{ when: "object.metadata.name == 'banned'", denyExpression: "user.username + ' may not'" }],
    trackAuthors: true,
  });
const repository = createRepository({
  'installation.yaml': installation('test', { mode: 'AllNamespaces', sync: { interval: '1s' } }),
  'shop.yaml': [namespace('shop'), personDefinition(), deployment('shop', 'web')],
  'defaults.yaml': deployments({ minReadySeconds: 5 }),
  'people.yaml': defaults('people', {
    kinds: [{ apiVersion: 'shop.example.com/v1', kind: 'Person' }],
    rejectUnknownFields: true,
  }),
});
const web = { apiVersion: 'apps/v1', kind: 'Deployment', namespace: 'shop', name: 'web' };
const plan = async () => JSON.parse((await trimtab(['plan', repository.path, '--format=json'], { cluster })).stdout);
const tryCreate = (object: any): Promise<any> => cluster.client.dryRun('create', object, { retries: 0 });
let agent: Agent | undefined;

beforeAll(() => trimtab(['apply', repository.path, '--yes'], { cluster }));
afterAll(() => agent?.stop());

test('is not registered while no agent serves it', async () => {
  expect(await registered()).toBeUndefined();
  const { steps, problems, notices } = await plan();
  expect([steps, problems]).toEqual([[], []]);
  expect(notices).toContainEqual(expect.objectContaining({ message: expect.stringContaining('no agent serves it') }));
});

test('an agent registers it, and fills every container', async () => {
  agent = await startAgent([`--repo=${repository.path}`], { cluster });
  const containers = [
    { name: 'a', image: 'a' },
    { name: 'b', image: 'b', workingDir: '/mine' },
  ];
  await expect
    .poll(() => tryCreate(deployment('shop', 'new', {}, { containers })))
    .toMatchObject({
      metadata: { annotations: { 'apps/creator': 'admin', 'apps/lastModifier': 'admin' } },
      spec: {
        minReadySeconds: 5,
        template: { spec: { containers: [{ workingDir: '/work' }, { workingDir: '/mine' }] } },
      },
    });
  await expect(tryCreate(deployment('shop', 'banned'))).rejects.toThrow('admin may not');
});

test('an explicit zero is kept by both kinds of apply', async () => {
  const zero = deployment('shop', 'zero', { minReadySeconds: 0 });
  expect(((await cluster.client.dryRun('apply', zero)) as any).spec.minReadySeconds).toBeUndefined();
  const applied = await cluster.kubectl('apply', '--dry-run=server', '-ojson', '-f-', { input: JSON.stringify(zero) });
  expect(JSON.parse(applied).spec).not.toHaveProperty('minReadySeconds');
});

test('authors cannot be forged or removed, not through status either', async () => {
  const kubeconfig = await cluster.kubeconfigFor([
    { apiGroups: ['apps'], resources: ['deployments', 'deployments/status'], verbs: ['patch'] },
  ]);
  const other = KubeClient.connect({ kubeconfig });
  const ref = refOf(await cluster.client.create(deployment('shop', 'tracked')));
  const authorsAfter = async (patch: object, subresource?: string) => {
    const { annotations } = (await other.patch<any>(ref, patch, { subresource })).metadata;
    return Object.fromEntries(Object.entries(annotations).filter(([key]) => key.startsWith('apps/')));
  };
  const byAdmin = { 'apps/creator': 'admin', 'apps/lastModifier': 'admin' };
  const forgery = { metadata: { annotations: { 'apps/creator': 'eve', 'apps/lastModifier': null } } };
  expect(await authorsAfter(forgery)).toEqual(byAdmin);
  expect(await authorsAfter(forgery, 'status')).toEqual(byAdmin);
  expect(await authorsAfter({ status: { replicas: 1 } }, 'status')).toEqual(byAdmin);
  expect(await authorsAfter({ spec: { minReadySeconds: null } })).toEqual(byAdmin);
  expect(await authorsAfter({ spec: { replicas: 2 } })).toEqual({
    ...byAdmin,
    'apps/lastModifier': expect.stringContaining('test-user'),
  });
});

test("unknown fields are rejected by the CRD's own schema", async () => {
  const person = (spec: object) => ({
    apiVersion: 'shop.example.com/v1',
    kind: 'Person',
    metadata: { namespace: 'shop', name: 'a' },
    spec,
  });
  await expect
    .poll(() => tryCreate(person({ sise: 1 })).catch((error) => error.message))
    .toContain('unknown field spec.sise');
  await tryCreate(person({ size: 1 }));
});

test('a defaulted field is not drift', async () => {
  await expect.poll(async () => (await cluster.client.get<any>(web)).spec.minReadySeconds).toBe(5);
  expect(await plan()).toMatchObject({ steps: [], problems: [] });
});

test('a rule that tests the kind has to fit only one of the kinds', async () => {
  const kinds = [
    { apiVersion: 'apps/v1', kind: 'Deployment' },
    { apiVersion: 'v1', kind: 'ConfigMap' },
  ];
  const problemsWith = async (when: string, spec: object) => {
    repository.write({ 'defaults.yaml': defaults('deployments', { kinds, rules: [{ when, defaults: { spec } }] }) });
    return (await plan()).problems;
  };
  expect(await problemsWith("object.kind == 'Deployment'", { minReadySeconds: 5 })).toEqual([]);
  expect(await problemsWith("object.kind == 'Deployment'", { minReadySecond: 5 })).toHaveLength(2);
  expect(await problemsWith("request.name == 'web'", { minReadySeconds: 5 })).toHaveLength(1);
});

test('a default that does not fit its kind is an error with a line', async () => {
  repository.write({ 'defaults.yaml': deployments({ minReadySecond: 5, paused: 'sometimes' }) });
  expect((await plan()).problems).toMatchObject([
    {
      message: expect.stringContaining('unknown field "spec.minReadySecond"'),
      position: { file: 'defaults.yaml', line: 11 },
    },
    { message: expect.stringContaining('expected boolean'), position: { line: 12 } },
  ]);
});

test('so is a value that would make every write fail, and no other', async () => {
  const problemsWith = async (memory: string, type: string, team: string) => {
    const container = { resources: { limits: { memory } }, securityContext: { seccompProfile: { type } } };
    const template = { metadata: { labels: { team } }, spec: { 'containers[*]': container, dnsPolicy: 'None' } };
    const kinds = [{ apiVersion: 'apps/v1', kind: 'Deployment' }];
    repository.write({ 'defaults.yaml': defaults('deployments', { kinds, defaults: { spec: { template } } }) });
    return (await plan()).problems.map(({ message }: any) => message);
  };
  expect(await problemsWith('1Gi', 'RuntimeDefault', 'a-b')).toEqual([]);
  expect(await problemsWith('1GB', 'runtimeDefault', 'a b')).toEqual(
    ['a valid label', 'no quantity', 'Unsupported value'].map((text) => expect.stringContaining(text)),
  );
});

test('what the probe object lacks is not blamed on a field, and the path of a removal is checked', async () => {
  const kinds = [{ apiVersion: 'apps/v1', kind: 'Deployment' }];
  const computed = { metadata: { annotations: { 'example.com/name': 'request.name' } } };
  const rules = [
    { computed, defaults: { spec: { template: { metadata: { labels: {} } } } } },
    { remove: ['spec.pause'] },
  ];
  repository.write({ 'defaults.yaml': defaults('deployments', { kinds, rules }) });
  expect((await plan()).problems).toMatchObject([{ message: expect.stringContaining('unknown field "spec.pause"') }]);
});

test("a plan shows what a changed rule does to the repository's objects, and the agent reloads it", async () => {
  repository.write({
    'defaults.yaml': deployments({ minReadySeconds: 7 }),
    'more.yaml': deployment('shop', 'api'),
  });
  const { diff } = (await plan()).steps.find(({ id }: any) => id === 'Defaults/deployments');
  expect(diff).toMatch(/\+ +Deployment shop\/api:\n\+ +spec\.minReadySeconds: 7/);
  // It has its value already, and keeps it.
  expect(diff).not.toContain('shop/web');

  repository.commit();
  await expect.poll(() => cluster.client.get({ ...web, name: 'api' })).toMatchObject({ spec: { minReadySeconds: 7 } });
});

test('a denial does not block the commit that lifts it', async () => {
  const lenient: any = deployments({ minReadySeconds: 7 });
  lenient.spec.rules = undefined;
  repository.commit({ 'defaults.yaml': lenient, 'banned.yaml': deployment('shop', 'banned') });
  await expect.poll(() => cluster.client.get({ ...web, name: 'banned' })).toBeDefined();
  await expect
    .poll(async () => (await fetch(`${agent?.url}/metrics`)).text())
    .toMatch(/trimtab_admission_reviews_total{.*outcome="denied".*} [1-9]/);
});

test('a rule changes and removes what a manifest has, as the plan showed, and that is not drift', async () => {
  const pod = { containers: [{ name: 'app', image: 'app:1', stdin: true }] };
  repository.commit({ 'tool.yaml': deployment('shop', 'tool', {}, pod) });
  const container = async () =>
    (await cluster.client.get<any>({ ...web, name: 'tool' }))?.spec.template.spec.containers[0];
  await expect.poll(container).toMatchObject({ stdin: true });

  const mirrored = (host: string) => {
    const image = `item.image.startsWith('${host}/') ? item.image : '${host}/' + item.image`;
    return defaults('mirror', {
      kinds: [{ apiVersion: 'apps/v1', kind: 'Deployment' }],
      rules: [
        { overwrite: true, computed: { spec: { template: { spec: { 'containers[*]': { image } } } } } },
        { remove: ['spec.template.spec.containers[*].stdin'] },
      ],
    });
  };
  const diffOf = async (name: string) => (await plan()).steps.find(({ target }: any) => target.name === name).diff;
  repository.write({ 'mirror.yaml': mirrored('one') });
  expect(await diffOf('mirror')).toContain('stdin: (removed)');
  expect(await diffOf('tool')).toMatch(/^\+.*image: one\/app:1.*^-.*stdin: true/ms);
  repository.commit();
  await expect.poll(container).toMatchObject({ image: 'one/app:1' });
  expect(await container()).not.toHaveProperty('stdin');
  await expect.poll(plan).toMatchObject({ steps: [], problems: [] });

  repository.write({ 'mirror.yaml': mirrored('two') });
  expect(await diffOf('tool')).toContain('image: two/app:1');
  repository.remove('mirror.yaml');
  repository.commit();
  await expect.poll(container).toMatchObject({ image: 'app:1', stdin: true });
});

test('the last agent unregisters it as it stops', async () => {
  await agent?.stop();
  expect(await registered()).toBeUndefined();
  await expect.poll(async () => (await tryCreate(deployment('shop', 'new'))).spec.minReadySeconds).toBeUndefined();
});
