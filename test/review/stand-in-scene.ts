import { onTestFinished } from 'vitest';
import { readOverview } from '../../src/state/overview.ts';
import { createGitSecret, startAgent } from '../support/agent.ts';
import type { Cluster } from '../support/cluster.ts';
import { configMap, inNamespace, installation, policy, secret } from '../support/manifests.ts';
import { type Contents, createRepository } from '../support/repository.ts';
import { applyFolder } from './apply.ts';
import { type Pull, type StandIn, startStandIn } from './stand-ins.ts';

/** The statuses of reviews and of their outcomes. */
export const reviewed = ({ statuses }: StandIn) => statuses.filter(({ context }) => !context!.endsWith('/release'));

/** An applied installation whose agent has no hook, and polls. */
export async function standInScene(
  cluster: Cluster,
  provider: 'github' | 'gitlab',
  name: string,
  sync: object = {},
  files: Contents = {},
  more: object = {},
) {
  const world = await startStandIn(provider);
  onTestFinished(world.close);
  const review = { ...world.address, secretRef: { name: 'forge' }, interval: '300ms' };
  const spec = { mode: 'OwnNamespace', namespace: name, review, sync: { interval: '500ms', ...sync }, ...more };
  const frozen = policy('frozen', 'deny', 'step.target.name == "frozen"');
  const repository = createRepository({
    'trimtab.yaml': [installation(name, spec), frozen],
    'app.yaml': configMap('app'),
    ...files,
  });
  world.cloneUrl = repository.path;
  await applyFolder(cluster, repository.path);
  const installationRef = { installation: name, namespace: name };
  const app = { apiVersion: 'v1', kind: 'ConfigMap', namespace: name, name: 'app' };
  return {
    world,
    repository,
    app,
    value: async () => (await cluster.client.get<any>(app)).data.key,
    status: () => readOverview(cluster.client, installationRef),
    commentOn: ({ number }: Pull) => world.comments.find((one) => one.number === number)?.body ?? '',
    open(files: Contents) {
      const number = world.pulls.length + 1;
      repository.git('checkout', '--quiet', '-b', `change-${number}`, 'main');
      world.pulls.push({ number, head: repository.commit(files) });
      repository.git('checkout', '--quiet', 'main');
      return world.pulls.at(-1)!;
    },
    fastForward(pull: Pull) {
      pull.merged = { method: 'rebase', commit: pull.head };
      repository.git('merge', '--quiet', '--ff-only', pull.head);
    },
    async start(kubeconfig = cluster.kubeconfig) {
      await createGitSecret(cluster.client, installationRef);
      await cluster.client.apply(inNamespace(name, secret('forge', { token: 'secret-token' })));
      const flags = [`--repo=${repository.path}`, '--branch=main', `--installation=${name}`, `--namespace=${name}`];
      const agent = await startAgent(flags, { cluster: { kubeconfig } });
      onTestFinished(async ({ task }) => {
        await agent.stop();
        if (task.result?.state === 'fail') console.error(agent.stderr());
      });
      return agent;
    },
  };
}
