import { hash } from 'node:crypto';
import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { execa } from 'execa';
import { describe, expect, onTestFinished, test } from 'vitest';
import { decodeMemo, unseal } from '../../src/modules/charts/render-memo.ts';
import { programPath } from '../../src/programs/index.ts';
import { readOverview } from '../../src/state/overview.ts';
import { startAgent } from '../support/agent.ts';
import { useCluster } from '../support/cluster.ts';
import { installation } from '../support/manifests.ts';
import { createFolder, createRepository } from '../support/repository.ts';
import { trimtab } from '../support/trimtab.ts';
import { buildOf, firstRelease } from '../upgrade/old-build.ts';
import { configMap, countingHelm, decoded, shop } from './shop.ts';

const cluster = useCluster({ controllers: false });
type Shop = ReturnType<typeof shop>;

const sha256 = (text: string) => hash('sha256', text);
const database = `
{{- $own := lookup "v1" "Secret" .Release.Namespace "admin" }}
{{- $password := randAlphaNum 16 }}{{ if $own }}{{ $password = $own.data.password | b64dec }}{{ end }}
apiVersion: v1
kind: Secret
metadata: {name: admin}
data: {password: {{ $password | b64enc }} }
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}, annotations: {checksum: "{{ sha256sum $password }}"}}
    spec:
      containers:
        - name: db
          image: {{ .Values.image | default "db:1" }}
          env: [{name: LEVEL, value: info}, {name: PASSWORD, value: {{ $password | quote }} }]
---
${configMap('settings', 'note: {{ .Values.note | default "a" }}\n  {{ if .Values.acl }}hash: "{{ sha256sum $password }}"{{ end }}')}`;
const acl = `{{- $users := lookup "v1" "Secret" .Release.Namespace "users" }}
${configMap('acl', 'app: {{ if $users }}"{{ $users.data.app | b64dec | sha256sum }}"{{ else }}nopass{{ end }}')}`;

const passwordOf = async (app: Shop) => decoded(await app.get('Secret', 'admin')).password!;
const podsOf = async (app: Shop) => (await app.get('Deployment', 'db', 'apps/v1')).spec.template;
const put = async ({ namespace }: Shop, kind: string, name: string, body: object) => {
  await cluster.client.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } }, { manager: 'a' });
  await cluster.client.apply({ apiVersion: 'v1', kind, metadata: { namespace, name }, ...body }, { manager: 'a' });
};
async function helm({ namespace, path }: Shop, ...flags: string[]) {
  const args = ['upgrade', '--install', 'app', join(path, 'chart'), '-n', namespace, '--create-namespace', ...flags];
  await execa(await programPath('helm'), args, { env: { HOME: createFolder().path, KUBECONFIG: cluster.kubeconfig } });
}

describe.concurrent("a lookup of the release's own objects", () => {
  test('keeps a password, restarts nothing, and shows all but the secret fields', async () => {
    const app = shop(cluster, { database });
    await app.apply('--no-wait');
    const [password, pods] = [await passwordOf(app), await podsOf(app)];
    await app.expectConverged();

    app.declare({ values: { note: 'b', acl: true } });
    await app.apply('--no-wait');
    expect((await app.get('ConfigMap', 'settings')).data).toEqual({ note: 'b', hash: sha256(password) });
    expect(await podsOf(app)).toEqual(pods);

    app.declare({ values: { note: 'b', image: 'db:2' } });
    const { stdout } = await app.run('plan');
    expect(stdout).toMatch(/- +image: db:1\n *\+ +image: db:2/);
    for (const secret of [password, btoa(password), sha256(password)]) expect(stdout).not.toContain(secret);

    app.remove('app.yaml');
    expect((await app.plan()).steps.filter(({ heldBy }) => heldBy.includes('data-loss'))).toMatchObject([
      { target: { name: 'admin' } },
    ]);
  });

  test('follows a password that is changed by hand, brings back a deleted one, and can be regenerated', async () => {
    const app = shop(cluster, { database });
    await app.apply('--no-wait');
    app.declare({ values: { acl: true } });
    await app.apply('--no-wait');
    await put(app, 'Secret', 'admin', { stringData: { password: 'by-hand' } });
    await app.apply('--no-wait');
    expect((await app.get('ConfigMap', 'settings')).data.hash).toBe(sha256('by-hand'));

    await cluster.kubectl('-n', app.namespace, 'delete', 'secret', 'admin');
    app.declare({ values: { acl: true, note: 'b' } });
    await app.apply('--no-wait');
    expect(await passwordOf(app)).toBe('by-hand');

    app.declare({ values: { acl: true }, regenerate: { admin: '1' } });
    await app.apply('--no-wait', '--allow=irreversible');
    expect(await passwordOf(app)).toHaveLength(16);
    expect((await app.get('ConfigMap', 'settings')).data.hash).toBe(sha256(await passwordOf(app)));
    await app.expectConverged();
  });

  test('does not undo its own revision', async () => {
    const once = `{{ if not (lookup "v1" "ConfigMap" .Release.Namespace "once") }}\n${configMap('once', 'a: b')}{{ end }}`;
    const list = configMap('count', 'others: "{{ len (lookup "v1" "ConfigMap" .Release.Namespace "").items }}"');
    const app = shop(cluster, { once, list });
    await app.apply();
    expect(JSON.parse((await app.run('plan', '--format=json', '--exhaustive')).stdout).steps).toEqual([]);
  });
});

describe.concurrent('a lookup of other objects', () => {
  test('is named in the plan, followed, kept secret, and held when it finds nothing any more', async () => {
    const app = shop(cluster, { acl });
    await put(app, 'Secret', 'users', { stringData: { app: 'first' } });
    expect((await app.apply()).stdout).toContain(`lookup of Secret ${app.namespace}/users`);
    expect((await app.get('ConfigMap', 'acl')).data.app).toBe(sha256('first'));

    await put(app, 'Secret', 'users', { stringData: { app: 'second' } });
    const { stdout } = await app.apply();
    expect(stdout).toContain('users (changed)');
    for (const secret of ['first', 'second']) expect(stdout).not.toContain(sha256(secret));
    expect((await app.get('ConfigMap', 'acl')).data.app).toBe(sha256('second'));

    await cluster.kubectl('-n', app.namespace, 'delete', 'secret', 'users');
    expect(await app.run('apply', '--yes')).toMatchObject({ exitCode: 3 });
    expect((await app.get('ConfigMap', 'acl')).data.app).toBe(sha256('second'));
  });

  test('is checked before a saved plan is applied, and waits for what the same commit declares', async () => {
    const copy = configMap(
      'copy',
      'size: {{ dig "data" "size" "none" (lookup "v1" "ConfigMap" .Release.Namespace "source") }}',
    );
    const app = shop(cluster, { copy }, {}, { 'source.yaml': configMap('source', 'size: small') });
    await app.apply();
    expect((await app.get('ConfigMap', 'copy')).data).toEqual({ size: 'small' });

    const saved = join(createFolder().path, 'plan.json');
    app.declare({ values: { any: 1 } });
    await app.run('plan', '--out', saved);
    await put(app, 'ConfigMap', 'source', { data: { size: 'large' } });
    const { exitCode, stderr } = await app.run('apply', '--plan', saved);
    expect([exitCode, stderr]).toEqual([1, expect.stringContaining('has another answer now')]);
  });

  test.each([
    ['"Secret" "kube-system" "any"', 'outside the scope'],
    ['"Service" "" ""', 'outside the scope'],
    ['"Secret" .Release.Namespace "trimtab.shop.key"', "trimtab's state"],
  ])('of %s is refused', async (what, reason) => {
    const app = shop(cluster, { found: configMap('found', `is: "{{ empty (lookup "v1" ${what}) }}"`) });
    expect((await app.plan()).problems).toMatchObject([{ type: 'invalid', message: expect.stringContaining(reason) }]);
  });

  test('that the credentials may not make is a problem', async () => {
    const app = shop(cluster, { acl });
    const kubeconfig = await cluster.kubeconfigFor([
      { apiGroups: [''], resources: ['configmaps', 'namespaces'], verbs: ['get', 'list'] },
    ]);
    app.options.cluster = { kubeconfig };
    expect((await app.plan()).problems).toMatchObject([
      { type: 'unknown', message: expect.stringMatching(/users, which cannot be read/) },
    ]);
  });

  test.each([
    ['a name', configMap('"{{ $secret }}"', 'a: b')],
    ['an error', '{{ fail $secret }}'],
    ['a refused lookup', '{{ lookup "v1" "Secret" $secret "any" }}'],
    ['another lookup', '{{ $_ := lookup "v1" "Secret" .Release.Namespace $secret }}'],
  ])('does not show a Secret in %s', async (_, use) => {
    const text = `{{- $secret := (lookup "v1" "Secret" .Release.Namespace "users").data.app | b64dec }}\n${use}`;
    const app = shop(cluster, { text });
    await put(app, 'Secret', 'users', { stringData: { app: 'hunter' } });
    const plan = JSON.stringify(await app.plan());
    expect(plan).toMatch(/secret value|may quote/);
    expect(plan).not.toContain('hunter');
  });
});

describe.concurrent('a release', () => {
  test("goes on counting Helm's revisions, and deletes what an upgrade by Helm would", async () => {
    const templates = {
      run: configMap('"run-{{ .Release.Revision }}"', 'upgrade: "{{ .Release.IsUpgrade }}"'),
      old: `{{ if .Values.old }}\n${configMap('old', 'a: b')}---\n${configMap('kept', 'a: b', '{helm.sh/resource-policy: keep}')}{{ end }}`,
    };
    const app = shop(cluster, templates, { values: { old: true } });
    for (const _ of [1, 2]) await helm(app, '--set=old=true');
    const changes = async () =>
      (await app.plan()).steps
        .flatMap(({ action, target }) => (target.kind === 'ConfigMap' ? `${action} ${target.name}` : []))
        .sort();
    expect(await changes()).toEqual(['update kept', 'update old', 'update run-2']);

    app.declare({ values: {} });
    await app.apply();
    expect(await cluster.kubectl('-n', app.namespace, 'get', 'configmaps', '-oname')).toBe(
      'configmap/kept\nconfigmap/run-3',
    );
    app.declare({ values: { any: 1 } });
    expect(await changes()).toEqual(['create run-4', 'delete run-3']);
  });

  test('that release 0.1.0 applied stays as it is until it changes', async () => {
    const run = configMap('"run-{{ .Release.Revision }}"', 'a: b');
    const apps = [shop(cluster, { database, acl, run }), shop(cluster, { acl, run })];
    const binary = await buildOf(firstRelease);
    for (const app of apps) {
      await put(app, 'Secret', 'users', { stringData: { app: 'first' } });
      await trimtab(['apply', app.path, '--yes', '--new', '--no-wait'], { ...app.options, binary });
      expect(await app.plan()).toMatchObject({
        steps: [],
        problems: [],
        notices: [{ message: expect.stringContaining('finds nothing') }],
      });
    }
    const pods = await podsOf(apps[0]!);
    for (const app of apps) {
      app.declare({ values: { note: 'b' } });
      await app.apply('--no-wait');
      expect((await app.get('ConfigMap', 'acl')).data.app).toBe(sha256('first'));
      expect(await app.get('ConfigMap', 'run-2')).toBeDefined();
    }
    expect(await podsOf(apps[0]!)).toEqual(pods);
  });

  test('whose inputs stand needs no helm, on any machine, and leaves no secret on the disk', async () => {
    const app = shop(cluster, { database, acl });
    const counter = await countingHelm();
    app.options.env = counter.env;
    await put(app, 'Secret', 'users', { stringData: { app: 'first' } });
    await app.apply('--no-wait');
    const files = readdirSync(app.options.cache!, { recursive: true, withFileTypes: true }).filter((one) =>
      one.isFile(),
    );
    const disk = files.map(({ parentPath, name }) => readFileSync(join(parentPath, name), 'utf8')).join();
    for (const secret of [await passwordOf(app), sha256('first')]) expect(disk).not.toContain(secret);

    app.options.cache = createFolder().path;
    const runs = counter.runs();
    await app.expectConverged();
    expect(counter.runs()).toBe(runs);
    expect(await app.run('plan', '--exhaustive', '--detailed-exitcode')).toMatchObject({ exitCode: 0 });
    expect(counter.runs()).toBeGreaterThan(runs);

    const [memo] = await cluster.client.list<any>(
      { apiVersion: 'v1', kind: 'Secret' },
      { labelSelector: `trimtab.dev/state=memo-charts,trimtab.dev/state-of=${app.namespace}` },
    );
    const { renders } = decodeMemo(Buffer.from(memo.data.content, 'base64'));
    expect(renders).toHaveLength(1);
    expect(() => gunzipSync(renders[0]!.sealed)).toThrow();
    for (const known of [renders[0]!.id, renders[0]!.inputs]) expect(unseal(renders[0]!, known)).toBeUndefined();

    app.remove('app.yaml');
    await app.apply('--allow=data-loss');
    const memos = [
      'get',
      'secrets',
      '-A',
      '-oname',
      `-ltrimtab.dev/state=memo-charts,trimtab.dev/state-of=${app.namespace}`,
    ];
    expect(await cluster.kubectl(...memos)).toBe('');
  });
});

test('the agent follows a lookup, and runs no helm for a repair', async () => {
  const app = shop(cluster, { database, acl });
  const counter = await countingHelm();
  await put(app, 'Secret', 'users', { stringData: { app: 'first' } });
  await app.apply('--no-wait');
  const repository = createRepository({});
  cpSync(app.path, repository.path, { recursive: true });
  repository.commit({
    'installation.yaml': installation(app.namespace, {
      mode: 'SingleNamespace',
      targetNamespaces: [app.namespace],
      sync: { interval: '1h', timeout: '1s' },
    }),
  });
  const agent = await startAgent([`--repo=${repository.path}`, `--installation=${app.namespace}`], {
    cluster,
    env: counter.env,
  });
  onTestFinished(() => void agent.stop());
  const valueIn = (name: string, key: string) => async () => (await app.get('ConfigMap', name)).data[key];
  const installationRef = { installation: app.namespace, namespace: 'trimtab-system' };
  await expect
    .poll(async () => (await readOverview(cluster.client, installationRef)).revision)
    .toBe(repository.git('rev-parse', 'HEAD'));

  await put(app, 'Secret', 'users', { stringData: { app: 'second' } });
  await expect.poll(valueIn('acl', 'app')).toBe(sha256('second'));
  const runs = counter.runs();
  await cluster.kubectl('-n', app.namespace, 'patch', 'configmap', 'settings', '-p', '{"data":{"note":"edited"}}');
  await expect.poll(valueIn('settings', 'note')).toBe('a');
  expect(counter.runs()).toBe(runs);
});
