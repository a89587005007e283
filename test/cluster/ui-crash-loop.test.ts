import { readFileSync } from 'node:fs';
import type { Browser } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { freePort } from '../../src/sandbox/free-port.ts';
import { scene } from '../agent/scene.ts';
import { launchChromium, openPage } from '../support/browser.ts';
import type { Cluster } from '../support/cluster.ts';
import { configMap, definition, deployment, manifest, widget } from '../support/manifests.ts';
import { busyboxImage, type NodeCluster, startNodeCluster } from '../support/node-cluster.ts';
import { region, runCopied, tab, textOf } from '../support/page.ts';
import { createProject } from '../support/project.ts';
import { createFolder } from '../support/repository.ts';
import { spawnTrimtab } from '../support/trimtab.ts';
import { addressOf } from '../support/ui.ts';

const brokenImage = 'local.test/checkout:2';

let node: NodeCluster;
let browser: Browser;
beforeAll(async () => {
  [node, browser] = await Promise.all([startNodeCluster(), launchChromium()]);
  await node.run('ctr', ['--namespace=k8s.io', 'images', 'tag', busyboxImage, brokenImage]);
});
afterAll(async () => {
  await browser?.close();
  await node?.stop();
});

const web = (image: string, script: string, spec = {}) =>
  deployment('web', {
    container: { image, command: ['sh', '-c', script] },
    pod: { terminationGracePeriodSeconds: 0 },
    spec,
  });

test("a kubelet's crash loop is explained, from the overview down to the commit", async () => {
  const files = { 'web.yaml': web(busyboxImage, 'sleep inf'), 'settings.yaml': configMap('settings') };
  const { start, reaches, repository, push, run, declare } = await scene(node as unknown as Cluster, 'shop', files);
  await start();
  await reaches({ sync: 'synced', health: 'healthy' });
  const ui = spawnTrimtab(['ui'], { cluster: node });
  onTestFinished(async () => void (await ui.stop()));
  const { page, faults } = await openPage(browser, await addressOf(ui));
  const broken = web(brokenImage, 'echo no data base | tr -d " "; exit 3', { minReadySeconds: 30 });
  // Sooner than the kubelet's back-off makes the failure certain.
  const impatient = declare({ sync: { timeout: '15s' } });
  repository.commit({ 'web.yaml': broken, ...impatient }, 'Speed up the checkout (#12)');
  await push();

  const attention = region(page, 'Needs attention');
  await textOf(attention).toMatch(/Deployment shop\/web failed .*[Pp]od .*web-.* exit code 3.* "Speed up the checkout/);
  expect(await attention.locator('tbody tr').count()).toBe(1);
  const unexplained = async () => {
    const [lines, { stdout }] = await Promise.all([attention.getByRole('listitem').allInnerTexts(), run('status')]);
    return lines.length === 0 ? ['no lines'] : lines.filter((line) => !stdout.includes(line));
  };
  await expect.poll(unexplained).toEqual([]);

  await attention.getByRole('link', { name: 'shop/web' }).click();
  const children = region(page, 'Children');
  await textOf(children.locator('li li li')).toMatch(
    /Pod shop\/web-\S+ (failed|progressing).* Pod shop\/web-\S+ healthy/,
  );
  await textOf(children).toMatch(/Deployment shop\/web failed .* ReplicaSet shop\/web-/);
  await textOf(region(page, 'Source')).toMatch(/File web\.yaml .* "Speed up the checkout.*" by Test/);
  await textOf(region(page, 'Syncs that changed it')).toMatch(/Sync 2 update .* Sync 1 create done/);
  await expect.poll(async () => (await runCopied(page)).stdout).toContain('nodatabase');
  await textOf(page.getByRole('main')).not.toContain('nodatabase');

  await run('suspend', '--reason', 'looking into it');
  await tab(page, 'Overview').click();
  await textOf(page.getByRole('main')).toMatch(/Syncing is suspended .* trimtab resume --installation=shop /);
  await tab(page, 'History').click();
  const syncs = region(page, 'Syncs').locator('tbody');
  await textOf(syncs).toMatch(/^Command 3 suspended .*looking into it Sync 2 failed .* Sync 1 succeeded .* healthy/);
  for (const [words, found] of [
    ['configmap shop/settings', 'Sync 1'],
    ['deployment/web', 'Sync 2 Sync 1'],
    ['speed up', 'Sync 2'],
    [brokenImage, 'Sync 2'],
  ] as const) {
    await page.getByRole('searchbox').fill(words);
    await textOf(syncs.getByRole('link')).toBe(found);
  }
  await syncs.getByRole('link').click();
  await textOf(page.locator('mark.found')).toBe(brokenImage);
  await textOf(page.getByRole('alert')).toContain('exit code 3');
  expect(faults).toEqual([]);
});

test("shows a custom resource's children, what its deletion takes along, and a rollback", async () => {
  await node.client.apply(definition('page.test'), { manager: 'test' });
  await node.kubectl('wait', '--for=condition=Established', 'crd', '--all');
  const files = { 'db.yaml': widget('page.test', 'db'), 'settings.yaml': configMap('settings') };
  const { start, reaches, repository, push, run } = await scene(node as unknown as Cluster, 'owners', files);
  await start();
  const { revision } = await reaches({ sync: 'synced' });
  await node.client.rediscover();
  const owner = { apiVersion: 'page.test/v1', kind: 'Widget', name: 'db' };
  const { uid } = (await node.client.get({ ...owner, namespace: 'owners' }))!.metadata;
  const metadata = { namespace: 'owners', ownerReferences: [{ ...owner, uid }] };
  const storage = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  await node.client.create(manifest('v1', 'PersistentVolumeClaim', 'db-data', { metadata, spec: storage }));
  await node.client.create({ ...web(busyboxImage, 'sleep inf'), metadata: { ...metadata, name: 'db-server' } });
  const ui = spawnTrimtab(['ui', '-n', 'owners'], { cluster: node });
  onTestFinished(async () => void (await ui.stop()));
  const { page, faults } = await openPage(browser, await addressOf(ui));

  await tab(page, 'Objects').click();
  await page.getByRole('link', { name: 'Widget owners/db' }).click();
  await textOf(region(page, 'Children')).toMatch(/PersistentVolumeClaim owners\/db-data progressing/);
  await textOf(region(page, 'Children')).toMatch(
    /Deployment owners\/db-server .* ReplicaSet .* Pod owners\/db-server-/,
  );

  repository.remove('db.yaml');
  await push({ 'settings.yaml': configMap('settings', { key: 'bad' }) });
  await tab(page, 'Plan').click();
  await textOf(region(page, 'Steps')).toMatch(
    /Widget owners\/db held .* Also deletes PersistentVolumeClaim owners\/db-data .*Deployment owners\/db-server/,
  );

  await run('rollback', revision!, '--yes', '--reason=checkout is down');
  await reaches({ revision, sync: 'synced' });
  await tab(page, 'Overview').click();
  await textOf(page.getByRole('main')).toContain(`Rolled back to ${revision!.slice(0, 8)}`);
  await tab(page, 'History').click();
  await page.getByRole('row', { name: 'rolled back' }).getByRole('link').click();
  await textOf(page.getByRole('main')).toMatch(/Command \d rolled back .* Start the repository .* checkout is down/);
  expect(faults).toEqual([]);
});

test('an apply fails early on a crash loop, although with no probe its pod is ready for moments', async () => {
  const project = createProject(node as unknown as Cluster, [web(busyboxImage, 'sleep 1; exit 3')]);
  const { exitCode, stdout } = await project.run('apply', ['--yes', '--new', '--timeout=1h']);
  expect([exitCode, stdout]).toEqual([1, expect.stringMatching(/web failed: .*(crash loop|CrashLoopBackOff)/)]);
});

test('ui --all lists the installations beside a cluster that is down, and opens one', async () => {
  const config = parse(readFileSync(node.kubeconfig, 'utf8'));
  config.clusters.push({ name: 'down', cluster: { server: `https://127.0.0.1:${await freePort()}` } });
  config.contexts.push({ name: 'down', context: { cluster: 'down' } });
  const kubeconfig = `${createFolder({ config: JSON.stringify(config) }).path}/config`;
  const ui = spawnTrimtab(['ui', '--all'], { cluster: { kubeconfig } });
  onTestFinished(async () => void (await ui.stop()));
  const { page, faults } = await openPage(browser, await addressOf(ui));
  await textOf(page.getByRole('main')).toMatch(/down unreachable .* shop node [0-9a-f]{8} /);
  await page.getByRole('link', { name: 'shop' }).click();
  await tab(page, 'Objects').click();
  await textOf(page.getByRole('main')).toContain('shop/web');
  // Each installation's page has a port of its own.
  expect(faults.filter((fault) => !fault.startsWith(new URL(page.url()).origin))).toEqual([]);
});
