import { hash } from 'node:crypto';
import { join } from 'node:path';
import { compareSync } from 'bcryptjs';
import { execa } from 'execa';
import { describe, expect, test, vi } from 'vitest';
import type { Plan } from '../../src/model/plan.ts';
import { programPath } from '../../src/programs/index.ts';
import { useCluster } from '../support/cluster.ts';
import { createFolder } from '../support/repository.ts';
import { chartYaml, configMap, decoded, helmChart, shop } from './shop.ts';

const cluster = useCluster();

const job = (name: string, annotations: string, more = '') => `
apiVersion: batch/v1
kind: Job
metadata: {name: "${name}", annotations: {${annotations}}}
spec:
  backoffLimit: 0
  ${more}
  template:
    metadata: {annotations: {sandbox.trimtab.dev/state: {{ .Values.state | default "Succeeded" }} }}
    spec: {restartPolicy: Never, containers: [{name: run, image: tool}]}
`;
const settings = configMap('settings', 'level: {{ .Values.level | default "info" }}');
const deployment = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
      annotations: {checksum: "{{ include (print $.Template.BasePath "/secret.yaml") . | sha256sum }}"}
    spec: {containers: [{name: web, image: web}]}
`;
const secret = `
{{- $password := randAlphaNum 20 }}
apiVersion: v1
kind: Secret
metadata: {name: db}
stringData:
  password: {{ $password | quote }}
  url: "postgres://app:{{ $password }}@{{ .Values.host | default "db" }}/shop"
  {{- if .Values.copy }}
  copy: {{ $password | quote }}
  {{- end }}
`;
const hooksOf = ({ steps }: Plan) =>
  steps
    .filter(({ summary }) => summary?.includes('hook'))
    .map(({ summary, target }) => `${summary!.split(' ')[0]} ${target.name}`);

async function setPods(namespace: string, status: object) {
  const kind = { apiVersion: 'v1', kind: 'Pod' };
  await vi.waitUntil(async () => (await cluster.client.list(kind, { namespace })).length > 0, 30_000);
  for (const { metadata } of await cluster.client.list(kind, { namespace })) {
    await cluster.client.patch({ ...kind, namespace, name: metadata.name }, { status }, { subresource: 'status' });
  }
}

describe.concurrent('hooks', () => {
  test('run in order, once for each change, and tests never', async () => {
    const app = shop(cluster, {
      settings,
      migrate: job('migrate', 'helm.sh/hook: "pre-install,pre-upgrade", helm.sh/hook-weight: "10"'),
      script: configMap(
        'script',
        'a: b',
        '{helm.sh/hook: pre-install, helm.sh/hook-weight: "-1", helm.sh/hook-delete-policy: hook-succeeded}',
      ),
      seed: job('seed-{{ randAlphaNum 5 | lower }}', 'helm.sh/hook: post-install', 'ttlSecondsAfterFinished: 0'),
      check: job('check', 'helm.sh/hook: test'),
    });
    const plan = await app.plan();
    expect(hooksOf(plan)).toEqual([
      'pre-install script',
      'pre-install migrate',
      expect.stringMatching(/^post-install seed-/),
    ]);
    expect((await app.plan()).digest).toBe(plan.digest);
    await app.apply();
    const installed = await app.get('Job', 'migrate', 'batch/v1');
    expect(Number(installed.metadata.resourceVersion)).toBeLessThan(
      Number((await app.get('ConfigMap', 'settings')).metadata.resourceVersion),
    );
    expect(await app.get('ConfigMap', 'script')).toBeUndefined();
    expect(await app.get('Job', 'check', 'batch/v1')).toBeUndefined();

    await cluster.kubectl('-n', app.namespace, 'delete', 'configmap', 'settings');
    expect((await app.plan()).steps).toMatchObject([{ target: { name: 'settings' }, cause: 'drift' }]);

    app.declare({ values: { level: 'debug' } });
    await app.apply();
    expect((await app.get('Job', 'migrate', 'batch/v1')).metadata.uid).not.toBe(installed.metadata.uid);
    await app.expectConverged();
    app.declare({});
    expect(hooksOf(await app.plan())).toEqual(['pre-upgrade migrate']);
  });

  test('one that fails keeps the objects back, and the install is still an install', async () => {
    const migrate = job('migrate', 'helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-failed');
    const app = shop(cluster, { settings, migrate }, { values: { state: 'Failed' } });
    expect(await app.run('apply', '--yes', '--new')).toMatchObject({ exitCode: 1 });
    expect(await app.get('ConfigMap', 'settings')).toBeUndefined();
    expect(await app.get('Job', 'migrate', 'batch/v1')).toBeUndefined();
    expect(await app.plan()).toMatchObject({ verdicts: [] });
    app.declare({ values: {} });
    expect(hooksOf(await app.plan())).toEqual(['pre-install migrate']);
  });

  test('one that outlasts an apply is waited for by the next, and not started again', async () => {
    const twice = 'image: tool, env: [{name: A, value: a}, {name: A, value: b}]';
    const migrate = job('migrate', 'helm.sh/hook: pre-install').replace('image: tool', twice);
    const app = shop(cluster, { settings, migrate }, { values: { state: 'Running' } });
    expect(await app.run('apply', '--yes', '--new', '--timeout=5s')).toMatchObject({ exitCode: 1 });
    const { uid } = (await app.get('Job', 'migrate', 'batch/v1')).metadata;
    expect(await app.get('ConfigMap', 'settings')).toBeUndefined();

    await setPods(app.namespace, { phase: 'Succeeded' });
    await app.apply();
    expect((await app.get('Job', 'migrate', 'batch/v1')).metadata.uid).toBe(uid);
    await app.expectConverged();
  });

  test('a post hook waits for health only if told to', async () => {
    const web = deployment.replace(/annotations: .*/, 'annotations: {sandbox.trimtab.dev/state: Pending}');
    const templates = { web, seed: configMap('seed', 'a: b', '{helm.sh/hook: post-install}') };
    const [eager, patient] = [shop(cluster, templates), shop(cluster, templates, { postHooksAfter: 'healthy' })];
    await Promise.all([eager, patient].map((app) => app.run('apply', '--yes', '--new', '--timeout=5s')));
    expect(await eager.get('ConfigMap', 'seed')).toBeDefined();
    expect(await patient.get('ConfigMap', 'seed')).toBeUndefined();

    expect(await patient.run('apply', '--yes', '--timeout=2s')).toMatchObject({ exitCode: 1 });
    expect(await patient.get('ConfigMap', 'seed')).toBeUndefined();
    await setPods(patient.namespace, { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] });
    await patient.apply();
    expect(await patient.get('ConfigMap', 'seed')).toBeDefined();
  });

  test("one may be what was an object, and a change to the chart's README runs none", async () => {
    const app = shop(cluster, { settings, script: configMap('script', 'a: b') });
    await app.apply();
    app.write({ 'chart/templates/script.yaml': configMap('script', 'a: c', '{helm.sh/hook: pre-upgrade}') });
    await app.apply();
    expect((await app.get('ConfigMap', 'script')).data).toEqual({ a: 'c' });
    app.write({ 'chart/README.md': 'News' });
    await app.expectConverged();
  });

  test('none runs on objects that another tool has applied', async () => {
    const app = shop(cluster, { settings, script: configMap('script', 'a: b', '{helm.sh/hook: pre-install}') });
    await cluster.kubectl('create', 'namespace', app.namespace);
    await cluster.kubectl('-n', app.namespace, 'create', 'configmap', 'settings', '--from-literal=level=info');
    await app.apply();
    expect(await app.get('ConfigMap', 'script')).toBeUndefined();
  });

  test('one that would overwrite what somebody else made is held', async () => {
    const script = configMap(
      'script',
      'a: b',
      '{helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded}',
    );
    const app = shop(cluster, { settings, script });
    await cluster.kubectl('create', 'namespace', app.namespace);
    const saved = join(createFolder().path, 'plan.json');
    await app.run('plan', '--out', saved);
    await cluster.kubectl('-n', app.namespace, 'create', 'configmap', 'script', '--from-literal=only=copy');
    expect(await app.run('apply', '--yes', '--new', '--plan', saved)).toMatchObject({ exitCode: 1 });
    expect(await app.run('apply', '--yes', '--new')).toMatchObject({ exitCode: 3 });
    expect((await app.get('ConfigMap', 'script')).data).toEqual({ only: 'copy' });
    await app.apply('--allow', 'data-loss');
    expect(await app.get('ConfigMap', 'script')).toBeUndefined();
  });

  test('one that cannot run is a problem before anything is written', async () => {
    const app = shop(cluster, { settings, seed: job('seed', 'helm.sh/hook: post-install', 'bogus: 1') });
    const position = { file: 'chart/templates/seed.yaml' };
    expect((await app.plan()).problems).toMatchObject([
      { type: 'invalid', message: expect.stringContaining('unknown field "spec.bogus"'), position },
    ]);
    app.write({ [position.file]: configMap('theirs', 'a: b', '{helm.sh/hook: post-install}') });
    await cluster.kubectl('create', 'namespace', app.namespace);
    const metadata = { namespace: app.namespace, name: 'theirs', labels: { 'trimtab.dev/installation': 'other' } };
    await cluster.client.create({ apiVersion: 'v1', kind: 'ConfigMap', metadata });
    expect((await app.plan()).problems).toMatchObject([{ message: expect.stringContaining('installation "other"') }]);
  });

  const uninstallable = {
    settings,
    drain: job('drain', 'helm.sh/hook: pre-delete'),
    farewell: configMap('farewell', 'a: b', '{helm.sh/hook: post-delete}'),
    welcome: configMap('welcome', 'a: b', '{helm.sh/hook: pre-install}'),
  };

  test('delete hooks run around the removal, with consent, though the chart is gone', async () => {
    const app = shop(cluster, uninstallable);
    await app.apply();
    expect(await app.get('Job', 'drain', 'batch/v1')).toBeUndefined();
    app.remove('app.yaml', 'chart');
    const { steps } = await app.plan();
    expect(steps.map(({ target, heldBy, needs }) => [target.name, heldBy, needs.length])).toEqual([
      ['app', [], 0],
      ['drain', ['irreversible'], 0],
      ['settings', [], 1],
      ['farewell', ['irreversible'], 2],
    ]);
    expect(await app.run('apply', '--yes')).toMatchObject({ exitCode: 3 });
    expect(await app.get('ConfigMap', 'settings')).toBeDefined();

    await app.apply('--allow', 'irreversible');
    expect((await app.get('Job', 'drain', 'batch/v1')).status.succeeded).toBe(1);
    expect(await app.get('ConfigMap', 'settings')).toBeUndefined();
    expect(await app.get('ConfigMap', 'farewell')).toBeDefined();
    await app.expectConverged();

    app.write({
      'chart/Chart.yaml': chartYaml(),
      'chart/templates/a.yaml': Object.values(uninstallable).join('\n---\n'),
    });
    app.declare({});
    expect(hooksOf(await app.plan())).toEqual(['pre-install welcome']);
  });

  test('delete hooks do not run when the objects only move, or when they are switched off', async () => {
    const app = shop(cluster, uninstallable);
    await app.apply();
    app.declare({ releaseName: 'renamed' });
    const moved = await app.plan();
    expect(hooksOf(moved).join()).not.toContain('delete');
    expect(moved.notices).toContainEqual({ message: expect.stringMatching(/do not run, since .*settings is still/) });

    app.declare({ deleteHooks: 'skip' });
    await app.apply();
    app.remove('app.yaml');
    expect((await app.plan()).steps).toMatchObject([
      { id: 'HelmChart/app' },
      { action: 'delete', target: { name: 'settings' } },
    ]);
  });

  test('delete hooks do not run on what the release keeps, while another release uses that', async () => {
    const store = configMap('store', 'a: b', '{helm.sh/resource-policy: keep}');
    const app = shop(cluster, { store, wipe: job('wipe', 'helm.sh/hook: pre-delete') });
    await app.apply();
    app.declare({ releaseName: 'renamed' });
    const moved = await app.plan();
    expect(hooksOf(moved)).toEqual([]);
    expect(moved.notices).toContainEqual({ message: expect.stringMatching(/do not run, since .*store is still/) });
  });

  test('stay inside the scope', async () => {
    const outside = configMap('script, namespace: kube-system', 'a: b', '{helm.sh/hook: pre-install}');
    const { problems } = await shop(cluster, { outside }).plan();
    expect(problems).toMatchObject([{ type: 'invalid', message: expect.stringContaining('outside the scope') }]);
  });
});

describe.concurrent('generated values', () => {
  test('a password outlives syncs, changes around it and a deletion', async () => {
    const app = shop(cluster, { secret, deployment });
    const saved = join(createFolder().path, 'plan.json');
    await app.run('plan', '--out', saved);
    const { stdout, stderr } = await app.apply('--plan', saved);
    const { password, url } = decoded(await app.get('Secret', 'db'));
    expect(url).toBe(`postgres://app:${password}@db/shop`);
    expect(stdout + stderr).not.toContain(password);
    await app.expectConverged();

    app.declare({ values: { host: 'replica', copy: true } });
    await app.apply();
    const expected = { password, copy: password, url: `postgres://app:${password}@replica/shop` };
    expect(decoded(await app.get('Secret', 'db'))).toEqual(expected);
    expect((await app.get('Deployment', 'web', 'apps/v1')).spec.template.metadata.annotations.checksum).toHaveLength(
      64,
    );
    await expect.poll(() => cluster.kubectl('-n', app.namespace, 'get', 'replicasets', '-o', 'name')).toMatch(/\n/);

    await cluster.kubectl('-n', app.namespace, 'delete', 'secret', 'db');
    await app.apply();
    expect(decoded(await app.get('Secret', 'db'))).toEqual(expected);
    await app.expectConverged();
  });

  test('a held removal of one release keeps no other waiting', async () => {
    const other = (value: string) => ({ 'other.yaml': helmChart({ chart: 'other', values: { value } }, 'other') });
    const app = shop(
      cluster,
      { secret },
      {},
      {
        ...other('1'),
        'other/Chart.yaml': chartYaml('other'),
        'other/templates/a.yaml': configMap('other', 'key: {{ .Values.value | quote }}'),
      },
    );
    await app.apply();
    app.remove('app.yaml', 'chart');
    app.write(other('2'));
    expect(await app.run('apply', '--yes')).toMatchObject({ exitCode: 3 });
    expect((await app.get('ConfigMap', 'other')).data).toEqual({ key: '2' });
    expect(await app.get('Secret', 'db')).toBeDefined();
  });

  test("a HelmChart's diff hides the inline values that a Secret holds, old and new", async () => {
    const templates = {
      given:
        '{apiVersion: v1, kind: Secret, metadata: {name: given}, data: {url: {{ printf "db://%s" .Values.dsn | b64enc }} }}',
      settings: configMap('settings', 'size: {{ .Values.size }}'),
    };
    const app = shop(cluster, templates, { values: { dsn: 'old-hunter', size: 'small', unused: 'gone-hunter' } });
    await app.apply();
    app.declare({ values: { dsn: 'new-hunter', size: 'large', apiToken: 'named-hunter' } });
    const { stdout } = await app.run('plan');
    expect(stdout).toMatch(/update HelmChart app.*\+ +dsn: \(secret, new value\).*\+ +size: large/s);
    expect(stdout).not.toContain('hunter');
  });

  test('a password is deleted only with consent, however often the removal is applied', async () => {
    const given = '{apiVersion: v1, kind: Secret, metadata: {name: given}, stringData: {a: b}}';
    const app = shop(cluster, { secret, given });
    await app.apply();
    const { data } = await app.get('Secret', 'db');
    app.remove('app.yaml');
    for (const _ of ['first', 'second']) expect(await app.run('apply', '--yes')).toMatchObject({ exitCode: 3 });
    expect(await app.get('Secret', 'given')).toBeDefined();
    expect((await app.plan()).steps.flatMap(({ id, heldBy }) => (heldBy.length > 0 ? id : []))).toEqual([
      `Secret/${app.namespace}/db`,
    ]);

    app.declare({});
    await app.apply();
    expect((await app.get('Secret', 'db')).data).toEqual(data);
    app.remove('app.yaml');
    await app.apply('--allow', 'data-loss');
    expect(await app.get('Secret', 'db')).toBeUndefined();
  });

  test('a generated key is dropped only with consent, unless it is a copy', async () => {
    const token = '  {{ .Values.key | default "token" }}: {{ randAlphaNum 20 | quote }}\n';
    const app = shop(cluster, { secret: secret + token }, { values: { copy: true } });
    await app.apply();
    app.declare({ values: { key: 'apiToken' } });
    expect(await app.run('apply', '--yes')).toMatchObject({ exitCode: 3 });
    expect((await app.plan()).steps.flatMap(({ risks }) => risks)).toEqual([
      { type: 'irreversible', detail: 'the generated value in token of Secret db is dropped' },
    ]);
    await app.apply('--allow', 'irreversible');
    expect(Object.keys((await app.get('Secret', 'db')).data)).toEqual(['apiToken', 'password', 'url']);
  });

  test('what the chart makes of a password is made of the one in use', async () => {
    const templates = {
      'chart/templates/secret.yaml': `
{{- $password := include "password" . }}
apiVersion: v1
kind: Secret
metadata: {name: db}
stringData: {password: {{ $password | quote }} }
---
apiVersion: v1
kind: Secret
metadata: {name: acl}
stringData:
  digest: {{ printf "%s:%s" .Values.user $password | sha256sum }}
  {{- if .Values.more }}
  acl: "user {{ .Values.user }} on #{{ sha256sum $password }} ~*"
  basic: {{ htpasswd "app" $password | quote }}
  token: {{ uuidv4 }}
  {{- end }}
`,
      'chart/templates/_helpers.tpl': '{{ define "password" }}{{ 20 | randAlphaNum }}{{ end }}',
    };
    const app = shop(cluster, {}, { values: { user: 'a' } }, templates);
    const check = async (user: string, more: boolean) => {
      const { password } = decoded(await app.get('Secret', 'db'));
      const { digest, acl, basic } = decoded(await app.get('Secret', 'acl'));
      expect(digest).toBe(hash('sha256', `${user}:${password}`));
      if (more) expect(acl).toBe(`user ${user} on #${hash('sha256', password!)} ~*`);
      if (more) expect(compareSync(password!, basic!.replace('app:', ''))).toBe(true);
      return password;
    };
    await app.apply();
    const password = await check('a', false);
    for (const user of ['a', 'b']) {
      app.declare({ values: { user, more: true } });
      await app.apply();
      expect(await check(user, true)).toBe(password);
    }
    await app.expectConverged();

    app.declare({ values: { user: 'b', more: true }, regenerate: { db: '1' } });
    await app.apply('--allow', 'irreversible');
    expect(await check('b', true)).not.toBe(password);
  });

  test('a new certificate beside an authority that stays is held', async () => {
    const tls = `
{{- $ca := genCA "ca" 30 }}
apiVersion: v1
kind: Secret
metadata: {name: tls}
stringData:
  ca.crt: {{ $ca.Cert | quote }}
  {{- if .Values.token }}
  token: {{ randAlphaNum 20 }}
  {{- end }}
  {{- if .Values.host }}
  tls.crt: {{ (genSignedCert .Values.host nil nil 30 $ca).Cert | quote }}
  {{- end }}
`;
    const app = shop(cluster, { tls });
    await app.apply();
    app.declare({ values: { token: true, host: 'web' } });
    expect((await app.plan()).steps.flatMap(({ risks }) => risks)).toEqual([
      { type: 'irreversible', detail: expect.stringMatching(/data\/tls.crt of Secret \S+ may not fit/) },
    ]);
  });

  test('certificates and times stay, a hash follows its password, and regenerating needs consent', async () => {
    const tls = `
{{- $ca := genCA "ca" 30 }}
apiVersion: v1
kind: Secret
metadata: {name: tls}
data: {ca.crt: {{ $ca.Cert | b64enc }}, ca.key: {{ $ca.Key | b64enc }} }
---
${configMap('trust', 'bundle: {{ $ca.Cert | b64enc }}\n  made: {{ now | date "Mon Jan 2 15:04:05 2006" | quote }}')}
---
apiVersion: v1
kind: Secret
metadata: {name: auth}
stringData: {users: {{ htpasswd "admin" .Values.password | quote }} }
`;
    const app = shop(cluster, { tls }, { values: { password: 'first' } });
    const authority = async () => {
      const { data } = await app.get('Secret', 'tls');
      expect((await app.get('ConfigMap', 'trust')).data.bundle).toBe(data['ca.crt']);
      return data['ca.crt'];
    };
    await app.apply();
    const first = await authority();
    await app.expectConverged();

    app.declare({ values: { password: 'second' }, regenerate: { tsl: '1' } });
    expect((await app.plan()).problems).toMatchObject([{ type: 'invalid', remedy: expect.stringContaining('tls') }]);
    app.declare({ values: { password: 'second' }, regenerate: { tls: '1' } });
    expect(await app.run('apply', '--yes')).toMatchObject({ exitCode: 3 });
    expect(await authority()).toBe(first);
    await app.apply('--allow', 'irreversible');
    expect(await authority()).not.toBe(first);
    expect(compareSync('second', decoded(await app.get('Secret', 'auth')).users!.replace('admin:', ''))).toBe(true);
  });
});

describe.concurrent('releases', () => {
  test("taking over Helm's release runs no hooks, rolls no pods and keeps its password", async () => {
    const script = configMap(
      'script',
      'a: b',
      '{helm.sh/hook: "pre-install,pre-upgrade", helm.sh/hook-delete-policy: hook-succeeded}',
    );
    const app = shop(cluster, { secret, deployment, script }, { values: { host: 'mine' } });
    const flags = ['-n', app.namespace, '--create-namespace', '--set', 'host=mine', '--kubeconfig', cluster.kubeconfig];
    await execa(await programPath('helm'), ['install', 'app', join(app.path, 'chart'), ...flags], {
      env: { HOME: createFolder().path },
    });
    const state = async () => {
      const { metadata, spec } = await app.get('Deployment', 'web', 'apps/v1');
      return [metadata.uid, spec, (await app.get('Secret', 'db')).data];
    };
    const before = await state();

    app.declare({ values: { host: 'other' } });
    expect(hooksOf(await app.plan())).toEqual(['pre-upgrade script']);
    app.declare({});
    expect(hooksOf(await app.plan())).toEqual([]);
    await app.apply();
    expect(await state()).toEqual(before);
    await app.expectConverged();
  });

  test("a chart sees the cluster's version and its own CRDs, which stay when it goes, like what it keeps", async () => {
    const definition = {
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: { name: 'widgets.example.com' },
      spec: {
        group: 'example.com',
        scope: 'Cluster',
        names: { kind: 'Widget', plural: 'widgets' },
        versions: [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } }],
      },
    };
    const templates = {
      widget:
        '{{ if .Capabilities.APIVersions.Has "example.com/v1/Widget" }}\napiVersion: example.com/v1\nkind: Widget\nmetadata: {name: {{ .Release.Name }} }\n{{ end }}',
      kept: configMap(
        '{{ .Release.Name }}',
        'version: {{ .Capabilities.KubeVersion.Version }}',
        '{helm.sh/resource-policy: keep}',
      ),
    };
    const app = shop(
      cluster,
      templates,
      {},
      {
        'chart/crds/widget.yaml': definition,
        'second.yaml': helmChart({ chart: 'chart', dependsOn: ['app'] }, 'second'),
      },
    );
    expect((await app.plan()).problems[0]?.remedy).toContain('crds: skip');
    app.coverCluster();
    await app.apply();
    expect(await cluster.kubectl('get', 'widgets', '-o', 'name')).toBe(
      'widget.example.com/app\nwidget.example.com/second',
    );
    await app.expectConverged();

    app.remove('app.yaml', 'second.yaml');
    await app.apply();
    expect(await cluster.kubectl('get', 'widgets', '-o', 'name')).toBe('');
    expect((await app.get('ConfigMap', 'app')).data.version).toBe((await cluster.client.discovery()).serverVersion);
  });

  test('a chart that cannot be rendered or downloaded prunes nothing', async () => {
    const app = shop(cluster, { settings });
    await app.apply();
    app.write({ 'chart/templates/settings.yaml': '{{ required "Set the host." .Values.host }}' });
    expect(await app.plan()).toMatchObject({
      steps: [],
      problems: [{ type: 'invalid', message: expect.stringContaining('Set the host.') }],
    });
    app.declare({ chart: 'app', repository: `http://${new URL(cluster.server).host}`, version: '1.0.0' });
    expect(await app.plan()).toMatchObject({ steps: [], problems: [{ type: 'unknown' }] });
  });

  test('.Release.IsUpgrade is true from the second revision on, where the chart allows it', async () => {
    const app = shop(cluster, { settings: configMap('settings', 'upgrade: "{{ .Release.IsUpgrade }}"') });
    await app.apply();
    await app.expectConverged();
    app.write({ 'chart/Chart.yaml': chartYaml('app', '1.0.1') });
    expect((await app.plan()).steps.at(-1)?.diff).toMatch(/^\+.*upgrade: "true"/m);
    app.write({ 'chart/templates/check.yaml': '{{ if .Release.IsUpgrade }}{{ fail "Give the password." }}{{ end }}' });
    expect(await app.plan()).toMatchObject({ problems: [] });
  });
});
