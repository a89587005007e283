import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { Lease } from '../../src/state/lease.ts';
import { useCluster } from '../support/cluster.ts';
import {
  annotated,
  claim,
  configMap,
  deployment,
  inNamespace,
  installation,
  manifest,
  namespace,
  policy,
  secret,
} from '../support/manifests.ts';
import { createProject, summarize } from '../support/project.ts';
import { createFolder, createRepository } from '../support/repository.ts';
import { spawnTrimtab, trimtab } from '../support/trimtab.ts';

const cluster = useCluster({ controllers: false });
const scratchFile = (name: string) => join(createFolder().path, name);
const everything = { apiGroups: ['*'], resources: ['*'] };

describe('plan and apply', () => {
  test('a commit reaches the cluster through a plan, and a hand edit shows as drift', async () => {
    const web = (image: string) => inNamespace('shop', deployment('web', { container: { image } }));
    const repository = createRepository({
      'prod.yaml': [installation('prod'), namespace('shop')],
      'apps/web.yaml': web('example.test/web:1'),
    });
    const run = (...args: string[]) => trimtab(args, { cluster, cwd: repository.path });

    expect(await run('plan', '--detailed-exitcode')).toMatchObject({
      exitCode: 2,
      stdout: expect.stringContaining('+ create Deployment shop/web apps/web.yaml:1'),
    });
    expect(await cluster.kubectl('get', 'namespaces', '-o', 'name')).not.toMatch(/shop|trimtab/);
    expect(await trimtab(['apply'], { cluster, cwd: repository.path, input: 'n\n' })).toMatchObject({ exitCode: 1 });
    expect(await run('apply')).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('--yes') });
    expect(await trimtab(['apply', '--no-wait'], { cluster, cwd: repository.path, input: 'y\n' })).toMatchObject({
      exitCode: 0,
      stderr: expect.stringContaining('created Deployment shop/web'),
    });
    expect(await run('plan', '--detailed-exitcode')).toMatchObject({
      exitCode: 0,
      stdout: expect.stringContaining('no changes; 2 unchanged'),
    });

    const revision = repository.commit({ 'apps/web.yaml': web('example.test/web:2') });
    const plan = JSON.parse((await run('plan', '--format', 'json')).stdout);
    expect(plan).toMatchObject({
      apiVersion: 'trimtab.dev/v1',
      kind: 'Plan',
      installation: 'prod',
      revision,
      unchanged: 1,
      verdicts: [],
      problems: [],
      notices: [],
    });
    expect(plan.steps).toMatchObject([
      {
        id: 'Deployment.apps/shop/web',
        action: 'update',
        cause: 'repository',
        source: 'apps/web.yaml:1',
        needs: [],
        heldBy: [],
      },
    ]);
    expect(plan.steps[0].diff).toBe(
      '  spec:\n    template:\n      spec:\n        containers:\n        - name: app\n-         image: example.test/web:1\n+         image: example.test/web:2',
    );
    expect((await run('plan', '--ref', 'HEAD~1', '--detailed-exitcode')).exitCode).toBe(0);

    await cluster.kubectl('set', 'image', '-n', 'shop', 'deployment/web', 'app=example.test/web:9');
    repository.commit({ 'README.md': 'Nothing that is applied.' });
    expect(JSON.parse((await run('plan', '--format', 'json')).stdout).digest).toBe(plan.digest);
    expect((await run('plan', '--ref', 'HEAD~2')).stdout).toContain(
      '~ update Deployment shop/web (drift by kubectl-set)',
    );
    expect((await trimtab(['plan', repository.path], { cluster, env: { FORCE_COLOR: '1' } })).stdout).toContain(
      '\u001b[32m+ ',
    );
  });

  test('a cluster that has other installations needs --new', async () => {
    await createProject(cluster).apply();
    const project = createProject(cluster);
    expect(await project.run('apply', ['--yes'])).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining('--new'),
    });
    expect(await project.get('Namespace', project.name)).toBeUndefined();
    expect((await project.run('apply', ['--yes', '--new'])).exitCode).toBe(0);
    expect((await project.run('apply', ['--yes'])).exitCode).toBe(0);
  });

  test('a repository that fails to load, or that the server refuses in part, changes nothing', async () => {
    const project = createProject(cluster, [configMap('kept')]);
    await project.apply();
    for (const broken of ['kind: [', [configMap('renamed', {}, { dta: {} })]]) {
      project.declare(broken);
      expect(await project.run('apply', ['--yes'])).toMatchObject({
        exitCode: 1,
        stdout: expect.stringMatching(/error: app\.yaml:\d+/),
      });
      expect(await project.get('ConfigMap', 'kept')).toBeDefined();
    }
  });

  test("a chart's values file beside the manifests is not read as one", async () => {
    const project = createProject(cluster, [
      manifest('trimtab.dev/v1', 'HelmChart', 'one', { spec: { chart: 'chart', valuesFiles: ['values.yaml'] } }),
    ]);
    project.folder.write({
      'values.yaml': 'kind: DaemonSet\n',
      'chart/Chart.yaml': { apiVersion: 'v2', name: 'one', version: '1.0.0' },
    });
    expect(await project.plan()).toMatchObject({ problems: [], notices: [] });
  });

  test('held steps exit with 3 until they are allowed by name', async () => {
    const project = createProject(cluster, [claim('data')]);
    await project.apply();
    project.declare([configMap('goes-on')]);
    expect(await project.run('apply', ['--yes'])).toMatchObject({
      exitCode: 3,
      stdout: expect.stringContaining('--allow data-loss'),
    });
    expect(await project.get('ConfigMap', 'goes-on')).toBeDefined();
    expect((await project.run('apply', ['--yes', '--allow', 'data-loss'])).exitCode).toBe(0);
    expect(await project.get('PersistentVolumeClaim', 'data')).toBeUndefined();
  });

  test('--only applies what fits, and what that needs', async () => {
    const project = createProject(cluster, [configMap('other')]);
    project.folder.write({ 'apps/web/all.yaml': [configMap('web')] });
    expect((await project.run('apply', ['--yes', '--new', '--only', 'apps/web'])).exitCode).toBe(0);
    expect(summarize(await project.plan())).toEqual(['create ConfigMap/other']);
    expect(await project.run('apply', ['--yes', '--only', 'Deployment/none'])).toMatchObject({ exitCode: 1 });
  });

  test('a second apply waits for the first', async () => {
    const project = createProject(cluster);
    await project.apply();
    project.declare([configMap('later')]);
    const lock = await new Lease(
      cluster.client,
      { installation: project.name, namespace: 'trimtab-system' },
      'lock',
      'elsewhere',
    ).acquire();
    const second = spawnTrimtab(['apply', project.folder.path, '--yes'], { cluster });
    await expect.poll(second.stderr).toContain('Waiting for the apply on elsewhere');
    expect(await project.get('ConfigMap', 'later')).toBeUndefined();
    await lock.release();
    expect((await second.exited).exitCode).toBe(0);
  });

  test('the inventory spreads over several objects', async () => {
    const maps = Array.from({ length: 600 }, (_, index) => configMap(`${'long-name-'.repeat(20)}${index}`));
    const project = createProject(cluster, maps);
    await project.apply();
    const shards = await cluster.kubectl(
      'get',
      'configmaps',
      '-n',
      'trimtab-system',
      '-o',
      'name',
      '-l',
      `trimtab.dev/state=inventory,trimtab.dev/state-of=${project.name}`,
    );
    expect(shards.split('\n').length).toBeGreaterThan(1);
    project.declare(maps.slice(1, -1));
    expect(await project.plan()).toMatchObject({ steps: [{ action: 'delete' }, { action: 'delete' }], unchanged: 599 });
  });
});

describe('a saved plan', () => {
  test('runs exactly what was saved, once, whatever the files say by then', async () => {
    const project = createProject(cluster, [configMap('settings', { key: 'saved' })]);
    const file = scratchFile('plan.json');
    await project.run('plan', ['--out', file]);
    project.declare([configMap('settings', { key: 'later' })]);
    expect((await project.run('apply', ['--plan', file, '--new'])).exitCode).toBe(0);
    expect((await project.get('ConfigMap', 'settings')).data).toEqual({ key: 'saved' });
    expect(await project.run('apply', ['--plan', file, '--new'])).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining('stale'),
    });
  });

  test('is refused before its first write once a target has changed, but not for its status', async () => {
    const project = createProject(cluster, [deployment('web')]);
    await project.apply();
    const file = scratchFile('plan.json');
    project.declare([configMap('first'), deployment('web', { spec: { minReadySeconds: 1 } })]);
    await project.run('plan', ['--out', file]);
    await project.kubectl('set', 'image', 'deployment/web', 'app=example.test/app:9');
    expect(await project.run('apply', ['--plan', file])).toMatchObject({
      exitCode: 1,
      stderr: expect.stringMatching(/stale: Deployment .*web has changed/),
    });
    expect(await project.get('ConfigMap', 'first')).toBeUndefined();

    await project.run('plan', ['--out', file]);
    await project.kubectl('patch', 'deployment/web', '--subresource=status', '-p', '{"status":{"replicas":1}}');
    expect((await project.run('apply', ['--plan', file, '--no-wait'])).exitCode).toBe(0);
  });

  test('does not delete what has been protected since', async () => {
    const project = createProject(cluster, [configMap('precious')]);
    await project.apply();
    project.declare([]);
    const file = scratchFile('plan.json');
    expect((await project.run('plan', ['--out', file])).stdout).toMatch(/delete ConfigMap .*precious app\.yaml/);
    await project.kubectl('annotate', 'configmap/precious', 'trimtab.dev/prune=false');
    expect(await project.run('apply', ['--plan', file])).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining('protected'),
    });
  });

  test('holds no secret value, and takes only the ones that it was made with', async () => {
    const project = createProject(cluster, [secret('login', { password: 'planned-value' })]);
    const file = scratchFile('plan.json');
    expect((await project.run('plan', ['--out', file])).stderr).toContain('cannot check that the secret values');
    expect((await project.run('apply', ['--plan', file, '--new'])).exitCode).toBe(0);

    project.declare([secret('login', { password: 'reviewed-value' })]);
    await project.run('plan', ['--out', file]);
    expect(readFileSync(file, 'utf8')).not.toMatch(
      new RegExp(`reviewed-value|${btoa('reviewed-value')}|${btoa('planned-value')}`),
    );
    project.declare([secret('login', { password: 'swapped-value' })]);
    expect(await project.run('apply', ['--plan', file])).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining('secret values have changed'),
    });
    project.declare([secret('login', { password: 'reviewed-value' })]);
    expect((await project.run('apply', ['--plan', file])).exitCode).toBe(0);
    expect((await project.get('Secret', 'login')).data.password).toBe(btoa('reviewed-value'));
  });

  test('binds its secrets to a clean commit before the first apply', async () => {
    const login = (password: string) => inNamespace('default', secret('bound', { password }));
    const repository = createRepository({ 'all.yaml': [installation('bound'), login('committed')] });
    const file = scratchFile('plan.json');
    await trimtab(['plan', repository.path, '--out', file], { cluster });
    repository.write({ 'all.yaml': [installation('bound'), login('edited')] });
    const apply = () => trimtab(['apply', repository.path, '--plan', file, '--new'], { cluster });
    expect(await apply()).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('commit') });
    repository.git('checkout', '.');
    expect((await apply()).exitCode).toBe(0);
  });

  test('is refused in another cluster, and when it was edited', async () => {
    await cluster.kubectl('create', 'namespace', 'landmark');
    const project = createProject(cluster, [configMap('settings')], { namespace: 'landmark' });
    const file = scratchFile('plan.json');
    await project.run('plan', ['--out', file]);
    await cluster.kubectl('delete', 'namespace', 'landmark', '--wait=false');
    await cluster.kubectl('replace', '--raw', '/api/v1/namespaces/landmark/finalize', '-f', '-', {
      input: JSON.stringify(namespace('landmark')),
    });
    expect(await project.run('apply', ['--plan', file, '--new'])).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining('another cluster'),
    });
    writeFileSync(file, readFileSync(file, 'utf8').replace('"value"', '"edited"'));
    expect((await project.run('apply', ['--plan', file])).stderr).toContain('has been edited');
  });
});

describe('the install mode', () => {
  test.each([
    ['OwnNamespace', []],
    ['SingleNamespace', ['single-a']],
    ['MultiNamespace', ['multi-a', 'multi-b']],
  ])(
    '%s works under credentials that reach only its namespaces, and refuses the rest',
    async (mode, targetNamespaces) => {
      const home = mode.toLowerCase();
      const namespaces = [home, ...targetNamespaces];
      for (const name of namespaces) await cluster.kubectl('create', 'namespace', name);
      const limited = { kubeconfig: await cluster.kubeconfigFor([{ ...everything, verbs: ['*'], namespaces }]) };
      const maps = (mode === 'OwnNamespace' ? [home] : targetNamespaces).flatMap((name) =>
        ['a', 'b', 'c'].map((map) => inNamespace(name, configMap(map))),
      );
      const folder = createFolder({
        'prod.yaml': installation(home, { mode, namespace: home, targetNamespaces }),
        'maps.yaml': maps,
      });
      const run = (...args: string[]) => trimtab(args, { cluster: limited, cwd: folder.path });

      await expect.poll(async () => (await run('apply', '--yes')).exitCode).toBe(0);
      expect((await run('plan', '--detailed-exitcode')).exitCode).toBe(0);
      folder.write({ 'maps.yaml': maps.slice(1) });
      expect(await run('apply', '--yes')).toMatchObject({
        exitCode: 0,
        stderr: expect.stringContaining('deleted ConfigMap'),
      });

      folder.write({
        'outside.yaml': [
          inNamespace('default', configMap('a')),
          manifest('rbac.authorization.k8s.io/v1', 'ClusterRole', 'wide'),
          namespace('other'),
        ],
      });
      for (const command of ['plan', 'validate']) {
        const { exitCode, stdout } = await run(command);
        expect([exitCode, stdout.match(/outside\.yaml:\d+/g)?.length]).toEqual([1, 3]);
      }
    },
  );

  test("AllNamespaces refuses excluded namespaces, and every mode refuses trimtab's state", async () => {
    const project = createProject(
      cluster,
      [
        inNamespace('kube-system', configMap('a')),
        inNamespace('trimtab-system', configMap('trimtab.prod.accepted')),
        configMap('forged', {}, { metadata: { labels: { 'trimtab.dev/state': 'accepted' } } }),
      ],
      { excludeNamespaces: ['kube-*'] },
    );
    expect((await project.plan()).problems.map(({ message }) => message)).toEqual([
      expect.stringContaining('excludeNamespaces'),
      expect.stringContaining('name that is reserved'),
      expect.stringContaining('label that is reserved'),
    ]);
  });

  test('a wider scope is held with all that is in it, and a namespace that leaves the scope is released', async () => {
    const project = createProject(cluster);
    const other = `${project.name}-other`;
    const scope = (...more: string[]) =>
      project.configure({ mode: 'MultiNamespace', targetNamespaces: [project.name, ...more] });
    scope();
    await project.apply();
    scope(other);
    project.declare([namespace(other), inNamespace(other, configMap('far')), configMap('near')]);
    const { results } = await project.tryApply();
    expect(results.filter(({ outcome }) => outcome === 'done').map(({ step }) => step)).toEqual([
      `ConfigMap/${project.name}/near`,
    ]);
    await project.apply({ allow: ['loosened-safeguard'] });

    scope();
    project.declare([configMap('near')]);
    expect(summarize(await project.apply())).toEqual([
      `update Installation/${project.name}`,
      'release ConfigMap/far',
      `release Namespace/${other}`,
    ]);
    expect(await cluster.kubectl('get', 'configmap', '-n', other, 'far', '-o', 'name')).toBe('configmap/far');
    expect(await project.remaining()).toEqual([]);
  });

  test('the state namespace may be declared too', async () => {
    const folder = createFolder({
      'all.yaml': [
        installation('homely', { mode: 'OwnNamespace', namespace: 'homely' }),
        annotated(namespace('homely'), { note: 'ours' }),
        configMap('a'),
      ],
    });
    expect((await trimtab(['apply', folder.path, '--yes', '--new'], { cluster })).exitCode).toBe(0);
    expect((await trimtab(['plan', folder.path, '--detailed-exitcode'], { cluster })).exitCode).toBe(0);
  });

  test('read-only credentials get an unverified plan, which cannot be applied', async () => {
    const project = createProject(cluster, [deployment('web'), deployment('steady'), secret('login', { a: 'b' })]);
    await project.apply();
    const reader = { kubeconfig: await cluster.kubeconfigFor([{ ...everything, verbs: ['get', 'list'] }]) };
    await expect
      .poll(
        async () => (await project.run('plan', ['--detailed-exitcode', '--exhaustive'], { cluster: reader })).exitCode,
      )
      .toBe(0);

    project.declare([
      deployment('web', { container: { image: 'example.test/app:2' } }),
      deployment('steady'),
      secret('login', { a: 'b' }),
    ]);
    const file = scratchFile('plan.json');
    expect(await project.run('plan', ['--out', file], { cluster: reader })).toMatchObject({
      exitCode: 0,
      stdout: expect.stringContaining('unverified'),
    });
    const { steps } = JSON.parse(readFileSync(file, 'utf8'));
    expect(steps).toMatchObject([{ action: 'update', unverified: true }]);
    expect(steps[0].diff.split('\n').filter((line: string) => /^[+-]/.test(line))).toHaveLength(2);
    expect(await project.run('apply', ['--plan', file])).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining('unverified'),
    });

    await project.kubectl('set', 'env', 'deployment/steady', 'BY_HAND=1');
    const drift = (await project.plan(reader)).steps.find(({ cause }) => cause === 'drift');
    expect(drift).toMatchObject({ unverified: true, diff: expect.stringMatching(/^- .*BY_HAND/m) });
  });
});

describe('policies', () => {
  const latest =
    "step.action != 'delete' && step.target.kind == 'Deployment' && step.after.spec.template.spec.containers.exists(c, c.image.endsWith(':latest'))";
  const unpinned = deployment('web', { container: { image: 'example.test/app:latest' } });

  test('a denied commit runs none of its steps, and only a reason lifts the denial', async () => {
    const project = createProject(cluster, [
      policy('no-latest', 'deny', latest, 'Pin the image.'),
      configMap('innocent'),
      unpinned,
    ]);
    const { exitCode, stdout } = await project.run('plan', ['--format', 'json']);
    expect(exitCode).toBe(4);
    expect(JSON.parse(stdout).verdicts).toEqual([
      {
        policy: 'no-latest',
        effect: 'deny',
        step: `Deployment.apps/${project.name}/web`,
        source: expect.stringMatching(/^app\.yaml:\d+$/),
        message: 'Pin the image.',
      },
    ]);
    const flags = ['--yes', '--new', '--no-wait', '--allow', 'no-latest'];
    expect((await project.run('apply', flags)).exitCode).toBe(4);
    expect(await project.get('ConfigMap', 'innocent')).toBeUndefined();
    expect((await project.run('apply', [...flags, '--reason', 'An emergency.'])).exitCode).toBe(0);
  });

  test('see both sides and the totals; a warning stops nothing, and a failure to evaluate denies', async () => {
    const project = createProject(cluster, [deployment('web', { spec: { replicas: 4 } })]);
    await project.apply();
    const shrinks =
      "step.target.kind == 'Deployment' && step.action == 'update' && step.after.spec.replicas < step.before.spec.replicas && plan.totals.update == 1";
    project.declare([deployment('web', { spec: { replicas: 1 } }), policy('shrinks', 'warn', shrinks)]);
    expect((await project.apply()).verdicts).toMatchObject([{ policy: 'shrinks', effect: 'warn' }]);
    project.declare([
      deployment('web', { spec: { replicas: 1 } }),
      policy('shrinks', 'warn', shrinks),
      policy('careless', 'warn', 'step.after.spec.absent == 1'),
    ]);
    const { verdicts } = await project.plan();
    expect(verdicts.sort((left, right) => left.policy.localeCompare(right.policy))).toMatchObject([
      { policy: 'broken-policy', effect: 'deny', step: 'Policy/careless' },
      { policy: 'careless', effect: 'deny', message: expect.stringContaining('failed to evaluate') },
    ]);
  });

  test('a commit that removes a policy is still judged by it, and the removal is held', async () => {
    const project = createProject(cluster, [policy('no-latest', 'deny', latest)]);
    await project.apply();
    project.declare([unpinned]);
    expect((await project.plan()).verdicts.map(({ policy, effect }) => `${effect} ${policy}`)).toEqual([
      'hold loosened-safeguard',
      'deny no-latest',
    ]);
    project.declare([]);
    await project.tryApply();
    expect(summarize(await project.apply({ allow: ['Policy/no-latest'] }))).toEqual(['delete Policy/no-latest']);
    project.declare([unpinned]);
    expect((await project.plan()).verdicts).toEqual([]);
  });

  test('a built-in policy is overridden by name, from the next commit on', async () => {
    const project = createProject(cluster, [claim('data')]);
    await project.apply();
    project.declare([
      policy('data-loss', 'warn', "'data-loss' in step.risks"),
      policy('loosened-safeguard', 'warn', 'false'),
    ]);
    expect((await project.tryApply()).results.map(({ outcome }) => outcome)).toEqual(['held', 'held', 'held']);
    await project.tryApply({ allow: ['loosened-safeguard'] });
    expect((await project.apply()).verdicts).toMatchObject([{ policy: 'data-loss', effect: 'warn' }]);
  });

  test("cannot read a Secret's values, and one that is not CEL is an error at its line", async () => {
    const peek = `step.target.kind == 'Secret' && step.after.data.password == '${btoa('guess')}'`;
    const project = createProject(cluster, [secret('login', { password: 'guess' }), policy('peek', 'deny', peek)]);
    expect((await project.plan()).verdicts).toEqual([]);
    project.declare([policy('typo', 'deny', "step.action == 'destroy'")]);
    expect((await project.plan()).problems[0]!.message).toContain('"destroy" is no action');
    project.declare([policy('typo', 'deny', 'stp.action ==')]);
    expect(await project.run('validate')).toMatchObject({
      exitCode: 1,
      stdout: expect.stringMatching(/app\.yaml:7:\d+: .*not valid CEL/),
    });
  });
});
