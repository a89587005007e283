import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { serializePlan } from '../../src/applier/saved-plan.ts';
import { KubeClient } from '../../src/kube/client.ts';
import { refOf } from '../../src/model/object.ts';
import { needsKubernetes, useCluster } from '../support/cluster.ts';
import {
  annotated,
  configMap,
  definition,
  deployment,
  manifest,
  secret,
  service,
  version,
  widget,
} from '../support/manifests.ts';
import { asInput, createProject, summarize } from '../support/project.ts';

const cluster = useCluster({ controllers: false });
const certificate = Buffer.from('-----BEGIN CERTIFICATE-----\ninjected\n-----END CERTIFICATE-----\n').toString(
  'base64',
);
const autoscaler = (name: string) =>
  manifest('autoscaling/v2', 'HorizontalPodAutoscaler', name, {
    spec: { scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name }, minReplicas: 2, maxReplicas: 9 },
  });
const scale = (namespace: string, name: string, replicas: number) =>
  cluster.client.patch(
    { apiVersion: 'apps/v1', kind: 'Deployment', namespace, name },
    { spec: { replicas } },
    { subresource: 'scale', manager: 'kube-controller-manager' },
  );

describe('false and missed diffs', () => {
  test('a quantity that the server spells differently is no change', async () => {
    const web = (cpu: string | number) =>
      deployment('web', { container: { resources: { requests: { cpu, memory: '1024Mi' } } } });
    const project = createProject(cluster, [web('1000m')]);
    await project.apply();
    expect(await project.remaining()).toEqual([]);
    project.declare([web(1)]);
    expect(await project.remaining()).toEqual([]);
  });

  test('a quantity that is none is named, and a reordered list shows what moved past what', async () => {
    const env = ['A', 'B'].map((name) => ({ name, value: '1' }));
    const project = createProject(cluster, [deployment('web', { container: { env } })]);
    await project.apply();
    project.declare([deployment('web', { container: { env: env.toReversed() } })]);
    expect((await project.plan()).steps[0]!.diff.match(/^.(?= +- name: [AB])/gm)).toEqual(['-', ' ', '+']);
    project.declare([deployment('web', { container: { resources: { limits: { memory: '1GB' } } } })]);
    const { message, position } = (await project.plan()).problems[0]!;
    expect(message).toContain('memory is not a quantity');
    expect(project.folder.read('app.yaml').split('\n')[position!.line! - 1]).toContain('memory:');
  });

  test('empty and null values are no change, and a meaningful empty reaches the server', async () => {
    const pod = { volumes: [{ name: 'scratch', emptyDir: {} }] };
    const project = createProject(cluster, [deployment('web', { pod })]);
    await project.apply();
    const sparse = deployment('web', {
      container: { resources: {}, env: [], args: null },
      pod: { ...pod, nodeSelector: {}, affinity: null },
    });
    project.declare([{ ...sparse, metadata: { name: 'web', annotations: null, labels: {} } }]);
    expect(await project.remaining()).toEqual([]);
    expect((await project.get('Deployment', 'web')).spec.template.spec.volumes).toEqual(pod.volumes);
  });

  test('defaults inside volumeClaimTemplates are no change', async () => {
    const volumeClaimTemplates = [
      {
        metadata: { name: 'data' },
        spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
      },
    ];
    const project = createProject(cluster, [deployment('db', { spec: { volumeClaimTemplates } }, 'StatefulSet')]);
    await project.apply();
    expect(await project.remaining()).toEqual([]);
  });

  test('ports are told apart by number and protocol', async () => {
    const dns = (targetPort: number) =>
      service('dns', {
        ports: [
          { name: 'tcp', port: 53 },
          { name: 'udp', port: 53, protocol: 'UDP', targetPort },
        ],
      });
    const project = createProject(cluster, [dns(53)]);
    await project.apply();
    project.declare([dns(5353)]);
    await project.apply();
    expect((await project.get('Service', 'dns')).spec.ports).toEqual([
      { name: 'tcp', port: 53, protocol: 'TCP', targetPort: 53 },
      { name: 'udp', port: 53, protocol: 'UDP', targetPort: 5353 },
    ]);
    expect(await project.remaining()).toEqual([]);
  });

  test("an aggregated ClusterRole's rules are left to its controller", async () => {
    const role = manifest('rbac.authorization.k8s.io/v1', 'ClusterRole', 'aggregate', {
      aggregationRule: { clusterRoleSelectors: [{ matchLabels: { a: 'b' } }] },
      rules: [],
    });
    const project = createProject(cluster, [role]);
    await project.apply();
    const rules = [{ apiGroups: [''], resources: ['pods'], verbs: ['get'] }];
    await cluster.client.apply(manifest(role.apiVersion, role.kind, 'aggregate', { rules }), {
      manager: 'clusterrole-aggregation-controller',
    });
    expect(await project.remaining()).toEqual([]);
  });

  test("a hand edit of a CRD's schema is drift, and its controllers' status is not", async () => {
    const project = createProject(cluster, [definition('edited.test')]);
    await project.apply({ wait: 'all' });
    expect(await project.remaining()).toEqual([]);
    const path = '/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/size/type';
    const edit = JSON.stringify([{ op: 'replace', path, value: 'string' }]);
    await project.kubectl('patch', 'crd/widgets.edited.test', '--type=json', '-p', edit);
    expect((await project.apply()).steps).toMatchObject([{ cause: 'drift', driftBy: ['kubectl-patch'] }]);
    expect(await project.remaining()).toEqual([]);
  });

  test('an autoscaler keeps the replica count, also while git lets go of it', async () => {
    const project = createProject(cluster, [deployment('web', { spec: { replicas: 3 } }), autoscaler('web')]);
    await project.apply();
    project.declare([deployment('web', { container: { image: 'example.test/app:2' } }), autoscaler('web')]);
    await project.apply();
    expect((await project.get('Deployment', 'web')).spec.replicas).toBe(3);

    await scale(project.name, 'web', 5);
    project.declare([deployment('web', { spec: { replicas: 1 } }), autoscaler('web')]);
    await project.apply();
    expect((await project.get('Deployment', 'web')).spec.replicas).toBe(5);
    expect(await project.remaining()).toEqual([]);

    project.declare([deployment('web', { spec: { replicas: 1 } })]);
    expect((await project.apply()).steps.map(({ cause }) => cause)).toEqual(['repository', 'repository']);
    expect((await project.get('Deployment', 'web')).spec.replicas).toBe(1);
  });

  test('an autoscaler that git does not declare counts too', async () => {
    const project = createProject(cluster, [deployment('web', { spec: { replicas: 1 } })]);
    await project.apply();
    await project.kubectl('create', '-f', '-', asInput(autoscaler('web')));
    await scale(project.name, 'web', 4);
    expect(await project.remaining()).toEqual([]);
  });

  test("a person's zero switches an autoscaler off and is drift; KEDA's and a downscaler's stand", async () => {
    const names = ['by-hand', 'by-keda', 'at-night'];
    const workloads = names.map((name) => deployment(name, { spec: { replicas: 2 } }));
    const project = createProject(cluster, [...workloads, autoscaler('by-hand'), autoscaler('at-night')]);
    await project.apply();
    const kedas = autoscaler('by-keda');
    const ownerReferences = [{ apiVersion: 'keda.sh/v1alpha1', kind: 'ScaledObject', name: 'by-keda', uid: '1' }];
    await project.kubectl('create', '-f', '-', asInput({ ...kedas, metadata: { ...kedas.metadata, ownerReferences } }));
    await scale(project.name, 'by-keda', 0);
    await project.kubectl('patch', 'deployment/at-night', '--field-manager=downscaler', '-p={"spec":{"replicas":0}}');
    await project.kubectl('scale', 'deployment/by-hand', '--replicas=4');
    expect(await project.remaining()).toEqual([]);

    await project.kubectl('scale', 'deployment/by-hand', '--replicas=0');
    expect((await project.apply()).steps).toMatchObject([{ cause: 'drift', target: { name: 'by-hand' } }]);
    expect((await project.get('Deployment', 'by-hand')).spec.replicas).toBe(2);
  });

  test('a placeholder CA bundle is not sent, and the injected one stays', async () => {
    const configuration = (timeoutSeconds: number) =>
      manifest('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', 'placeholder', {
        webhooks: [
          {
            name: 'a.example.test',
            admissionReviewVersions: ['v1'],
            sideEffects: 'None',
            timeoutSeconds,
            clientConfig: { url: 'https://127.0.0.1:1', caBundle: 'Cg==' },
          },
        ],
      });
    const conversion = {
      strategy: 'Webhook',
      webhook: { conversionReviewVersions: ['v1'], clientConfig: { url: 'https://127.0.0.1:1', caBundle: 'Cg==' } },
    };
    const crd = definition('placeholder.test', undefined, { conversion });
    const project = createProject(cluster, [configuration(5), crd]);
    await project.apply();
    const inject = [{ op: 'add', path: '/webhooks/0/clientConfig/caBundle', value: certificate }];
    await cluster.client.patch({ ...configuration(5), name: 'placeholder' }, inject, { manager: 'cainjector' });
    expect(await project.remaining()).toEqual([]);
    project.declare([configuration(6), crd]);
    await project.apply();
    expect((await project.get('ValidatingWebhookConfiguration', 'placeholder')).webhooks[0]).toMatchObject({
      timeoutSeconds: 6,
      clientConfig: { caBundle: certificate },
    });
    expect(
      (await project.get('CustomResourceDefinition', crd.metadata.name)).spec.conversion.webhook.clientConfig.caBundle,
    ).toBeUndefined();
  });

  test("a person's added field is drift; a controller's, and a restart, are not", async () => {
    const project = createProject(cluster, [deployment('web')]);
    await project.apply();
    await project.kubectl('rollout', 'restart', 'deployment/web');
    await project.kubectl('annotate', 'deployment/web', 'note=mine');
    const reloaded = deployment('web', { container: { image: undefined, env: [{ name: 'RELOADED', value: '1' }] } });
    await cluster.client.apply(
      { ...reloaded, metadata: { name: 'web', namespace: project.name } },
      { manager: 'reloader' },
    );
    expect(await project.remaining()).toEqual([]);

    await project.kubectl('set', 'env', 'deployment/web', 'DEBUG=1');
    const [step] = (await project.apply()).steps;
    expect(step).toMatchObject({ action: 'update', cause: 'drift', driftBy: ['kubectl-set'] });
    expect(step!.diff).toMatch(/^- +- name: DEBUG$/m);
    const { metadata, spec } = await project.get('Deployment', 'web');
    expect(spec.template.spec.containers[0].env).toEqual([{ name: 'RELOADED', value: '1' }]);
    expect(spec.template.metadata.annotations).toHaveProperty(['kubectl.kubernetes.io/restartedAt']);
    expect(metadata.annotations.note).toBe('mine');
    expect(await project.remaining()).toEqual([]);
  });

  test('trimtab.dev/ignore leaves fields to others, and git still gives their first values', async () => {
    const web = (replicas: number) =>
      annotated(deployment('web', { spec: { replicas } }), {
        'trimtab.dev/ignore': 'spec.template.spec.containers[name=app].image, /spec/paused',
      });
    const project = createProject(cluster, [web(1)]);
    await project.apply();
    await project.kubectl('set', 'image', 'deployment/web', 'app=example.test/app:9');
    await project.kubectl('patch', 'deployment/web', '-p', '{"spec":{"paused":true}}');
    expect(await project.remaining()).toEqual([]);
    project.declare([web(2)]);
    await project.apply();
    expect((await project.get('Deployment', 'web')).spec).toMatchObject({
      replicas: 2,
      paused: true,
      template: { spec: { containers: [{ image: 'example.test/app:9' }] } },
    });
  });

  test('a new admission policy ends the remembered answer', async (context) => {
    await needsKubernetes(context, cluster, 30, 'ValidatingAdmissionPolicy');
    const project = createProject(cluster, [configMap('settings')]);
    await project.apply();
    const group = 'admissionregistration.k8s.io/v1';
    const matchConstraints = {
      resourceRules: [{ apiGroups: [''], apiVersions: ['v1'], resources: ['configmaps'], operations: ['UPDATE'] }],
    };
    const guard = [
      manifest(group, 'ValidatingAdmissionPolicy', 'frozen', {
        spec: { matchConstraints, validations: [{ expression: "object.metadata.name != 'settings'" }] },
      }),
      manifest(group, 'ValidatingAdmissionPolicyBinding', 'frozen', {
        spec: { policyName: 'frozen', validationActions: ['Deny'] },
      }),
    ];
    await cluster.kubectl('create', '-f', '-', asInput(...guard));
    await expect
      .poll(async () => (await project.plan()).problems[0]?.message)
      .toMatch(/ValidatingAdmissionPolicy 'frozen'/);
    await cluster.kubectl('delete', '-f', '-', asInput(...guard));
    await expect.poll(() => project.remaining()).toEqual([]);
  });
});

describe('Secrets', () => {
  const leaks = (text: string, value: string) =>
    text.includes(value) || text.includes(Buffer.from(value).toString('base64'));

  test('a renamed stringData key leaves, and the plan names keys but no value', async () => {
    const project = createProject(cluster, [
      secret('login', { old: 'first-value', same: 'steady-value', turned: 'third-value' }),
    ]);
    const created = serializePlan(await project.apply());
    project.declare([secret('login', { new: 'second-value', same: 'steady-value', turned: 'fourth-value' })]);
    const plan = await project.apply();
    expect(plan.steps[0]!.diff).toBe(
      '  data:\n-   old: (secret)\n-   turned: (secret, old value)\n+   turned: (secret, new value)\n+   new: (secret)',
    );
    expect(Object.keys((await project.get('Secret', 'login')).data)).toEqual(['new', 'same', 'turned']);
    const state = await cluster.kubectl('get', 'configmaps', '-n', 'trimtab-system', '-o', 'json');
    for (const value of ['first', 'second', 'steady', 'third', 'fourth'])
      expect(leaks(created + serializePlan(plan) + state, `${value}-value`)).toBe(false);
  });

  test.each([
    ['stringData', 987654321, /stringData\.pin/],
    ['data', 987654321, /data\.pin/],
    ['data', '987654321 is no base64', /app\.yaml:4:\d+: Secret .*login: the value of data\.pin is not base64/],
  ])('an error about %s: %s names no value', async (field, pin, message) => {
    const project = createProject(cluster, [manifest('v1', 'Secret', 'login', { [field]: { pin } })]);
    const { exitCode, stdout, stderr } = await project.run('plan');
    expect(exitCode).toBe(1);
    expect(stdout).toMatch(message);
    expect(stdout + stderr).not.toContain('987654321');
  });

  test('a blank value is an empty one', async () => {
    const project = createProject(cluster, [secret('login', { blank: null })]);
    await project.apply();
    expect((await project.get('Secret', 'login')).data).toEqual({ blank: '' });
  });

  test("kubectl's copy in an annotation is masked", async () => {
    const project = createProject(cluster);
    await project.apply();
    await project.kubectl('apply', '-f', '-', asInput(secret('login', { password: 'copied-value' })));
    project.declare([secret('login', { password: 'newer-value' })]);
    const plan = await project.apply({ allow: ['data-loss'] });
    expect(plan.steps[0]!.diff).toContain('last-applied-configuration');
    expect(leaks(serializePlan(plan), 'copied-value')).toBe(false);
  });

  test('removing a key that only a person ever had is held', async () => {
    const project = createProject(cluster, [secret('login', { user: 'admin' })]);
    await project.apply();
    await project.kubectl('patch', 'secret/login', '-p', '{"stringData":{"password":"typed-by-hand"}}');
    expect((await project.plan()).steps).toMatchObject([{ cause: 'drift', heldBy: ['data-loss'] }]);
  });
});

describe('where server-side apply alone goes wrong', () => {
  test.each([
    [
      'the strategy becomes Recreate',
      deployment('web'),
      deployment('web', { spec: { strategy: { type: 'Recreate' } } }),
    ],
    ['a NodePort Service becomes ClusterIP', service('web', { type: 'NodePort' }), service('web')],
    [
      'a Service becomes ExternalName',
      service('web'),
      manifest('v1', 'Service', 'web', { spec: { type: 'ExternalName', externalName: 'example.test' } }),
    ],
    [
      'a variable is listed twice',
      deployment('web'),
      deployment('web', {
        container: {
          env: [
            { name: 'A', value: '1' },
            { name: 'A', value: '2' },
          ],
        },
      }),
    ],
  ])('%s', async (_, before, after) => {
    const project = createProject(cluster, [before]);
    await project.apply();
    const { uid } = (await project.get(before.kind, 'web')).metadata;
    project.declare([after]);
    expect(summarize(await project.apply())).toEqual([`update ${before.kind}/web`]);
    expect((await project.get(before.kind, 'web')).metadata.uid).toBe(uid);
    expect(await project.remaining()).toEqual([]);
  });

  test('a probe that a person switched to another handler is put back', async () => {
    const project = createProject(cluster, [
      deployment('web', { container: { livenessProbe: { httpGet: { port: 80 } } } }),
    ]);
    await project.apply();
    const edit = [
      { op: 'replace', path: '/spec/template/spec/containers/0/livenessProbe', value: { tcpSocket: { port: 81 } } },
    ];
    await project.kubectl('patch', 'deployment/web', '--type=json', '-p', JSON.stringify(edit));
    await project.apply();
    const { livenessProbe } = (await project.get('Deployment', 'web')).spec.template.spec.containers[0];
    expect([livenessProbe.httpGet.port, livenessProbe.tcpSocket]).toEqual([80, undefined]);
    expect(await project.remaining()).toEqual([]);
  });

  test('two ports of one number and a variable that extends itself apply as kubectl applies them', async () => {
    const ports = ['http', 'metrics'].map((name) => ({ name, containerPort: 9090, protocol: 'TCP' }));
    const env = [
      { name: 'A', value: 'a' },
      { name: 'A', value: '$(A):b' },
    ];
    const project = createProject(cluster);
    for (const container of [
      { ports, env },
      { ports, env, image: 'example.test/app:2' },
      { ports: ports.slice(1), env: env.slice(1) },
    ]) {
      project.declare([deployment('web', { container })]);
      await project.apply();
      expect((await project.get('Deployment', 'web')).spec.template.spec.containers[0]).toMatchObject(container);
      expect(await project.remaining()).toEqual([]);
    }
  });

  test('defaults that a restore has come to own give way to the manifest', async () => {
    const project = createProject(cluster);
    await project.apply();
    await project.kubectl('create', '--field-manager=velero-server', '-f', '-', asInput(deployment('web')));
    project.declare([deployment('web', { spec: { strategy: { type: 'Recreate' } } })]);
    await project.apply();
    expect((await project.get('Deployment', 'web')).spec.strategy).toEqual({ type: 'Recreate' });
    expect(await project.remaining()).toEqual([]);
  });

  test("a controller's variable survives an overwrite", async () => {
    const project = createProject(cluster, [deployment('web')]);
    await project.apply();
    const env = [{ name: 'RELOADED', value: '1' }];
    await cluster.client.apply(
      {
        ...deployment('web', { container: { image: undefined, env } }),
        metadata: { name: 'web', namespace: project.name },
      },
      { manager: 'reloader' },
    );
    project.declare([deployment('web', { spec: { strategy: { type: 'Recreate' } } })]);
    expect((await project.apply()).steps[0]!.risks).toEqual([]);
    expect((await project.get('Deployment', 'web')).spec.template.spec.containers[0].env).toEqual(env);
  });

  test('a service account that leaves git leaves the pods', async () => {
    const project = createProject(cluster, [deployment('web', { pod: { serviceAccountName: 'powerful' } })]);
    await project.apply();
    project.declare([deployment('web')]);
    expect((await project.apply()).steps[0]!.diff.match(/^-.*/gm)).toEqual(['-       serviceAccountName: powerful']);
    expect((await project.get('Deployment', 'web')).spec.template.spec.serviceAccountName).toBeUndefined();
  });

  test('a Service that is no longer headless is replaced, not silently left so', async () => {
    const project = createProject(cluster, [service('web', { clusterIP: 'None' })]);
    await project.apply();
    project.declare([service('web')]);
    expect(summarize(await project.apply({ allow: ['replacement'] }))).toEqual(['replace Service/web']);
    expect((await project.get('Service', 'web')).spec.clusterIP).toMatch(/^10\./);
  });

  test('a named port of an adopted Service changes its number', async () => {
    const project = createProject(cluster);
    await project.apply();
    await project.kubectl('apply', '-f', '-', asInput(service('web', { ports: [{ name: 'http', port: 80 }] })));
    const { clusterIP } = (await project.get('Service', 'web')).spec;
    project.declare([service('web', { ports: [{ name: 'http', port: 8080 }] })]);
    await project.apply();
    expect((await project.get('Service', 'web')).spec).toMatchObject({ clusterIP, ports: [{ port: 8080 }] });
    expect(await project.remaining()).toEqual([]);
  });

  test('a manifest exported from a cluster applies', async () => {
    const source = createProject(cluster, [deployment('web')]);
    await source.apply();
    const exported = await source.get('Deployment', 'web');
    const project = createProject(cluster, [{ ...exported, metadata: { ...exported.metadata, namespace: undefined } }]);
    await project.apply();
    expect(await project.remaining()).toEqual([]);
  });

  test('a node port moves from one Service to another in one commit', async () => {
    const exposed = (name: string) => service(name, { type: 'NodePort', ports: [{ port: 80, nodePort: 30555 }] });
    const project = createProject(cluster, [exposed('old')]);
    await project.apply();
    project.declare([exposed('new')]);
    await project.apply({ allow: ['replacement'] });
    expect((await project.get('Service', 'new')).spec.ports[0].nodePort).toBe(30555);
  });

  test('made-up addresses are not shown', async () => {
    const project = createProject(cluster, [service('web')]);
    await project.apply();
    project.declare([service('web', { type: 'NodePort' })]);
    expect((await project.plan()).steps[0]!.diff).toContain('nodePort: (known after apply)');
  });

  test('a null in a custom resource is an absent field', async () => {
    const crd = definition('nulls.test', [
      version('v1', {
        size: { type: 'integer' },
        tags: { type: 'object', additionalProperties: { type: 'string' } },
        list: { type: 'array', items: { type: 'string' } },
      }),
    ]);
    const project = createProject(cluster, [
      crd,
      widget('nulls.test', 'one', { size: 1, tags: { a: 'b' }, list: ['a'] }),
    ]);
    await project.apply();
    project.declare([crd, widget('nulls.test', 'one', { size: null, tags: null, list: null })]);
    await project.apply();
    expect((await project.get('Widget.nulls.test/v1', 'one')).spec?.size).toBeUndefined();
    expect(await project.remaining()).toEqual([]);
  });

  test('the last key of a map in a custom resource can leave', async () => {
    const crd = definition('empties.test', [
      version('v1', { size: { type: 'integer' }, tags: { type: 'object', additionalProperties: { type: 'string' } } }),
    ]);
    const project = createProject(cluster, [crd, widget('empties.test', 'one', { size: 1, tags: { a: 'b' } })]);
    await project.apply();
    project.declare([crd, widget('empties.test', 'one', { size: 1, tags: {} })]);
    await project.apply();
    expect((await project.get('Widget.empties.test/v1', 'one')).spec.tags ?? {}).toEqual({});
    expect(await project.remaining()).toEqual([]);
  });
});

describe('scalars and lists, from the file to the server', () => {
  test('octal modes, booleans, dates and large integers mean what they mean to kubectl', async () => {
    const project = createProject(cluster);
    project.declare(`
apiVersion: v1
kind: Pod
metadata: {name: scalars, labels: {date: 2024-01-02}, annotations: {time: 12:30, answer: "yes"}}
spec:
  automountServiceAccountToken: off
  terminationGracePeriodSeconds: 9007199254740993
  containers: [{name: app, image: example.test/app:1}]
  volumes:
  - {name: a, configMap: {name: a, defaultMode: 0644}}
  - {name: b, configMap: {name: b, defaultMode: 0o644}}
`);
    const plan = await project.apply();
    expect(plan.steps.at(-1)!.diff).toContain('answer: "yes"');
    expect(serializePlan(plan)).toContain('"terminationGracePeriodSeconds": 9007199254740993');
    expect(await project.get('Pod', 'scalars')).toMatchObject({
      metadata: { labels: { date: '2024-01-02' }, annotations: { time: '12:30' } },
      spec: {
        automountServiceAccountToken: false,
        terminationGracePeriodSeconds: 9007199254740993n,
        volumes: [420, 420].map((defaultMode) => ({ configMap: { defaultMode } })),
      },
    });
    expect(await project.remaining()).toEqual([]);
  });

  test('each item of a List is tracked on its own', async () => {
    const list = (...items: object[]) => ({ apiVersion: 'v1', kind: 'ConfigMapList', items });
    const project = createProject(cluster, [list(configMap('a'), configMap('b'))]);
    await project.apply();
    project.declare([list(configMap('a'))]);
    expect(summarize(await project.apply())).toEqual(['delete ConfigMap/b']);
  });
});

test("what a controller writes between the read and the dry run is no change of the plan's", async () => {
  const project = createProject(cluster, [configMap('settings')]);
  await project.apply();
  const { dryRun } = KubeClient.prototype;
  const racing = vi.spyOn(KubeClient.prototype, 'dryRun').mockImplementation(async function (
    this: KubeClient,
    ...args
  ) {
    if (args[1].metadata.name === 'settings')
      await this.patch(refOf(args[1]), { data: { added: 'by a controller' } }, { manager: 'operator' });
    return dryRun.apply(this, args);
  });
  onTestFinished(() => racing.mockRestore());
  expect(summarize(await project.plan({ exhaustive: true }))).toEqual([]);
  expect((await project.get('ConfigMap', 'settings')).data).toHaveProperty('added');
});
