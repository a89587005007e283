import { TrimtabError } from '../model/problem.ts';
import type { ForgeAddress, ForgeCredentials } from './forges/forge.ts';

export type JobOptions = Partial<ForgeAddress> & { pullRequest?: string };

export interface Job {
  address: ForgeAddress;
  credentials: ForgeCredentials;
  number: number;
  /** The commit of a merge queue that the job runs for. */
  queued?: string;
}

/** What a CI job is to review. None of it comes from the job's checkout, which is the pull request's own files. */
export function jobOf(options: JobOptions, env: NodeJS.ProcessEnv): Job {
  const ambient = ambientJob(env);
  // The job's variables, above all its token, are used only for the job's own forge.
  const isSameForge =
    (options.provider ?? ambient.provider) === ambient.provider && (options.url ?? ambient.url) === ambient.url;
  const { provider, url, repository, pullRequest, token } = {
    token: undefined,
    ...(isSameForge && ambient),
    ...options,
  };
  if (!provider || !repository || !pullRequest) {
    const missing = Object.entries({ provider, repository, 'pull-request': pullRequest }).filter(([, value]) => !value);
    throw new TrimtabError(
      'This is no CI job for a pull request.',
      `Give ${missing.map(([name]) => `--${name}`).join(', ')}.`,
    );
  }
  if (!/^[1-9]\d{0,14}$/.test(pullRequest))
    throw new TrimtabError(`"${pullRequest}" is no pull request.`, 'Give its number.');
  const credentials = {
    token: env.TRIMTAB_REVIEW_TOKEN || token,
    appId: env.TRIMTAB_REVIEW_APP_ID,
    privateKey: env.TRIMTAB_REVIEW_PRIVATE_KEY,
  };
  if (!credentials.token && !credentials.privateKey)
    throw new TrimtabError('There is no token for the forge.', 'Set TRIMTAB_REVIEW_TOKEN.');
  const queued = isSameForge && env.GITHUB_EVENT_NAME === 'merge_group' ? env.GITHUB_SHA : undefined;
  return { address: { provider, url, repository }, credentials, number: Number(pullRequest), queued };
}

function ambientJob(env: NodeJS.ProcessEnv): JobOptions & { token?: string } {
  if (env.GITLAB_CI) {
    const repository = env.CI_MERGE_REQUEST_PROJECT_PATH ?? env.CI_PROJECT_PATH;
    return { provider: 'gitlab', url: env.CI_SERVER_URL, repository, pullRequest: env.CI_MERGE_REQUEST_IID };
  }
  if (!env.GITHUB_ACTIONS && !env.GITEA_ACTIONS) return {};
  // Gitea's jobs have GitHub's variables too.
  return {
    provider: env.GITEA_ACTIONS ? 'gitea' : 'github',
    url: env.GITHUB_SERVER_URL,
    repository: env.GITHUB_REPOSITORY,
    pullRequest: /^refs\/(?:pull\/|heads\/gh-readonly-queue\/.*\/pr-)(\d+)[/-]/.exec(env.GITHUB_REF ?? '')?.[1],
    token: env.GITHUB_TOKEN,
  };
}
