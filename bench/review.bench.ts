import { setTimeout as sleep } from 'node:timers/promises';
import { readOverview } from '../src/state/overview.ts';
import { createGitSecret, hookSecret, startAgent } from '../test/support/agent.ts';
import { startGitea } from '../test/support/gitea.ts';
import { inNamespace, installation, secret } from '../test/support/manifests.ts';
import { type Contents, createRepository } from '../test/support/repository.ts';
import { startCluster } from '../test/support/start-cluster.ts';
import { emptyCache, settle, timeTrimtab } from './contenders.ts';
import { copyCharts, filesOf, tenReleases } from './releases.ts';
import { benchmarkFiles } from './repository.ts';
import type { Report } from './run.ts';
import { median } from './timing.ts';

const installationRef = { installation: 'bench', namespace: 'trimtab-system' };
const root = '/repos/owner/bench';

async function until(what: string, isSo: () => Promise<boolean>, pause: number): Promise<void> {
  const deadline = Date.now() + 120_000;
  while (!(await isSo())) {
    if (Date.now() > deadline) throw new Error(`Waited in vain for ${what}.`);
    await sleep(pause);
  }
}

interface Shape {
  name: string;
  goal: number;
  fill(repository: ReturnType<typeof createRepository>): void;
  /** The files of a change whose diff shows `mark`. */
  change(mark: string): Contents;
}

const shapes: Shape[] = [
  {
    name: '4,040 objects',
    goal: 1,
    fill: (repository) => repository.write(benchmarkFiles({ apps: 1000 })),
    change: (mark) => ({ 'apps/app-0.yaml': benchmarkFiles({ apps: 1, tag: () => mark })['apps/app-0.yaml']! }),
  },
  {
    name: 'Ten real charts',
    goal: 2,
    fill(repository) {
      copyCharts(repository.path);
      for (const release of tenReleases()) repository.write({ [`${release.name}.yaml`]: filesOf(release) });
    },
    change(mark) {
      const release = tenReleases()[0]!;
      const values = { ...release.values, commonAnnotations: { mark } };
      return { [`${release.name}.yaml`]: filesOf({ ...release, values }) };
    },
  },
];

export default async function (report: Report): Promise<void> {
  for (const shape of shapes)
    await measure(shape, (figure) => report({ ...figure, name: `${shape.name}, ${figure.name}` }));
}

/** A real Gitea sends the hook and takes the comment, on the same machine as the agent and the API server. */
async function measure(shape: Shape, report: Report): Promise<void> {
  const [cluster, gitea] = await Promise.all([startCluster({ controllers: false }), startGitea()]);
  const owner = await gitea.addUser('owner');
  const review = { provider: 'gitea', url: gitea.url, repository: 'owner/bench', secretRef: { name: 'forge' } };
  const local = createRepository({ 'trimtab.yaml': installation('bench', { review }) });
  shape.fill(local);
  local.commit();
  await owner.call('POST', '/user/repos', { name: 'bench', default_branch: 'main' });
  local.git('push', '--quiet', owner.remote('owner/bench'), 'main');
  await createGitSecret(cluster.client, installationRef);
  await cluster.client.create(inNamespace(installationRef.namespace, secret('forge', { token: owner.token })));
  // No controller runs here, so an agent's own first sync would wait in vain for the charts' workloads.
  await timeTrimtab(cluster, ['apply', local.path, '--yes', '--no-wait', '--new'], emptyCache());
  await settle();
  const agent = await startAgent([`--repo=${gitea.url}/owner/bench.git`], { cluster });
  try {
    const config = { url: `${agent.url}/hook`, content_type: 'json', secret: hookSecret };
    await owner.call('POST', `${root}/hooks`, {
      type: 'gitea',
      active: true,
      config,
      events: ['push', 'pull_request', 'pull_request_sync'],
    });
    await until(
      'the first sync',
      async () => (await readOverview(cluster.client, installationRef)).sync === 'synced',
      500,
    );

    let pushes = 0;
    const push = async (): Promise<{ whole: number; afterPush: number }> => {
      // Gitea goes on to check the pull request, which is no part of the next push.
      await sleep(2000);
      const tag = `mark-${++pushes}`;
      local.commit(shape.change(tag));
      const startedAt = performance.now();
      local.git('push', '--quiet', owner.remote('owner/bench'), 'HEAD:refs/heads/change');
      const pushedAt = performance.now();
      if (pushes === 1)
        await owner.call('POST', `${root}/pulls`, { base: 'main', head: 'change', title: 'Raise a tag' });
      const comments = (): Promise<unknown> => owner.call('GET', `${root}/issues/1/comments`);
      await until('the comment', async () => JSON.stringify(await comments()).includes(tag), 40);
      return { whole: (performance.now() - startedAt) / 1000, afterPush: (performance.now() - pushedAt) / 1000 };
    };
    report({
      name: 'first pull request opened to its comment, nothing cached',
      value: (await push()).afterPush,
      unit: 's',
    });
    const name = 'start of `git push` to updated comment';
    report({ name, value: await median(5, async () => (await push()).whole), unit: 's', goal: { atMost: shape.goal } });
    report({
      name: 'end of `git push` to updated comment',
      value: await median(3, async () => (await push()).afterPush),
      unit: 's',
    });
  } finally {
    await agent.stop();
    await Promise.all([cluster.stop(), gitea.stop()]);
  }
}
