import { expect, vi } from 'vitest';
import { agentName } from '../../src/model/agent.ts';
import { readOverview } from '../../src/state/overview.ts';
import { type Agent, startAgent } from '../support/agent.ts';
import type { Cluster } from '../support/cluster.ts';
import { startGitea } from '../support/gitea.ts';
import { createFolder } from '../support/repository.ts';
import { openTerminal } from './reader.ts';

export type Platform = Awaited<ReturnType<typeof startPlatform>>;

/** What the guides' reader has: a forge with the repositories `acme/fleet` and `acme/platform`, a token and a terminal. */
export async function startPlatform(cluster: Cluster) {
  const gitea = await startGitea();
  const owner = await gitea.addUser('acme');
  const bot = await gitea.addUser('bot', ['write:repository', 'write:issue', 'read:user']);
  for (const name of ['fleet', 'platform']) {
    await owner.call('POST', '/user/repos', { name, private: true, default_branch: 'main' });
    await owner.call('PUT', `/repos/acme/${name}/collaborators/bot`, { permission: 'write' });
  }
  const home = createFolder({
    'token.txt': `${bot.token}\n`,
    '.gitconfig': `[user]\nname = developer\nemail = developer@example.com\n[http]\nextraHeader = Authorization: token ${owner.token}\n`,
  });
  const terminal = await openTerminal(cluster, home);
  const agents = new Map<string, Agent>();

  /** No container runs in this cluster, so the agent runs here, with its Deployment's arguments and account. */
  async function runAgent(installation: string, namespace = 'trimtab-system') {
    const name = agentName(installation);
    const read = () => cluster.client.get<any>({ apiVersion: 'apps/v1', kind: 'Deployment', namespace, name });
    await expect.poll(read, { timeout: 60_000 }).toBeDefined();
    const args: string[] = (await read()).spec.template.spec.containers[0].args;
    const flags = args.slice(1).filter((flag) => !/^--(listen|work-dir|new)/.test(flag));
    const kubeconfig = await cluster.kubeconfigForAccount(namespace, name);
    agents.set(installation, await startAgent(flags, { cluster: { kubeconfig } }));
  }

  async function openPullRequest(repository: string, branch: string) {
    const root = `/repos/acme/${repository}`;
    const patiently = { timeout: 30_000, interval: 200 };
    const request = { base: 'main', head: branch, title: branch };
    const { number } = await vi.waitFor(() => owner.call('POST', `${root}/pulls`, request), patiently);
    const statuses = async () => (await owner.call('GET', `${root}/commits/${branch}/status`)).statuses ?? [];
    return {
      comment: async () => (await owner.call('GET', `${root}/issues/${number}/comments`))[0]?.body ?? '',
      check: async () => (await statuses()).find(({ context }: any) => context === 'trimtab/prod')?.status,
      merge: () => vi.waitFor(() => owner.call('POST', `${root}/pulls/${number}/merge`, { Do: 'merge' }), patiently),
    };
  }

  return {
    url: gitea.url,
    home,
    terminal,
    agents,
    runAgent,
    openPullRequest,
    status: (installation = 'prod', namespace = 'trimtab-system') =>
      readOverview(cluster.client, { installation, namespace }),
    async stop() {
      await Promise.all([...agents.values()].map((agent) => agent.stop()));
      await gitea.stop();
    },
  };
}
