import { readdirSync, readFileSync } from 'node:fs';
import { RE2JS } from 're2js';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { listHistory } from '../../src/state/history.ts';
import { kustomization } from '../interpret/fixtures.ts';
import { useCluster } from '../support/cluster.ts';
import { configMap, deployment, inNamespace, namespace } from '../support/manifests.ts';
import { startChartRepository } from './chart-repository.ts';
import { type Platform, startPlatform } from './platform.ts';
import { follow } from './reader.ts';

// The guides as one story on one cluster: each test goes on from the one before.

const cluster = useCluster();
let platform: Platform;
let charts: Awaited<ReturnType<typeof startChartRepository>>;
const followed = new Map<string, ReturnType<typeof follow>>();

beforeAll(async () => {
  [platform, charts] = await Promise.all([startPlatform(cluster), startChartRepository(['1.2.3', '1.3.0'])]);
});
afterAll(() => Promise.all([platform?.stop(), charts?.stop()]));
afterEach(({ task }) => {
  if (task.result?.state === 'fail') for (const agent of platform.agents.values()) console.error(agent.stderr());
});

/** Gitea stands for GitHub, and two installations for the two clusters. */
const adapt = (text: string) =>
  text
    .replace(/https:\/\/github\.com(\S+)/, `${platform.url}$1 --provider gitea`)
    .replace('provider: github', `provider: gitea, url: "${platform.url}", interval: 1s`)
    .replace('https://charts.example.com', charts.url)
    .replace('soak: 10m', 'soak: 5s')
    .replace('targetNamespaces: [hello-staging]', '$&\n  namespace: trimtab-staging\n  sync: {interval: 1s}')
    .replace(/(install .*)--context staging/, '$1--new')
    .replaceAll('--context', '--installation');

function open(page: string, folder = 'platform') {
  followed.set(page, follow(page, { ...platform, folder, adapt }));
  return followed.get(page)!;
}

const sh = (script: string, folder = 'platform') => platform.terminal(script, folder);
const push = async (message: string) =>
  sh(`git add --all; git commit --quiet --message "${message}"; git push --quiet 2>/dev/null; git rev-parse HEAD`);
const reaches = (status: object) => expect.poll(() => platform.status()).toMatchObject(status);
const live = (kind: string, namespace: string, name: string) =>
  cluster.client.get<any>({ apiVersion: kind === 'Deployment' ? 'apps/v1' : 'v1', kind, namespace, name });
const hello = async () => (await live('Deployment', 'hello-prod', 'hello')).spec;
const withDigestFrom = (status: string) => (script: string) =>
  script.replace('DIGEST', /run: trimtab approve (\w+)/.exec(status)![1]!);

function replaceIn(file: string, from: string, to: string) {
  expect(platform.home.read(file)).toContain(from);
  platform.home.write({ [file]: platform.home.read(file).replace(from, to) });
}

test('beside Flux or Argo CD', async () => {
  const web = (image: string) => inNamespace('web', deployment('web', { container: { image } }));
  platform.home.write({
    'fleet/clusters/production/web.yaml': kustomization('web'),
    'fleet/apps/web/all.yaml': [namespace('web'), web('web:1')],
  });
  await sh(
    `git init --initial-branch=main; git remote add origin ${platform.url}/acme/fleet
    git add --all; git commit --message Start; git push --set-upstream origin main
    kubectl label --local -f apps/web -o json kustomize.toolkit.fluxcd.io/{name=web,namespace=flux-system} |
      kubectl apply --server-side --field-manager=kustomize-controller -f -`,
    'fleet',
  );
  const { metadata } = await live('Deployment', 'web', 'web');

  const guide = open('beside-flux-or-argocd', 'fleet');
  expect(await guide.run()).toContain('is valid');
  replaceIn('fleet/clusters/production/trimtab.json', '"15s"', '"1s"');
  await guide.run();
  const [installing] = await Promise.all([guide.run(), platform.runAgent('production')]);
  expect(installing).toContain('where it will review pull requests and apply nothing?');

  platform.home.write({ 'fleet/apps/web/all.yaml': [namespace('web'), web('web:2')] });
  await sh('git commit --all --message Update; git push origin HEAD:refs/heads/update', 'fleet');
  const pull = await platform.openPullRequest('fleet', 'update');
  await expect.poll(pull.comment).toMatch(/1 to update.*Restarted.*- +image: web:1\n\+ +image: web:2/s);

  await platform.agents.get('production')!.stop();
  await guide.run();
  const { uid, labels, generation } = metadata;
  expect((await live('Deployment', 'web', 'web')).metadata).toMatchObject({ uid, generation });
  expect((await live('Deployment', 'web', 'web')).metadata.labels).toEqual(labels);
});

test('your first pull request', async () => {
  const readme = readFileSync(new URL('../../README.md', import.meta.url), 'utf8');
  const [init, ...rest] = adapt(/## Your first cluster.*?```sh\n(.*?)\n```/s.exec(readme)![1]!).split('\n');
  await sh(init!, '.');
  replaceIn('platform/clusters/prod/installation.yaml', 'interval: 1m', 'interval: 1s');
  replaceIn('platform/clusters/prod/installation.yaml', 'interval: 15s', 'interval: 1s');
  await Promise.all([sh(rest.join('\n'), '.'), platform.runAgent('prod')]);
  await reaches({ sync: 'synced', objects: 5 });

  const guide = open('first-pull-request');
  guide.edit();
  await guide.run();
  await guide.run();
  const pull = await platform.openPullRequest('platform', 'more-replicas');
  await expect.poll(pull.comment).toMatch(/1 to update.*- +replicas: 2\n\+ +replicas: 3/s);
  await expect.poll(pull.check).toBe('success');
  expect((await hello()).replicas).toBe(2);
  await pull.merge();
  await guide.run();
  expect((await hello()).replicas).toBe(3);
  await expect.poll(pull.comment).toContain(': Applied.');
});

test('updates with Renovate', async () => {
  const guide = open('renovate');
  guide.edit();
  const [fromRegistry, config] = [guide.take('yaml'), guide.take('json')];
  platform.home.write({ 'platform/renovate.json': config });
  await guide.run();
  const password = (await live('Secret', 'hello-prod', 'cache')).data;

  // Renovate's patterns are RE2's.
  const found = (text: string) =>
    JSON.parse(config).customManagers.flatMap(({ matchStrings: [pattern], datasourceTemplate }: any) => {
      const matcher = RE2JS.compile(pattern).matcher(text);
      return matcher.find() ? { datasourceTemplate, ...matcher.getNamedGroups() } : [];
    });
  const declared = platform.home.read('platform/base/charts.yaml');
  for (const text of [declared, declared.replace('1.2.3', '"1.2.3"')])
    expect(found(text)).toEqual([
      { datasourceTemplate: 'helm', depName: 'cache', registryUrl: charts.url, currentValue: '1.2.3' },
    ]);
  expect(found(fromRegistry)).toEqual([
    { datasourceTemplate: 'docker', depName: 'registry.example.com/charts/queue', currentValue: '4.5.6' },
  ]);
  expect(found('chart: charts/local\n  namespace: shop\n')).toEqual([]);
  expect(platform.home.read('platform/clusters/prod/installation.yaml')).toMatch(/^ +image: \S+trimtab:1$/m);

  replaceIn('platform/base/charts.yaml', found(declared)[0].currentValue, '1.3.0');
  await sh('git commit --all --message "Update cache"; git push origin HEAD:refs/heads/renovate-cache');
  const pull = await platform.openPullRequest('platform', 'renovate-cache');
  await expect.poll(pull.comment).toMatch(/Restarted.*- +image: \S+cache:1.2.3\n\+ +image: \S+cache:1.3.0/s);
  await pull.merge();
  await sh('git pull; trimtab status --wait "$(git rev-parse HEAD)"');
  expect((await live('Secret', 'hello-prod', 'cache')).data).toEqual(password);
});

test('an incident', async () => {
  const good = await sh('git rev-parse HEAD');
  const crashing = '      annotations: {sandbox.trimtab.dev/state: CrashLoopBackOff}\n';
  replaceIn('platform/base/hello.yaml', '      labels: {app: hello}\n', `$&${crashing}`);
  const bad = await push('Release hello 2');
  await reaches({ revision: bad, health: 'failed' });

  const guide = open('incident');
  expect(await guide.run()).toMatch(/^Deployment hello-prod\/hello: failed.*Pod hello-.*CrashLoopBackOff.*OUTCOME/s);
  await guide.run();
  expect(await platform.status()).toMatchObject({ pinned: { revision: good }, revision: good, health: 'healthy' });
  await guide.run();
  expect((await platform.status()).pinned).toBeUndefined();

  await guide.run();
  await reaches({ drift: [{ target: { name: 'hello' } }] });
  expect((await hello()).replicas).toBe(6);
  await guide.run();
  await expect.poll(async () => (await hello()).replicas).toBe(3);
});

test('disaster recovery', async () => {
  const before = await live('Secret', 'hello-prod', 'cache');
  const guide = open('disaster-recovery');
  await guide.run();

  // This leaves nothing of the installation.
  await platform.agents.get('prod')!.stop();
  await sh(`kubectl delete clusterrole,clusterrolebinding trimtab-prod
    kubectl delete namespace hello-prod trimtab-system`);

  await guide.run();
  await Promise.all([guide.run(), platform.runAgent('prod')]);
  const after = await live('Secret', 'hello-prod', 'cache');
  expect(after.metadata.uid).not.toBe(before.metadata.uid);
  expect(after.data).toEqual(before.data);
});

test('many teams', async () => {
  const guide = open('many-teams');
  guide.edit();
  await guide.run();
  await reaches({ pending: { obstacle: { type: 'held' } } });
  const status = await guide.run();
  expect(status).toContain('held by loosened-safeguard');
  await guide.run(withDigestFrom(status));
  expect(platform.agents.get('prod')!.stderr()).not.toContain('outside the scope');

  platform.home.write({
    'platform/teams/shop/stray.yaml': inNamespace('search', configMap('stray')),
    'platform/teams/search/settings.yaml': configMap('settings'),
  });
  const accepted = await sh('git rev-parse HEAD');
  const revision = await push('Change both teams');
  await expect
    .poll(async () => Object.fromEntries((await platform.status()).apps!.map((app) => [app.name, app])))
    .toMatchObject({ search: { revision, sync: 'synced', objects: 2 }, shop: { revision: accepted, sync: 'failed' } });
  await guide.run();
  expect(await live('ConfigMap', 'search', 'stray')).toBeUndefined();
  platform.home.remove('platform/teams/shop/stray.yaml');
});

test('from staging to production', async () => {
  const guide = open('staging-to-production');
  guide.edit();
  await Promise.all([guide.run(), platform.runAgent('staging', 'trimtab-staging')]);
  guide.edit();
  await guide.run();
  guide.edit();
  expect(await guide.run()).toMatch(/prod +(\w{8}) +synced +healthy\n.*staging +\1 +synced +healthy/);
  const lastSync = async (installation: string, namespace: string) =>
    Date.parse((await listHistory(cluster.client, { installation, namespace }))[0]!.startedAt);
  const [staged, promoted] = [await lastSync('staging', 'trimtab-staging'), await lastSync('prod', 'trimtab-system')];
  expect(promoted - staged).toBeGreaterThanOrEqual(5000);

  await platform.agents.get('staging')!.stop();
  replaceIn('platform/base/hello.yaml', '1.28-alpine', '1.29-alpine');
  await reaches({ pending: { revision: await push('Fix it'), obstacle: { type: 'promotion' } } });
  const status = await guide.run();
  expect(status).toContain('staging has not reported on it yet');
  await guide.run(withDigestFrom(status));
  await expect.poll(async () => (await hello()).template.spec.containers[0].image).toContain('1.29-alpine');
});

test('every code block of every guide was used', () => {
  const pages = readdirSync(new URL('../../docs/guides', import.meta.url));
  expect(pages.filter((page) => !followed.get(page.replace('.md', ''))?.isDone())).toEqual([]);
});
