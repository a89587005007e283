// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the variables under test
import { expect, test } from 'vitest';
import { scene } from '../agent/scene.ts';
import { useCluster } from '../support/cluster.ts';
import { configMap, inNamespace, policy } from '../support/manifests.ts';
import { app } from './fixtures.ts';

const cluster = useCluster({ controllers: false });
const maps = (key: string, ...names: string[]) =>
  Object.fromEntries(names.map((name) => [`apps/${name}/map.yaml`, configMap(name, { key })]));

test('each App keeps its own revision, and is repaired from that', async () => {
  const all = ['broken', 'denied', 'good', 'held', 'user'];
  const { start, reaches, push, run, value, edit, status } = await scene(cluster, 'teams', {
    'apps.yaml': all.map((name) => app(name, name === 'user' ? { dependsOn: ['broken'] } : {})),
    'policies.yaml': [
      policy('no', 'deny', "step.target.name == 'forbidden'"),
      policy('careful', 'hold', "step.target.name == 'risky'"),
    ],
    ...maps('1', ...all),
  });
  const agent = await start();
  const { revision: first } = await reaches({
    sync: 'synced',
    apps: all.map((name) => ({ name, sync: 'synced', objects: 1 })),
  });
  await push({
    ...maps('2', ...all),
    'apps/broken/more.yaml': 'apiVersion: v1\nkind: [',
    'apps/denied/more.yaml': configMap('forbidden'),
    'apps/held/more.yaml': configMap('risky'),
  });
  await expect.poll(() => value('good')).toBe('2');
  const third = await push(maps('3', 'good'));
  await reaches({
    apps: [
      { name: 'broken', revision: first, sync: 'failed', message: expect.stringContaining('apps/broken/more.yaml:2') },
      { name: 'denied', revision: first, sync: 'waiting' },
      { name: 'held', revision: first, sync: 'waiting' },
      {
        name: 'user',
        revision: first,
        sync: 'waiting',
        message: 'The App user depends on the App broken, which waits.',
      },
      { name: 'good', revision: third, sync: 'synced', health: 'healthy' },
    ],
  });
  for (const name of all) await edit(name, 'by hand');
  await expect.poll(() => Promise.all(all.map(value))).toEqual(['1', '1', '3', '1', '1']);
  expect((await run('status')).stdout).toMatch(new RegExp(`good +${third.slice(0, 8)} +synced +healthy +1 object`));
  expect(await (await fetch(`${agent.url}/metrics`)).text()).toMatch(/trimtab_app_info\{app="broken",.*sync="failed"/);

  expect((await run('approve', (await status()).pending!.digest)).exitCode).toBe(0);
  await expect.poll(() => Promise.all(all.map(value))).toEqual(['1', '1', '3', '2', '1']);
  const last = await push({ 'apps/broken/more.yaml': '', 'apps/denied/more.yaml': '' });
  await reaches({ sync: 'synced', apps: all.map((name) => ({ name, revision: last, sync: 'synced' })) });
  expect(await Promise.all(all.map(value))).toEqual(['2', '2', '3', '2', '2']);
  expect((await run('history', '--search', 'App/held')).stdout).toContain('(held)');
});

test('one App is suspended and resumed, and a variable in the cluster is followed', async () => {
  const { start, reaches, push, run, value, edit } = await scene(cluster, 'steered', {
    'apps.yaml': [app('paused'), app('other', { substituteFrom: [{ configMapRef: { name: 'settings' } }] })],
    ...maps('1', 'paused'),
    ...maps('is ${key}', 'other'),
  });
  await start();
  await reaches({
    apps: [
      { name: 'other', sync: 'failed' },
      { name: 'paused', sync: 'synced' },
    ],
  });
  await cluster.client.apply(inNamespace('steered', configMap('settings', { key: 'a' })));
  await reaches({ sync: 'synced' });
  await edit('settings', 'b');
  await expect.poll(() => value('other')).toBe('is b');

  expect((await run('suspend', 'pasued')).stderr).toContain('Did you mean "paused"');
  await run('suspend', 'paused', '--reason', 'debugging');
  await reaches({ apps: [{ name: 'paused', sync: 'suspended', message: expect.stringContaining('debugging') }, {}] });
  await edit('paused', 'by hand');
  await reaches({ revision: await push({ ...maps('2', 'paused'), ...maps('now ${key}', 'other') }), sync: 'waiting' });
  expect([await value('paused'), await value('other')]).toEqual(['by hand', 'now b']);
  expect((await run('status')).stdout).toContain('trimtab resume paused');

  expect((await run('resume', 'paused', '--yes')).stdout).toContain('update ConfigMap steered/paused');
  await reaches({ sync: 'synced' });
  expect(await value('paused')).toBe('2');
});
