import { join } from 'node:path';
import { expect, onTestFinished, vi } from 'vitest';
import { readOverview } from '../../src/state/overview.ts';
import { createGitSecret, hookSecret, startAgent } from '../support/agent.ts';
import type { Cluster } from '../support/cluster.ts';
import { type Gitea, type GiteaUser, startGitea } from '../support/gitea.ts';
import { configMap, inNamespace, installation, secret } from '../support/manifests.ts';
import { type Contents, createRepository } from '../support/repository.ts';
import { applyFolder } from './apply.ts';

export interface Forge extends Record<'owner' | 'bot' | 'visitor', GiteaUser> {
  gitea: Gitea;
}

export async function startForge(): Promise<Forge> {
  const gitea = await startGitea();
  const owner = await gitea.addUser('owner');
  const bot = await gitea.addUser('bot', ['write:repository', 'write:issue', 'read:user', 'read:organization']);
  return { gitea, owner, bot, visitor: await gitea.addUser('visitor') };
}

/** A repository on Gitea with a folder for each installation, which has a namespace of its name. */
export async function scene(
  cluster: Cluster,
  { gitea, owner, bot }: Forge,
  names: string[],
  sync: object = {},
  start: { review?: object; files?: (declare: any) => Contents } = {},
) {
  const repository = `owner/${names[0]}`;
  const root = `/repos/${repository}`;
  // With these intervals only hooks and watches make the agent act.
  const review = { provider: 'gitea', url: gitea.url, repository, secretRef: { name: 'forge' }, interval: '1h' };
  const declare = (name: string, more: object = {}, moreSync: object = {}) => ({
    [`${name}/trimtab.yaml`]: installation(name, {
      mode: 'OwnNamespace',
      namespace: name,
      review: { ...review, ...start.review, ...more },
      sync: { interval: '1h', ...sync, ...moreSync },
    }),
  });
  const local = createRepository(
    Object.assign(
      {},
      ...names.map((name) => ({ ...declare(name), [`${name}/app.yaml`]: configMap('app') })),
      start.files?.(declare),
    ),
  );
  await owner.call('POST', '/user/repos', { name: names[0], default_branch: 'main' });
  await owner.call('PUT', `${root}/collaborators/bot`, { permission: 'admin' });
  local.git('remote', 'add', 'origin', owner.remote(repository));
  local.git('push', '--quiet', 'origin', 'main');
  for (const name of names) await applyFolder(cluster, join(local.path, name));
  let branches = 0;

  const commitOnMain = (files: Contents) => {
    local.git('fetch', '--quiet', 'origin', 'main');
    local.git('checkout', '--quiet', '--detach', 'FETCH_HEAD');
    return local.commit(files);
  };
  const statusOf = async (commit: string, name = names[0]) =>
    (await owner.call('GET', `${root}/commits/${commit}/status`)).statuses?.find(
      ({ context }: any) => context === `trimtab/${name}`,
    );

  function handle(number: number, remote: string, ref: string, head: string) {
    const comments = async (): Promise<string[]> =>
      (await owner.call('GET', `${root}/issues/${number}/comments`))
        .filter(({ user }: any) => user.login === 'bot')
        .map(({ body }: any) => body);
    const pull = {
      number,
      head,
      comments,
      comment: async () => (await comments()).join('\n=== another comment\n'),
      say: (user: GiteaUser, body: string) => user.call('POST', `${root}/issues/${number}/comments`, { body }),
      /** Polls for the status of its head. */
      reaches: (state: string, name?: string) =>
        expect.poll(async () => (await statusOf(pull.head, name))?.status).toBe(state),
      push(files: Contents) {
        local.git('checkout', '--quiet', '--detach', pull.head);
        pull.head = local.commit(files);
        local.git('push', '--quiet', remote, `HEAD:${ref}`);
      },
      /** Gitea refuses while it checks whether it can. */
      async merge(style = 'merge'): Promise<string> {
        await expect
          .poll(() => owner.call('POST', `${root}/pulls/${number}/merge`, { Do: style }).catch(String), {
            interval: 250,
          })
          .toBe('');
        return (await owner.call('GET', `${root}/pulls/${number}`)).merge_commit_sha;
      },
    };
    return pull;
  }

  return {
    root,
    repository,
    declare,
    statusOf,
    async startAgent(name = names[0]!) {
      const installationRef = { installation: name, namespace: name };
      await createGitSecret(cluster.client, installationRef);
      await cluster.client.apply(inNamespace(name, secret('forge', { token: bot.token })));
      const flags = [
        `--repo=${gitea.url}/${repository}.git`,
        `--path=${name}`,
        `--installation=${name}`,
        `--namespace=${name}`,
      ];
      const agent = await startAgent(flags, { cluster });
      const config = { url: `${agent.url}/hook`, content_type: 'json', secret: hookSecret };
      const events = ['push', 'pull_request', 'pull_request_sync', 'pull_request_comment', 'issue_comment'];
      await owner.call('POST', `${root}/hooks`, { type: 'gitea', active: true, config, events });
      onTestFinished(async ({ task }) => {
        await agent.stop();
        if (task.result?.state === 'fail') console.error(agent.stderr());
      });
      const status = () => readOverview(cluster.client, installationRef);
      await expect.poll(agent.hasLed).toBe(true);
      return { ...agent, status };
    },
    /** Opens a pull request; as somebody else, from their fork. */
    async open(files: Contents, author = owner) {
      const [head, branch] = [commitOnMain(files), `change-${++branches}`];
      const remote = author.remote(`${author.name}/${names[0]}`);
      local.git('push', '--quiet', remote, `HEAD:refs/heads/${branch}`);
      const request = {
        base: 'main',
        head: author === owner ? branch : `${author.name}:${branch}`,
        title: 'Change it',
      };
      const opened = await vi.waitFor(() => author.call('POST', `${root}/pulls`, request), {
        timeout: 30_000,
        interval: 200,
      });
      return handle(opened.number, remote, `refs/heads/${branch}`, head);
    },
    /** Gitea's way to open one with neither a fork nor write access. */
    openByPush(files: Contents, author: GiteaUser, number: number) {
      const head = commitOnMain(files);
      local.git('push', '--quiet', author.remote(repository), 'HEAD:refs/for/main/topic');
      return handle(number, author.remote(repository), 'refs/for/main/topic', head);
    },
    pushToMain(files: Contents) {
      const commit = commitOnMain(files);
      local.git('push', '--quiet', 'origin', 'HEAD:main');
      return commit;
    },
    value: async (name: string, namespace = names[0]) =>
      (await cluster.client.get<any>({ apiVersion: 'v1', kind: 'ConfigMap', namespace, name }))?.data.key,
    edit: (name: string, key: string) =>
      cluster.client.patch(
        { apiVersion: 'v1', kind: 'ConfigMap', namespace: names[0], name },
        { data: { key } },
        { manager: 'kubectl-edit' },
      ),
  };
}
