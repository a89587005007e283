import { expect, onTestFinished, test } from 'vitest';
import { app } from '../apps/fixtures.ts';
import { useCluster } from '../support/cluster.ts';
import { serveGit } from '../support/git-server.ts';
import { annotated, configMap, inNamespace, secret } from '../support/manifests.ts';
import { createRepository } from '../support/repository.ts';
import { scene } from './scene.ts';

const cluster = useCluster({ controllers: false });

test('a source that moves is gated like a commit, and one that is down changes nothing', async () => {
  const files = (key: string) => ({
    'apps/shop/map.yaml': [
      configMap('shop', { key }),
      annotated(configMap('hook', { key }), { 'argocd.argoproj.io/hook': 'PreSync' }),
    ],
    'base/kustomization.yaml': { resources: ['map.yaml'] },
    'base/map.yaml': configMap('loose', { key }),
  });
  const remote = createRepository(files('1'));
  const [open, closed] = [await serveGit(remote.path), await serveGit(remote.path, { token: 'letmein' })];
  onTestFinished(open.close);
  onTestFinished(closed.close);
  const { start, reaches, run, value, edit, status } = await scene(
    cluster,
    'sources',
    {
      'app.yaml': app('shop', { source: { git: closed.url, branch: 'main', secretRef: { name: 'shop' } } }),
      'overlay/kustomization.yaml': { resources: [`${open.url}//base?ref=main`] },
    },
    { sync: { interval: '500ms', approval: 'manual' } },
  );
  await cluster.client.create(inNamespace('sources', secret('shop', { url: closed.url, password: 'letmein' })));
  const values = () => Promise.all(['shop', 'loose', 'hook'].map(value));
  const approve = async () => expect((await run('approve', (await status()).pending!.digest)).exitCode).toBe(0);
  const repairs = async (key: string) => {
    for (const name of ['shop', 'loose']) await edit(name, 'by hand');
    await expect.poll(values).toEqual([key, key, key]);
  };
  const first = await start();
  await reaches({ pending: { obstacle: { type: 'approval' } } });
  await approve();
  await reaches({ sync: 'synced' });

  remote.commit(files('2'));
  await reaches({ pending: { obstacle: { type: 'approval' }, totals: { update: 3 } } });
  await repairs('1');
  await approve();
  await expect.poll(values).toEqual(['2', '2', '2']);
  await reaches({ sync: 'synced' });

  await first.stop();
  remote.commit({ 'base/kustomization.yaml': { resources: [] } });
  open.down = closed.down = true;
  await start();
  await reaches({
    sync: 'failed',
    errors: expect.arrayContaining([expect.objectContaining({ message: expect.stringMatching(/Cannot fetch/) })]),
  });
  await repairs('2');
  open.down = closed.down = false;
  await reaches({ pending: { totals: { delete: 1 } }, errors: [] });
});
