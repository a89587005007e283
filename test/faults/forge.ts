// The repository on a real Gitea, which the agent reaches through the storm.
import { vi } from 'vitest';
import { startFaultyRelay } from '../support/faulty-proxy.ts';
import { startGitea } from '../support/gitea.ts';
import { type Contents, createRepository } from '../support/repository.ts';
import type { Storm } from './storm.ts';

const root = '/repos/owner/chaos';

export async function startForge(storm: Storm) {
  const gitea = await startGitea();
  const owner = await gitea.addUser('owner');
  await owner.call('POST', '/user/repos', { name: 'chaos', default_branch: 'main', private: true });
  const approver = await gitea.addUser('approver');
  await owner.call('PUT', `${root}/collaborators/approver`, { permission: 'write' });
  const { hostname, port } = new URL(gitea.url);
  const target = { protocol: 'http:', hostname, port };
  // A rate limit that names no time is waited out for a minute.
  const relay = await startFaultyRelay(target, (request) => storm.atGitea(request), { 'Retry-After': 1 });
  const local = createRepository();
  local.git('remote', 'add', 'origin', owner.remote('owner/chaos'));
  /** Gitea refuses while it catches up with a push, or checks whether it can merge. */
  const insist = (path: string, body: object) =>
    vi.waitFor(() => owner.call('POST', root + path, body), { timeout: 120_000, interval: 250 });
  const pullRequests: { number: number; head: string }[] = [];

  return {
    url: relay.url,
    token: owner.token,
    /** A checkout of main. */
    path: local.path,
    head: () => local.git('rev-parse', 'HEAD'),
    pullRequests,
    push(files: Contents) {
      local.commit(files);
      local.git('push', '--quiet', 'origin', 'HEAD:main');
    },
    async propose(files: Contents) {
      const head = local.commit(files);
      local.git('push', '--quiet', 'origin', `HEAD:refs/heads/change-${head}`);
      const { number } = await insist('/pulls', { base: 'main', head: `change-${head}`, title: 'Change it' });
      pullRequests.push({ number, head });
      return { number, head };
    },
    async merge(number: number) {
      await insist(`/pulls/${number}/merge`, { Do: 'merge' });
      local.git('pull', '--quiet', '--ff-only', 'origin', 'main');
    },
    commentAsApprover: (number: number, body: string) =>
      approver.call('POST', `${root}/issues/${number}/comments`, { body }),
    /** Says what the agent of an installation `staging` would, once the commit is healthy there. */
    promote: (commit: string) =>
      insist(`/statuses/${commit}`, {
        context: 'trimtab/staging/release',
        state: 'success',
        description: `Last changed by ${commit.slice(0, 12)}; healthy since ${new Date().toISOString()}.`,
      }),
    comments: async (number: number): Promise<string[]> =>
      (await owner.call('GET', `${root}/issues/${number}/comments`)).map(({ body }: any) => body),
    statuses: async (commit: string): Promise<{ status: string; description: string }[]> =>
      (await owner.call('GET', `${root}/commits/${commit}/status`)).statuses ?? [],
    async stop() {
      relay.stop();
      await gitea.stop();
    },
  };
}
