import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, posix } from 'node:path';
import { hasCode } from '../../kube/api-error.ts';
import { KubeClient } from '../../kube/client.ts';
import type { ConnectionOptions } from '../../kube/kubeconfig.ts';
import { formatProblem, TrimtabError } from '../../model/problem.ts';
import { modules } from '../../modules/index.ts';
import { installationRefOf } from '../../planner/live/cluster-view.ts';
import { type JobOptions, jobOf } from '../../review/ci.ts';
import { reviewClients } from '../../review/clients.ts';
import { connectForge } from '../../review/forges/index.ts';
import { reviewQueued } from '../../review/merge-queue.ts';
import { ReviewPlanner } from '../../review/planner.ts';
import type { Review } from '../../review/review.ts';
import { reviewPullRequest } from '../../review/reviewer.ts';
import { memoryCache } from '../../source/content-cache.ts';
import { loadRepository } from '../../source/load.ts';
import { Mirror } from '../../source/mirror.ts';
import type { InstallationRef } from '../../state/stored.ts';
import { exitStatus } from '../exit-status.ts';

type Options = JobOptions & ConnectionOptions;

/** A commit that nobody has allowed has no plan, so nothing could be determined. */
const statuses = {
  passed: exitStatus.done,
  denied: exitStatus.denied,
  error: exitStatus.error,
  waiting: exitStatus.error,
};

export async function reviewAction(folder: string, options: Options): Promise<void> {
  const path = posix.normalize(folder);
  if (/^(\/|\.\.(\/|$))/.test(path)) {
    throw new TrimtabError(`${folder} is outside the repository.`, "Name the folder from the repository's root.");
  }
  const scratch = await mkdtemp(join(tmpdir(), 'trimtab-review-'));
  try {
    const { markdown, verdict } = await review(path, options, join(scratch, 'clone'));
    process.stdout.write(markdown);
    process.exitCode = statuses[verdict];
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

async function review(path: string, options: Options, clone: string): Promise<Review> {
  const { address, credentials, number, queued } = jobOf(options, process.env);
  const forge = connectForge(address, credentials);
  const client = KubeClient.connect(options);
  const [{ cloneUrl }, pullRequest, token] = await Promise.all([
    forge.repository(),
    forge.pullRequest(number),
    forge.token(),
  ]);
  if (pullRequest?.state !== 'open') {
    throw new TrimtabError(`${address.repository} has no open pull request ${number}.`, 'Check --pull-request.');
  }
  const mirror = new Mirror(clone, {
    url: cloneUrl,
    ref: `refs/heads/${pullRequest.branch}`,
    credentials: () => ({ token }),
  });
  const base = await mirror.fetchHead();
  const installationRef = await installationRefAt(clone, path, base);
  const planner = new ReviewPlanner({ installationRef, clone, path }, client, modules);
  const clients = await reviewClients({ forge, mirror, client, installationRef });
  if (queued) return reviewQueued(clients, queued, { base, plan: (commits) => planner.plan(commits) });
  const result = await reviewPullRequest(clients, {
    pullRequest,
    base,
    plan: (commits) => planner.plan(commits),
    onUnrecorded(error) {
      if (!hasCode(error, 403, 404)) throw error;
      console.error(`The review is not recorded, so it does not count for "approval: reviewed": ${error.message}`);
    },
  });
  if (!result) throw new TrimtabError(`Pull request ${number} changed while it was planned.`, 'Run this again.');
  return result;
}

/** A base that is broken elsewhere still says whose it is. */
async function installationRefAt(clone: string, path: string, ref: string): Promise<InstallationRef> {
  let installationRef: InstallationRef | undefined;
  const onInstallation: Parameters<typeof loadRepository>[0]['onInstallation'] = ({ value }) => {
    installationRef = installationRefOf(value);
  };
  const loaded = await loadRepository({
    modules,
    path: join(clone, path),
    ref,
    withoutKeys: true,
    offline: true,
    cache: memoryCache(),
    onInstallation,
  });
  if (installationRef) return installationRef;
  const [problem] = loaded.repository ? [] : loaded.problems;
  const reason = problem && formatProblem(problem).replaceAll(`${clone}/`, '').replaceAll(clone, '.');
  throw new TrimtabError(`The base branch has no valid Installation in ${path}.`, reason);
}
