import { once } from 'node:events';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { selfSignedPem } from '../support/certificate.ts';
import { needsKubernetes, useCluster } from '../support/cluster.ts';
import {
  configMap,
  deployment,
  inNamespace,
  manifest,
  namespace,
  podTemplate,
  secret,
  service,
} from '../support/manifests.ts';
import { control, custom, openDefinition, serve } from '../support/operators.ts';
import { createProject, outcomes, type Project } from '../support/project.ts';

const cluster = useCluster();
const admission = 'admissionregistration.k8s.io/v1';
const pod = (name: string, container = {}) =>
  manifest('v1', 'Pod', name, { spec: podTemplate(name, { container }).spec });
const stepOf = (plan: any, name: string) => plan.steps.find(({ target }: any) => target.name === name);

/** Declares the objects, and waits until admission, which works from caches, refuses one of them. */
async function expectRefusal(project: Project, objects: object[], reason: string) {
  project.declare(objects);
  await expect
    .poll(async () => (await project.plan()).problems)
    .toMatchObject([{ type: 'invalid', message: expect.stringContaining(reason) }]);
}

/** Applies a commit in which the step of `name` is unvalidated, and checks which others are held. */
async function expectResolved(project: Project, objects: object[], name: string, held: string[] = []) {
  project.declare(objects);
  const plan = await project.apply({ allow: ['replacement'], wait: 'all', timeout: 20_000 });
  expect(stepOf(plan, name).unvalidated).toBe(true);
  expect(plan.steps.filter(({ heldBy }) => heldBy.length > 0).map(({ target }) => target.name)).toEqual(held);
  expect(await project.remaining()).toEqual([]);
}

describe('a full quota', () => {
  const quota = (hard: object) => manifest('v1', 'ResourceQuota', 'quota', { spec: { hard } });
  const uses = (project: Project, used: object) =>
    expect.poll(async () => (await project.get('ResourceQuota', 'quota')).status?.used).toEqual(used);
  const sized = (name: string, cpu: string) =>
    deployment(name, { container: { resources: { requests: { cpu } } }, spec: { replicas: 2 } });

  test('a renamed workload is deleted first, with consent, but only if there is no room for both', async () => {
    const limit = quota({ 'requests.cpu': '1' });
    const project = createProject(cluster, [limit, sized('old', '300m')]);
    await project.apply({ wait: 'all' });
    await uses(project, { 'requests.cpu': '600m' });
    project.declare([limit, sized('new', '200m')]);
    expect(stepOf(await project.plan(), 'old')).toMatchObject({ heldBy: [], needs: [{ gate: 'healthy' }] });
    project.declare([quota({ 'requests.cpu': '2' }), sized('new', '300m')]);
    expect(stepOf(await project.plan(), 'old').heldBy).toEqual([]);

    project.declare([limit, sized('new', '300m')]);
    expect(outcomes(await project.tryApply())).toEqual({ old: 'held', new: 'held' });
    await expectResolved(project, [limit, sized('new', '300m')], 'new', ['old']);
  });

  test('a successor that is already stuck gets its room', async () => {
    const limit = quota({ pods: '1' });
    const project = createProject(cluster, [limit, deployment('old')]);
    await project.apply({ wait: 'all' });
    await uses(project, { pods: '1' });
    project.declare([limit, deployment('old'), deployment('new')]);
    await project.tryApply({ wait: 'all', timeout: 200 });
    project.declare([limit, deployment('new')]);
    const [deletion] = (await project.plan()).steps;
    expect(deletion).toMatchObject({ action: 'delete', heldBy: ['replacement'], needs: [], awaits: undefined });
  });

  test('of a counted kind, only as much is deleted first as makes room', async () => {
    const limit = quota({ services: '2' });
    const project = createProject(cluster, [service('a'), service('b')]);
    await project.apply();
    project.declare([limit, service('a'), service('b')]);
    await project.apply();
    await uses(project, { services: '2' });
    await expectRefusal(project, [limit, service('a'), service('c'), service('d')], 'exceeded quota');
    await expectResolved(project, [limit, service('c')], 'c', ['a']);
  });
});

test('a LimitRange and a Pod Security level are relaxed for a pod of the same commit', async () => {
  const project = createProject(cluster);
  const range = (cpu: string) =>
    manifest('v1', 'LimitRange', 'range', { spec: { limits: [{ type: 'Container', max: { cpu } }] } });
  const level = (enforce: string) =>
    project.folder.write({
      'namespace.yaml': manifest('v1', 'Namespace', project.name, {
        metadata: { labels: { 'pod-security.kubernetes.io/enforce': enforce } },
      }),
    });
  level('baseline');
  project.declare([range('1')]);
  await project.apply();
  const large = pod('large', { resources: { limits: { cpu: '2' } } });
  await expectRefusal(project, [range('1'), large], 'maximum cpu');
  await expectResolved(project, [range('2'), large], 'large');

  const objects = [range('2'), large, pod('root', { securityContext: { privileged: true } })];
  await expectRefusal(project, objects, 'violates PodSecurity');
  level('privileged');
  await expectResolved(project, objects, 'root');
});

test("an admission policy's parameters change with what they allow", async (context) => {
  await needsKubernetes(context, cluster, 30, 'ValidatingAdmissionPolicy');
  const project = createProject(cluster);
  const policy = (allowed: string) => [
    configMap('parameters', { allowed }),
    manifest(admission, 'ValidatingAdmissionPolicy', 'named', {
      spec: {
        paramKind: { apiVersion: 'v1', kind: 'ConfigMap' },
        matchConstraints: {
          resourceRules: [{ apiGroups: [''], apiVersions: ['v1'], resources: ['services'], operations: ['CREATE'] }],
        },
        validations: [{ expression: 'object.metadata.name == params.data.allowed', message: 'not that name' }],
      },
    }),
    manifest(admission, 'ValidatingAdmissionPolicyBinding', 'named', {
      spec: {
        policyName: 'named',
        validationActions: ['Deny'],
        paramRef: { name: 'parameters', namespace: project.name, parameterNotFoundAction: 'Deny' },
        matchResources: { namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': project.name } } },
      },
    }),
  ];
  project.declare(policy('other'));
  await project.apply();
  await expectRefusal(project, [...policy('other'), service('web'), configMap('unrelated')], 'not that name');
  await expectResolved(project, [...policy('web'), service('web')], 'web');
});

test('a controller makes the namespace of an object from a resource of the same commit', async () => {
  await serve(cluster, openDefinition('teams.test', 'Project', 'Cluster'));
  const team = custom('teams.test', 'Project', 'team');
  await control(cluster, team, async () => {
    await sleep(300);
    await cluster.client.create(namespace('team'));
  });
  const project = createProject(cluster);
  await expectRefusal(project, [team, inNamespace('taem', configMap('it'))], 'nothing declares it');
  await expectResolved(project, [inNamespace('team', configMap('it')), team], 'it');
});

describe('a webhook that goes by other objects', () => {
  /** Serves a webhook on loopback for the project's namespace. `refuse` gives the reason for a denial, if any. */
  async function webhook(project: Project, resource: string, refuse: (object: any) => Promise<string | undefined>) {
    const pem = await selfSignedPem('webhook');
    const server = createServer({ key: pem, cert: pem }, async (incoming, outgoing) => {
      const { request, ...review } = (await json(incoming)) as any;
      const message = await refuse(request.object);
      const response = { uid: request.uid, allowed: !message, status: message ? { message } : undefined };
      outgoing.setHeader('content-type', 'application/json').end(JSON.stringify({ ...review, response }));
    }).listen(0, '127.0.0.1');
    await once(server, 'listening');
    onTestFinished(() => void server.close().closeAllConnections());
    const caBundle = Buffer.from(pem.slice(pem.indexOf('-----BEGIN CERTIFICATE'))).toString('base64');
    const hook = {
      name: 'check.example.test',
      admissionReviewVersions: ['v1'],
      sideEffects: 'None',
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': project.name } },
      clientConfig: { url: `https://127.0.0.1:${(server.address() as AddressInfo).port}/`, caBundle },
      rules: [{ apiGroups: ['*'], apiVersions: ['*'], resources: [resource], operations: ['CREATE', 'UPDATE'] }],
    };
    await cluster.client.create(
      manifest(admission, 'ValidatingWebhookConfiguration', project.name, { webhooks: [hook] }),
    );
  }

  test('a host moves to another Ingress', async () => {
    const ingress = (name: string, ...hosts: string[]) =>
      manifest('networking.k8s.io/v1', 'Ingress', name, { spec: { rules: hosts.map((host) => ({ host })) } });
    const project = createProject(cluster, [ingress('old', 'a.test', 'b.test'), ingress('other', 'c.test')]);
    await project.apply();
    await webhook(project, 'ingresses', async ({ metadata, spec }) => {
      const all = await cluster.client.list<any>(ingress(''), { namespace: project.name });
      const { host } = spec.rules[0];
      const holder = all.find((one) => one.metadata.name !== metadata.name && JSON.stringify(one.spec).includes(host));
      return (
        holder && `host "${host}" and path "/" is already defined in ingress ${project.name}/${holder.metadata.name}`
      );
    });
    const split = ingress('split', 'b.test');
    await expectRefusal(project, [ingress('old', 'a.test', 'b.test'), split], 'already defined');
    await expectResolved(project, [ingress('old', 'a.test'), split], 'split');
    await expectResolved(project, [ingress('new', 'a.test'), split], 'new', ['old']);
  });

  test("a policy engine's rule is removed, and a missing Secret comes", async () => {
    const group = 'engine.test';
    await serve(cluster, openDefinition(group, 'Policy'), openDefinition(group, 'Account'));
    const rule = custom(group, 'Policy', 'no-admins');
    const project = createProject(cluster, [rule]);
    await project.apply();
    await webhook(project, 'accounts', async ({ metadata, spec }) => {
      if (await project.get(`Policy.${group}/v1`, 'no-admins')) return `[no-admins] ${metadata.name} is not allowed`;
      const needed = spec.passwordSecretRef?.name;
      return needed && !(await project.get('Secret', needed)) ? 'its password does not exist' : undefined;
    });
    const admin = custom(group, 'Account', 'admin');
    await expectRefusal(project, [rule, admin, configMap('admin')], 'is not allowed');
    await expectResolved(project, [admin], 'admin');

    const user = custom(group, 'Account', 'user', { passwordSecretRef: { name: 'password' } });
    await expectRefusal(project, [admin, user, inNamespace('default', secret('password', {}))], 'does not exist');
    await expectResolved(project, [admin, user, secret('password', { a: 'b' })], 'user');
  });
});
