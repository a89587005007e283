import { once, setMaxListeners } from 'node:events';
import type { AddressInfo, Socket } from 'node:net';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { issueCertificate } from '../../src/kube/self-signed.ts';
import { Watch } from '../../src/kube/watch.ts';
import { useCluster } from '../support/cluster.ts';
import { manifest } from '../support/manifests.ts';
import { createFolder } from '../support/repository.ts';
import { trimtab } from '../support/trimtab.ts';
import { createBackend } from './backend.js';
import * as make from './fixtures.ts';
import { configMap, configuration, rule, webhook } from './fixtures.ts';

const cluster = useCluster({ controllers: false });
const stopping = new AbortController();
setMaxListeners(0, stopping.signal);
afterAll(() => stopping.abort());

/** An installation of its own, with a backend on loopback that follows the Secret `hook-tls`. */
async function setUp(name: string, scope: object = { targetNamespaces: [name] }) {
  const backend = createBackend().listen({ host: '127.0.0.1', port: 0, signal: stopping.signal });
  await once(backend, 'listening');
  await cluster.client.apply(make.namespace(name) as any);
  const secret = { apiVersion: 'v1', kind: 'Secret', namespace: name, name: 'hook-tls' };
  new Watch<any, any>(cluster.client, secret, {
    namespace: name,
    fieldSelector: 'metadata.name=hook-tls',
    signal: stopping.signal,
    select: ({ data }) =>
      data['tls.crt'] && data['tls.key'] && { cert: atob(data['tls.crt']), key: atob(data['tls.key']) },
    onChange: (_, keyPair) => keyPair && backend.setSecureContext(keyPair),
  });
  const folder = createFolder({ 'installation.yaml': make.installation(name, { defaultNamespace: name, ...scope }) });
  const run = (...args: string[]) => trimtab([...args, folder.path], { cluster });
  const site = {
    backend,
    folder,
    secret,
    run,
    url: `https://127.0.0.1:${(backend.address() as AddressInfo).port}/review`,
    declare: (...documents: object[]) => folder.write({ 'hooks.yaml': documents }),
    guard: ({ certificate, ...more }: any = {}, as = 'guard') =>
      webhook(as, {
        type: 'Validating',
        url: more.service ? undefined : site.url,
        certificate: { source: 'trimtab', name: 'hook-tls', ...certificate },
        rules: [rule('', 'configmaps')],
        ...more,
      }),
    plan: async () => JSON.parse((await run('plan', '--format=json')).stdout),
    async apply(...flags: string[]) {
      const { exitCode, stdout, stderr } = await run('apply', '--yes', '--new', '--no-wait', ...flags);
      expect(exitCode, stdout + stderr).toBe(0);
    },
    expectConverged: async () => expect(await site.plan()).toMatchObject({ steps: [], problems: [] }),
    entry: async () => (await cluster.client.get<any>(configuration('Validating', `${name}.guard`)))?.webhooks[0],
  };
  return site;
}
type Site = Awaited<ReturnType<typeof setUp>>;

const tryWrite = (object: any) => cluster.client.dryRun('create', object, { retries: 0 });
const isGuarded = (namespace: string, metadata = {}) =>
  tryWrite({
    ...configMap(namespace, 'probe', { forbidden: 'yes' }),
    metadata: { namespace, name: 'probe', ...metadata },
  }).then(
    () => false,
    (error) => /forbidden data/.test(error.message) || error.message,
  );
const caCount = (entry: any) => atob(entry.clientConfig.caBundle).split('BEGIN CERTIFICATE').length - 1;
const edit = (name: string, ...operations: object[]) =>
  cluster.client.patch(configuration('Validating', name), operations, { manager: 'kubectl-edit' });

describe('a validating webhook', () => {
  let site: Site;
  beforeAll(async () => {
    await cluster.client.apply(make.namespace('resting', { 'webhooks.trimtab.dev/exclude': 'true' }) as any);
    site = await setUp('shop', { namespace: 'shop', targetNamespaces: ['shop', 'resting', 'kube-system'] });
    site.declare(site.guard());
  });

  test('is planned without key material, and registered', async () => {
    const [first, second] = await Promise.all([site.plan(), site.plan()]);
    expect(first.digest).toBe(second.digest);
    expect(first.steps.at(-1).diff).toMatch(/caBundle: \(known after apply\).*- configmaps/s);
    await site.apply();
    await expect.poll(() => isGuarded('shop')).toBe(true);
    await site.expectConverged();
  });

  test('spares other namespaces, kube-system, those that opt out, and the agent in its own namespace', async () => {
    for (const namespace of ['default', 'kube-system', 'resting']) expect(await isGuarded(namespace)).toBe(false);
    expect(await isGuarded('shop', { name: 'trimtab.shop.state' })).toBe(false);
    expect(await isGuarded('shop', { name: undefined, generateName: 'trimtab-shop-5d8f-' })).toBe(false);
    expect(
      await isGuarded('shop', { labels: { 'trimtab.dev/agent': 'shop', 'webhooks.trimtab.dev/exclude': 'true' } }),
    ).toBe(true);
  });

  test('comes back as drift when it is deleted', async () => {
    await cluster.client.delete(configuration('Validating', 'shop.guard'));
    expect((await site.plan()).steps).toMatchObject([{ action: 'create', cause: 'drift' }]);
    await site.apply();
  });

  test("keeps others' selector expressions, and undoes hand edits as drift", async () => {
    const foreign = { key: 'kubernetes.azure.com/managedby', operator: 'NotIn', values: ['aks'] };
    const addition = { op: 'add', path: '/webhooks/0/namespaceSelector/matchExpressions/0', value: foreign };
    await cluster.client.patch(configuration('Validating', 'shop.guard'), [addition], {
      manager: 'admissionsenforcer',
    });
    await site.expectConverged();

    const before = await site.entry();
    await edit(
      'shop.guard',
      { op: 'replace', path: '/webhooks/0/namespaceSelector/matchExpressions/1/values', value: ['nowhere'] },
      { op: 'replace', path: '/webhooks/0/failurePolicy', value: 'Ignore' },
      { op: 'replace', path: '/webhooks/0/rules/0/resources', value: ['secrets'] },
      { op: 'add', path: '/webhooks/0/matchConditions/-', value: { name: 'off', expression: 'false' } },
      { op: 'remove', path: '/webhooks/0/clientConfig/caBundle' },
    );
    await cluster.client.patch(site.secret, { data: { 'tls.key': '' } }, { manager: 'kubectl-edit' });
    const { steps } = await site.plan();
    expect(steps.map(({ cause }: any) => cause)).toEqual(['drift', 'drift']);
    await site.apply();
    const [added, ...ours] = before.namespaceSelector.matchExpressions;
    expect(await site.entry()).toEqual({ ...before, namespaceSelector: { matchExpressions: [...ours, added] } });
  });

  test('changes its certificate under constant writes, and no request fails', async () => {
    site.declare(site.guard({ certificate: { validity: '30d' } }));
    const before = await cluster.client.get<any>(site.secret);
    await expect.poll(() => isGuarded('shop')).toBe(true);
    const { writes, failures } = await make.underWrites(
      () => tryWrite(configMap('shop', 'load')),
      async () => {
        await site.apply();
        await site.expectConverged();
      },
    );
    expect(failures).toEqual([]);
    expect(writes).toBeGreaterThan(20);
    expect((await cluster.client.get<any>(site.secret)).data['tls.key']).not.toBe(before.data['tls.key']);
    expect(caCount(await site.entry())).toBe(2);
  });

  test('leaves nothing behind when it is renamed, changes type, or goes', async () => {
    const ours = () =>
      cluster.kubectl(
        'get',
        'validatingwebhookconfigurations,mutatingwebhookconfigurations',
        '-oname',
        '-ltrimtab.dev/installation=shop',
      );
    site.declare(site.guard({ type: 'Mutating', certificate: { validity: '30d' } }, 'renamed'));
    await site.apply();
    expect(await ours()).toBe('mutatingwebhookconfiguration.admissionregistration.k8s.io/shop.renamed');

    site.folder.remove('hooks.yaml');
    const { steps } = await site.plan();
    const stepOn = (kind: string) => steps.find(({ target }: any) => target.kind === kind);
    expect(stepOn('Secret').needs).toContainEqual(
      expect.objectContaining({ step: stepOn('MutatingWebhookConfiguration').id }),
    );
    await site.apply();
    expect(await ours()).toBe('');
    expect(await cluster.kubectl('get', 'secrets', '-nshop', '-oname')).not.toMatch(/hook-tls|outputs/);
    await site.expectConverged();
  });
});

test('a webhook is not switched on while its Service has no ready endpoint', async () => {
  const site = await setUp('slow', { targetNamespaces: ['slow'], sync: { timeout: '1s' } });
  const guard = site.guard({ service: { name: 'hook' }, rules: [rule('unused.example.com', 'things')] });
  site.declare(guard, make.service('slow', 'hook', { ports: [{ port: 443 }] }));
  const { exitCode, stdout, stderr } = await site.run('apply', '--yes', '--new');
  expect([exitCode, stdout + stderr]).toEqual([1, expect.stringContaining('Service slow/hook has no ready endpoint')]);
  expect(await site.entry()).toBeUndefined();
  expect((await site.plan()).steps.map(({ cause }: any) => cause)).toEqual(['repository', 'repository']);
});

test('a webhook that is renamed and moved stays until the new one is on', async () => {
  const site = await setUp('moving', { targetNamespaces: ['moving'], sync: { timeout: '1s' } });
  const rules = [rule('', 'services')];
  site.declare(site.guard({ rules, failurePolicy: 'Ignore' }));
  await site.apply();
  const successor = site.guard({ rules, service: { name: 'hook' } }, 'successor');
  site.declare(successor, make.service('moving', 'hook', { ports: [{ port: 443 }] }));
  for (const _ of ['first', 'second']) {
    const { stdout, stderr } = await site.run('apply', '--yes');
    expect(stdout + stderr).toContain('Service moving/hook has no ready endpoint');
    expect(await site.entry()).toBeDefined();
  }
});

test("a webhook that refuses its successor's backend goes first", async () => {
  const site = await setUp('blocking');
  site.declare(site.guard());
  await site.apply();
  await expect.poll(() => isGuarded('blocking')).toBe(true);
  const refused = configMap('blocking', 'settings', { forbidden: 'yes' });
  const service = make.service('blocking', 'hook', { ports: [{ port: 443 }] }) as any;
  service.metadata.annotations = { 'trimtab.dev/depends-on': 'ConfigMap/settings' };
  site.declare(site.guard({ service: { name: 'hook' } }, 'successor'), service, refused);
  const { steps, problems } = await site.plan();
  expect(problems).toEqual([]);
  expect(steps.find(({ target }: any) => target.name === 'blocking.guard')).toMatchObject({ needs: [] });
});

test('a webhook whose creation is held does not turn into drift', async () => {
  const site = await setUp('gated');
  const when = "step.cause == 'repository' && step.target.kind == 'ValidatingWebhookConfiguration'";
  const gate = {
    apiVersion: 'trimtab.dev/v1',
    kind: 'Policy',
    metadata: { name: 'gate' },
    spec: { effect: 'hold', when },
  };
  const guard = site.guard({ service: { name: 'hook' }, rules: [rule('unused.example.com', 'things')] });
  site.declare(gate, guard, make.service('gated', 'hook', { type: 'ExternalName', externalName: 'localhost' }));
  expect(await site.run('apply', '--yes', '--new')).toMatchObject({ exitCode: 3 });
  expect((await site.plan()).steps.at(-1)).toMatchObject({ action: 'create', cause: 'repository', heldBy: ['gate'] });
});

test('a held Defaults is not accepted, so no agent would serve it', async () => {
  const site = await setUp('rules');
  const spec = { effect: 'hold', when: "step.target.kind == 'Defaults'" };
  const gate = { apiVersion: 'trimtab.dev/v1', kind: 'Policy', metadata: { name: 'gate' }, spec };
  const kinds = [{ apiVersion: 'v1', kind: 'ConfigMap' }];
  for (const action of ['create', 'update']) {
    site.declare(gate, make.defaults('fill', { kinds, defaults: { data: { by: action } } }));
    expect(await site.run('apply', '--yes', '--new')).toMatchObject({ exitCode: 3 });
    expect((await site.plan()).steps).toMatchObject([{ action, heldBy: ['gate'] }]);
    await site.apply('--allow', 'gate');
  }
  await site.expectConverged();
});

test('renewal is upkeep, restarts what mounts the Secret, and drops the old CA', async () => {
  const site = await setUp('renew');
  const volumes = [{ name: 'tls', secret: { secretName: 'hook-tls' } }];
  await cluster.client.create(make.deployment('renew', 'server', {}, { volumes }));
  site.declare(site.guard({ certificate: { validity: '1h', renewBefore: '10m' } }));
  await site.apply();
  const skip = async (minutes: number) => {
    // Moves the times that trimtab remembers into the past, which is as good as moving the clock.
    const secrets = await cluster.client.list<any>(
      { apiVersion: 'v1', kind: 'Secret' },
      { namespace: 'trimtab-system' },
    );
    const stored = secrets.find(({ metadata }) => metadata.name.startsWith('trimtab.renew.outputs'));
    const earlier = (time: string) => new Date(Date.parse(time) - minutes * 60_000).toISOString();
    stored.data.outputs = btoa(atob(stored.data.outputs).replace(/\d{4}-[\d-]+T[\d:.]+Z/g, earlier));
    await cluster.client.update(stored);
  };
  const upkeep = async () => {
    const plan = await site.plan();
    expect(new Set(plan.steps.map(({ cause }: any) => cause))).toEqual(new Set(['upkeep']));
    expect(JSON.stringify(plan)).not.toMatch(/PRIVATE KEY|LS0tLS1CRUdJTiBQUklWQVRF/);
    await site.apply();
    return plan;
  };
  await skip(48);
  const quiet = await site.plan();
  expect(quiet.steps).toEqual([]);
  expect(quiet.facts.webhooks.webhooks).toMatchObject([
    { certificate: { source: 'trimtab', notAfter: expect.any(String) } },
  ]);
  await skip(3);
  expect((await upkeep()).digest).toBe(quiet.digest);
  expect(caCount(await site.entry())).toBe(2);

  await skip(10);
  await upkeep();
  expect(caCount(await site.entry())).toBe(1);
  expect(await cluster.kubectl('get', 'deployment', 'server', '-nrenew', '-oyaml')).toContain('certificate-renewed-at');
  await expect.poll(() => isGuarded('renew')).toBe(true);
  await site.expectConverged();
});

test("somebody else's Secret is not overwritten, and can be used as it is", async () => {
  const site = await setUp('own');
  const { ca, certificate, key } = await issueCertificate(['127.0.0.1'], new Date(Date.now() + 86_400_000));
  site.declare(site.guard({ certificate: { source: 'secret', name: 'hook-tls' } }));
  expect((await site.plan()).problems).toMatchObject([
    { message: expect.stringContaining('Secret own/hook-tls does not exist') },
  ]);

  const stringData = { 'ca.crt': ca + key, 'tls.crt': certificate, 'tls.key': key };
  await cluster.client.create({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { namespace: 'own', name: 'hook-tls' },
    stringData,
  });
  await site.apply();
  expect(atob((await site.entry()).clientConfig.caBundle)).toBe(ca);
  await expect.poll(() => isGuarded('own')).toBe(true);
  await site.expectConverged();

  const next = await issueCertificate(['127.0.0.1'], new Date(Date.now() + 86_400_000));
  await cluster.client.patch(site.secret, { stringData: { 'ca.crt': next.ca } }, { manager: 'test' });
  expect((await site.plan()).steps.map(({ cause }: any) => cause)).toEqual(['upkeep', 'upkeep']);
  await site.apply();
  expect(atob((await site.entry()).clientConfig.caBundle)).toBe(next.ca + ca);

  site.declare(site.guard());
  const { steps } = await site.plan();
  expect(steps.find(({ id }: any) => id === 'Secret/own/hook-tls').heldBy).toContain('data-loss');
});

test('with cert-manager, rules wait for the injected CA, which is no drift', async () => {
  const site = await setUp('injected');
  site.declare(site.guard({ certificate: { source: 'cert-manager', name: 'hook' } }));
  const applying = site.apply();
  await expect.poll(site.entry).toBeDefined();
  const { metadata, webhooks } = await cluster.client.get<any>(configuration('Validating', 'injected.guard'));
  expect([metadata.annotations['cert-manager.io/inject-ca-from'], webhooks[0].rules]).toEqual([
    'injected/hook',
    undefined,
  ]);

  // A stand-in for cert-manager's injector.
  const { ca } = await issueCertificate(['hook.injected.svc'], new Date(Date.now() + 86_400_000));
  const injection = { op: 'add', path: '/webhooks/0/clientConfig/caBundle', value: btoa(ca) };
  await cluster.client.patch(configuration('Validating', 'injected.guard'), [injection], {
    manager: 'cert-manager-cainjector',
  });
  await applying;
  expect(await site.entry()).toMatchObject({
    rules: [{ resources: ['configmaps'] }],
    clientConfig: { caBundle: btoa(ca) },
  });
  await site.expectConverged();
});

test('a webhook blocks neither its own Secret nor the commit that removes it', async () => {
  const site = await setUp('mend');
  site.declare(site.guard({ rules: [rule('', 'configmaps'), rule('', 'secrets')] }));
  await site.apply();
  await expect.poll(() => isGuarded('mend')).toBe(true);
  const secret = (name: string) =>
    manifest('v1', 'Secret', name, { metadata: { namespace: 'mend' }, data: { forbidden: 'eWVz' } });
  await cluster.client.dryRun('apply', secret('hook-tls'), { manager: 'test' });
  await expect(tryWrite(secret('other'))).rejects.toThrow('forbidden data');

  site.declare(configMap('mend', 'wanted', { forbidden: 'yes' }));
  await site.apply();
  await site.expectConverged();
});

test('policies refuse dangerous rules, with file and line', async () => {
  const site = await setUp('strict');
  const admission = 'admissionregistration.k8s.io';
  const pods = [rule('', 'pods')];
  const cases: [string | undefined, object][] = [
    ['webhook-on-all-groups', { rules: [rule('*', 'configmaps')] }],
    ['webhook-on-olm', { rules: [rule('operators.coreos.com', 'subscriptions')] }],
    ...['*', '*/*', 'MutatingWebhookConfiguration', 'validatingwebhookconfigurations'].map((name): [string, object] => [
      'webhook-on-webhooks',
      { rules: [rule(admission, name, { scope: 'Namespaced' })] },
    ]),
    [undefined, { rules: [rule(admission, 'validatingadmissionpolicies', { scope: 'Namespaced' })] }],
    ['webhook-locks-out-backend', { rules: pods }],
    ['webhook-locks-out-backend', { rules: [rule('', '*')] }],
    [undefined, { rules: pods, failurePolicy: 'Ignore' }],
    [
      undefined,
      { rules: pods, objectSelector: { matchExpressions: [{ key: 'app', operator: 'NotIn', values: ['hook'] }] } },
    ],
    ['webhook-beyond-scope', { rules: undefined, kinds: [{ apiVersion: 'v1', kind: 'Node' }] }],
    ['webhook-beyond-scope', { rules: [rule('apps', '*', { scope: '*' })] }],
    [undefined, { rules: [rule('apps', '*')] }],
  ];
  site.folder.write({
    'service.yaml': [
      make.service('strict', 'hook', { selector: { app: 'hook' }, ports: [{ port: 443 }] }),
      make.deployment('strict', 'hook'),
    ],
    ...Object.fromEntries(
      cases.map(([, spec], index) => [
        `${index}.yaml`,
        site.guard({ ...spec, service: { name: 'hook' } }, `case-${index}`),
      ]),
    ),
  });
  site.folder.write({
    'nodes.yaml': make.defaults('nodes', { kinds: [{ apiVersion: 'v1', kind: 'Node' }], trackAuthors: true }),
  });
  const { exitCode, stdout } = await site.run('plan', '--format=json');
  const { verdicts, problems } = JSON.parse(stdout);
  const expected = cases.flatMap(([policy], index) => (policy ? [`${index}.yaml:1 deny ${policy}`] : []));
  expect(verdicts.map(({ source, effect, policy }: any) => `${source} ${effect} ${policy}`).sort()).toEqual(
    [...expected, 'nodes.yaml:1 deny webhook-beyond-scope'].sort(),
  );
  expect([exitCode, problems]).toEqual([4, []]);
});

test('an unknown kind, and a selector that no target namespace fits, are errors', async () => {
  const site = await setUp('typo');
  site.declare(
    site.guard({ kinds: [{ apiVersion: 'apps/v1', kind: 'Deploymnt' }] }),
    site.guard({ namespaceSelector: { matchLabels: { team: 'none' } } }, 'nowhere'),
  );
  expect((await site.plan()).problems).toMatchObject([
    { remedy: 'Did you mean "apps/v1 Deployment"?', position: { file: 'hooks.yaml' } },
    { type: 'invalid', message: expect.stringContaining('matches none of the target namespaces') },
  ]);
});

test('a rule that can match nothing is pointed out', async () => {
  const site = await setUp('idle');
  site.declare(site.guard({ rules: [rule('', 'configmap'), rule('', 'pods/exec'), rule('apps', '*')] }));
  expect((await site.plan()).notices).toMatchObject([
    { message: expect.stringContaining('Did you mean "configmaps"') },
  ]);
  site.declare(
    site.guard({ rules: [rule('core', 'pods'), rule('apps', 'deployments', { apiVersions: ['apps/v1'] })] }),
  );
  expect((await site.plan()).problems.map(({ message }: any) => message)).toEqual([
    '"core" is not the name of a group.',
    '"apps/v1" is not the name of a version.',
  ]);
});

describe('in AllNamespaces', () => {
  const person = { apiVersion: 'shop.example.com/v1', kind: 'Person', namespace: 'all', name: 'ann' };
  const definition = {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    name: 'folk.shop.example.com',
  };
  let site: Site;
  let guard: object;
  let firstSteps: { id: string; needs: { step: string }[] }[];
  let conversion: ReturnType<typeof webhook>;
  beforeAll(async () => {
    site = await setUp('all', { mode: 'AllNamespaces', excludeNamespaces: ['ci-*'] });
    await cluster.client.apply(make.namespace('ci-7') as any);
    const kinds = [
      { apiVersion: 'shop.example.com/v1', kind: 'Person', subresources: ['status'] },
      { apiVersion: 'v1', kind: 'Namespace' },
      { apiVersion: 'v1', kind: 'ConfigMap' },
    ];
    guard = site.guard({ rules: undefined, kinds });
    conversion = webhook('convert', {
      type: 'Conversion',
      url: site.url,
      certificate: { source: 'trimtab', name: 'hook-tls' },
      conversionCRDs: [definition.name],
    });
    const ann = {
      apiVersion: 'shop.example.com/v2',
      kind: 'Person',
      metadata: { namespace: 'all', name: 'ann' },
      spec: { quantity: 3 },
    };
    site.folder.write({ 'people.yaml': [make.personDefinition(), ann] });
    site.declare(guard, conversion);
    ({ steps: firstSteps } = await site.plan());
    await site.apply();
  });

  test("kinds are resolved, through the repository's CRDs too, and sorted", async () => {
    expect((await site.entry()).rules.map(({ resources }: any) => resources)).toEqual([
      ['configmaps'],
      ['namespaces'],
      ['folk', 'folk/status'],
    ]);
  });

  test('every namespace is intercepted but the excluded, the system and the agent', async () => {
    await expect.poll(() => isGuarded('default')).toBe(true);
    for (const namespace of ['ci-7', 'kube-system', 'trimtab-system']) expect(await isGuarded(namespace)).toBe(false);
    await tryWrite(make.namespace('new'));
  });

  test('conversion is on before the first object is written, and causes no lasting diff', async () => {
    const ancestors = (id: string): string[] =>
      firstSteps.find((step) => step.id === id)!.needs.flatMap(({ step }) => [step, ...ancestors(step)]);
    expect(ancestors('Person.shop.example.com/all/ann')).toContain(`Conversion/${definition.name}/settle`);
    await cluster.client.rediscover();
    expect((await cluster.client.get<any>(person)).spec).toEqual({ size: 3 });
    await site.expectConverged();
  });

  test('while its backend is down, only the converted objects are unknown', async () => {
    const hangUp = (socket: Socket) => socket.destroy();
    site.backend.on('connection', hangUp);
    site.folder.write({ 'account.yaml': manifest('v1', 'ServiceAccount', 'unrelated') });
    site.folder.write({ 'people.yaml': site.folder.read('people.yaml').replace('quantity: 3', 'quantity: 4') });
    const { steps, problems } = await site.plan();
    site.backend.off('connection', hangUp);
    site.folder.remove('account.yaml');
    expect(steps).toMatchObject([{ id: 'ServiceAccount/all/unrelated' }]);
    expect(problems).toMatchObject([{ type: 'unknown', message: expect.stringContaining('Person all/ann') }]);
  });

  test('switching conversion off needs consent, and leaves the CRD as its manifest has it', async () => {
    site.folder.write({ 'people.yaml': make.personDefinition() });
    site.declare(guard);
    const { steps } = await site.plan();
    expect(steps.find(({ target }: any) => target.name === definition.name).heldBy).toEqual(['data-loss']);
    await site.apply('--allow=data-loss');
    expect((await cluster.client.get<any>(definition)).spec.conversion).toEqual({ strategy: 'None' });
    await site.expectConverged();
  });

  test("conversion with cert-manager's CA can be switched off too", async () => {
    site.declare({
      ...conversion,
      spec: { ...conversion.spec, certificate: { source: 'cert-manager', name: 'hook' } },
    });
    await site.apply();
    const { ca } = await issueCertificate(['127.0.0.1'], new Date(Date.now() + 86_400_000));
    const injection = { spec: { conversion: { webhook: { clientConfig: { caBundle: btoa(ca) } } } } };
    await cluster.client.patch(definition, injection, { manager: 'cert-manager-cainjector' });
    await site.expectConverged();

    site.folder.remove('hooks.yaml');
    await site.apply('--allow=data-loss');
    const { metadata, spec } = await cluster.client.get<any>(definition);
    expect([metadata.annotations, spec.conversion]).toEqual([undefined, { strategy: 'None' }]);
    await site.expectConverged();
  });

  test('the storage version cannot change before conversion is on', async () => {
    site.folder.write({ 'people.yaml': make.personDefinition({}, 'v2') });
    site.declare(guard, conversion);
    expect((await site.plan()).problems).toMatchObject([
      { type: 'invalid', message: expect.stringContaining('storage version') },
    ]);
  });
});
