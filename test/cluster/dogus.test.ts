import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, test } from 'vitest';
import { readOverview } from '../../src/state/overview.ts';
import { startDoguNode } from '../support/dogu-node.ts';
import { readConfig } from '../support/dogus.ts';
import { configMap, manifest } from '../support/manifests.ts';
import { spawnTrimtab, trimtab } from '../support/trimtab.ts';
import { crashingAgents } from './dogu-crashes.ts';
import { metricsComponent, testDogus } from './dogu-images.ts';

let site: Awaited<ReturnType<typeof startDoguNode>>;
beforeAll(async () => {
  site = await startDoguNode(testDogus);
});
afterAll(() => site?.stop());

const v1 = { version: '1.0-1' };
const patiently = { timeout: 120_000 };
const read = (file: string) => (existsSync(file) ? readFileSync(file, 'utf8').trim() : '');
const lines = (file: string) => read(file).split('\n');

// They spend their time waiting for pods.
describe.concurrent('dogus on a real node', () => {
  test('installs, upgrades, reconfigures, removes, brings back and purges, with the agent killed after each step', async ({
    expect,
  }) => {
    const ces = await site.open('life', ['store', 'notes', 'wiki']);
    ces.declare({});
    const { reach, killedAfter } = crashingAgents(site.node, await site.agentKubeconfig(ces.path, 'life'), ces, 'life');
    const databases = () => readdirSync(ces.dataOf('store')).filter((name) => name.startsWith('notes-'));

    await reach({ store: v1, notes: v1, wiki: v1 });
    const account = await readConfig(site.node.client, 'Secret', 'life', 'notes-config');
    expect(account).toEqual({
      'sa-store/database': databases()[0],
      'sa-store/password': expect.stringMatching(/^s3cret:/),
    });
    // The agent is synced once it has written the last Deployment, which is before its pod starts.
    await expect.poll(() => read(ces.dataOf('notes', 'first-start')), patiently).not.toBe('');
    const firstStart = read(ces.dataOf('notes', 'first-start'));

    const [store, wiki] = [{ version: '2.0-1' }, { version: '1.1-1' }];
    const major = await reach({ store, notes: v1, wiki });
    expect(major).toContain('held by irreversible');
    expect(major).toContain('Back up before going from 1.0-1 to 2.0-1.');
    expect(lines(ces.dataOf('wiki', 'runs'))).toEqual(['post-upgrade 1.0-1 1.1-1 in 1.1-1']);

    const notes = { ...v1, config: { title: 'Minutes' } };
    await reach({ store, notes, wiki });
    await expect.poll(() => read(ces.dataOf('notes', 'config-at-start')), patiently).toBe('title: "Minutes"');

    expect(await reach({ store, wiki })).toContain('held by dogu-removal');
    await expect
      .poll(async () => (await ces.names('Pod')).filter((name) => name.startsWith('notes')), patiently)
      .toEqual([]);
    await reach({ store, notes, wiki });
    expect(read(ces.dataOf('notes', 'first-start'))).toBe(firstStart);
    expect(await readConfig(site.node.client, 'Secret', 'life', 'notes-config')).toEqual(account);
    expect(databases().map((name) => read(ces.dataOf('store', `${name}/table`)))).toEqual(['rows']);

    expect(await reach({ store, wiki }, { purge: ['notes'] })).toContain(
      'its account in store, with any database behind it',
    );
    expect(databases()).toEqual([]);
    expect(await ces.names('PersistentVolumeClaim')).toEqual(['store', 'wiki']);
    expect(lines(ces.dataOf('store', 'runs'))).toEqual([
      'create rw notes in 1.0-1',
      'pre-upgrade 1.0-1 2.0-1 in 1.0-1',
      'post-upgrade 1.0-1 2.0-1 in 2.0-1',
      'remove rw notes in 2.0-1',
    ]);

    expect(killedAfter.length).toBeGreaterThan(20);
    const { reports = [] } = await readOverview(site.node.client, { installation: 'life', namespace: 'life' });
    expect(reports.map(({ name, state }) => `${name} ${state}`).sort()).toEqual(['store unknown', 'wiki unknown']);
  }, 600_000);

  test('starts the old version of a kept dogu to upgrade it, once its notification was shown, and holds the replacement of a lost account', async ({
    expect,
  }) => {
    const ces = await site.open('kept', ['store', 'notes']);
    await ces.converge({ store: v1, notes: v1 });
    await ces.converge({}, {}, ['dogu-removal', 'mass-deletion']);
    const dogus = { store: { version: '2.0-1', security: { readOnlyRootFileSystem: true } }, notes: v1 };
    const unseen = await ces.apply(dogus, {}, ['irreversible']);
    expect(unseen.filter(({ outcome }) => outcome === 'failed')).toMatchObject([
      { message: expect.stringContaining('Back up before going from 1.0-1 to 2.0-1.') },
    ]);
    expect(await ces.names('Deployment')).toEqual([]);
    await ces.converge(dogus, {}, ['irreversible']);
    expect(lines(ces.dataOf('store', 'runs'))).toEqual([
      'create rw notes in 1.0-1',
      'pre-upgrade 1.0-1 2.0-1 in 1.0-1',
      'post-upgrade 1.0-1 2.0-1 in 2.0-1',
    ]);

    await ces.delete('Secret', 'notes-config');
    expect((await ces.plan(dogus)).verdicts).toMatchObject([
      { policy: 'data-loss', step: 'Dogu/kept/notes/account-store-2/create' },
    ]);
  });

  test('gives two dogus that can use each other an account each, in one apply', async ({ expect }) => {
    const ces = await site.open('partners', ['chat', 'forum']);
    const dogus = { chat: v1, forum: v1 };
    ces.declare(dogus);
    const { exitCode, stdout, stderr } = await trimtab(['apply', ces.path, '--yes', '--new'], { cluster: site.node });
    expect(exitCode, stdout + stderr).toBe(0);
    for (const [consumer, producer] of [
      ['chat', 'forum'],
      ['forum', 'chat'],
    ] as const) {
      expect(lines(ces.dataOf(producer, 'runs'))).toEqual([`create ${consumer} in 1.0-1`]);
      expect(read(ces.dataOf(consumer, 'accounts'))).toContain(`sa-${producer}`);
    }
    expect(await ces.plan(dogus)).toMatchObject({ steps: [], problems: [] });
  });

  test('retries a script that failed, and holds one that was interrupted', async ({ expect }) => {
    const ces = await site.open('crash', ['wiki']);
    const runs = () => lines(ces.dataOf('wiki', 'runs')).length;
    await ces.converge({ wiki: v1 });

    const wiki = { version: '1.2-1' };
    ces.declare({ wiki });
    const failing = spawnTrimtab(['apply', ces.path, '--yes'], { cluster: site.node });
    await expect.poll(failing.stderr, patiently).toContain('failed Dogu crash/wiki');
    const failed = await failing.stop();
    expect(failed.stdout).toContain('The post-upgrade script of wiki exited with 1.');
    expect(failed.stdout + failed.stderr).not.toContain('secret-output');
    const hint = failed.stdout.match(/kubectl (exec .*\.log)/)![1]!;
    expect(await site.node.kubectl(...hint.split(' '))).toBe('secret-output\nexit status 1');
    expect((await ces.plan({ wiki: { version: '1.1-1', allowDowngrade: true } })).problems).toMatchObject([
      { message: 'The upgrade of wiki from 1.0-1 to 1.2-1 has not finished its post-upgrade script.' },
    ]);

    writeFileSync(ces.dataOf('wiki', 'mended'), '');
    ces.declare({ wiki });
    const applying = spawnTrimtab(['apply', ces.path, '--yes'], { cluster: site.node });
    await expect.poll(runs, patiently).toBe(2);
    await applying.stop('SIGKILL');
    await ces.delete('Lease', 'trimtab.crash.lock');
    writeFileSync(ces.dataOf('wiki', 'go-on'), '');

    expect(new Set((await ces.apply({ wiki })).map(({ outcome }) => outcome))).toEqual(new Set(['held']));
    await expect.poll(() => site.node.kubectl(...hint.split(' ')), patiently).toContain('exit status 0');
    await ces.converge({ wiki: { ...wiki, skipScripts: { 'post-upgrade': '1.2-1' } } }, {}, ['unknown-outcome']);
    expect((await ces.plan({ wiki })).steps).toEqual([]);
    expect(runs()).toBe(2);
  });

  test('applies shipped manifests, copies files, and gets accounts from a component and a late producer', async ({
    expect,
  }) => {
    const ces = await site.open('extras', ['builder', 'store']);
    for (const object of metricsComponent) await ces.create(object);
    await site.node.waitUntilHealthy({ apiVersion: 'v1', kind: 'Pod', namespace: 'extras', name: 'metrics' });
    const requests = async () =>
      (await site.node.kubectl('exec', '-n', 'extras', 'metrics', '--', 'cat', '/tmp/requests')).split('\n');
    await ces.create(configMap('pages', { 'about.html': 'hello', '.hidden': 'too' }));

    const additionalMounts = [{ sourceType: 'ConfigMap', name: 'pages', volume: 'data', subfolder: 'my/pages' }];
    ces.declare({ builder: { ...v1, additionalMounts } });
    const installed = await trimtab(['apply', ces.path, '--yes', '--new'], { cluster: site.node });
    expect(installed.exitCode, installed.stderr).toBe(0);
    expect(installed.stdout).toContain('create ConfigMap extras/builder-settings');
    expect((await ces.get('ConfigMap', 'builder-settings')).data).toEqual({ installationRef: 'extras' });
    expect(readdirSync(ces.dataOf('builder', 'my/pages'))).toEqual(['.hidden', 'about.html']);
    expect(await requests()).toEqual(['POST /serviceaccounts open-sesame {"consumer":"builder","params":["read"]}']);

    // As k8s-prometheus has. The API server's proxy would not get through, and speaks HTTP/1.1.
    const from = [{ podSelector: { matchLabels: { 'app.kubernetes.io/name': 'k8s-dogu-operator' } } }];
    const spec = { podSelector: { matchLabels: { component: 'metrics' } }, ingress: [{ from }] };
    await ces.create(manifest('networking.k8s.io/v1', 'NetworkPolicy', 'metrics', { spec }));
    await ces.patch('Secret', 'builder-config', { metadata: { annotations: { wasRestored: 'true' } } });
    await ces.converge({ builder: v1, store: v1 });
    expect(read(ces.dataOf('builder', 'accounts'))).toMatch(/sa-store:/);
    expect(read(ces.dataOf('builder', 'accounts'))).toMatch(/token-2/);
    expect(readdirSync(ces.dataOf('builder', 'my/pages'))).toEqual([]);

    await ces.converge({ builder: v1 }, { purge: ['store'] }, ['data-loss']);
    expect(read(ces.dataOf('builder', 'accounts'))).not.toMatch(/sa-store:/);
    await ces.converge({}, { purge: ['builder'] }, ['data-loss', 'mass-deletion']);
    expect((await requests()).at(-1)).toBe('DELETE /serviceaccounts/builder open-sesame');
    const protocols = await site.node.kubectl('exec', '-n', 'extras', 'metrics', '--', 'cat', '/tmp/protocols');
    expect(protocols.match(/1\.\d/g)).toEqual(['1.1', '1.0', '1.0']);
    expect(await ces.names('ConfigMap')).not.toContain('builder-settings');
  });
});
