import { existsSync, readFileSync } from 'node:fs';
import type { Installed } from '../../agent/install/installed.ts';
import type { InstallOptions } from '../../agent/install/manifests.ts';
import type { AgentSpec } from '../../model/agent-pod.ts';
import { TrimtabError } from '../../model/problem.ts';
import { parseQuantity } from '../../model/quantity.ts';
import { usingFile } from '../../model/system-error.ts';
import { git } from '../../source/git.ts';
import { checkRemoteUrl } from '../../source/git-credentials.ts';
import { checkNames, sourceOf } from '../agent-flags.ts';
import type { SourceOptions } from '../planning.ts';

export interface InstallFlags extends Installed, SourceOptions {
  new?: boolean;
  tokenFile?: string;
  shareNamespace?: boolean;
  export?: boolean;
  yes?: boolean;
  wait: boolean;
  timeout: string;
}

/** In mebibytes. The agent alone requests 128, and git runs beside it. */
const leastMemory = '192Mi';

/** The cluster would refuse these only after the roles were made, or never. */
export function checkFlags({ repo, image, memoryLimit, gitSecret, imagePullSecret }: Installed): void {
  if (repo) checkRemoteUrl(repo);
  checkNames({ '--git-secret': gitSecret, '--image-pull-secret': imagePullSecret });
  if (image !== undefined && (!/^\w[\w.:/@-]*$/.test(image) || image.includes('://'))) {
    throw new TrimtabError(`"${image}" is not an image.`, 'Write it like registry.example.com/trimtab:1.');
  }
  if (memoryLimit !== undefined && !(parseQuantity(memoryLimit) >= parseQuantity(leastMemory))) {
    throw new TrimtabError(
      `--memory-limit "${memoryLimit}" is not a quantity of at least ${leastMemory}.`,
      'Write it like 512Mi or 2Gi.',
    );
  }
}

/** A flag wins over what is installed. What `spec.agent` says cannot be overridden, since the agent would undo that. */
export async function installOptions(
  flags: InstallFlags,
  {
    installed = {},
    agent,
    path,
    checkout,
  }: { installed?: Installed; agent?: AgentSpec; path: string; checkout: string },
): Promise<InstallOptions> {
  const declared = {
    '--image': [flags.image, agent?.image],
    '--memory-limit': [flags.memoryLimit, agent?.resources?.limits?.memory],
    '--image-pull-secret': [flags.imagePullSecret, agent?.imagePullSecrets?.[0]],
  };
  for (const [flag, [given, inGit]] of Object.entries(declared)) {
    if (given === undefined || inGit === undefined || given === inGit) continue;
    throw new TrimtabError(
      `${flag} is ${given}, but spec.agent says ${inGit}.`,
      'Change it in git, and leave the flag out.',
    );
  }
  const repo = flags.repo ?? installed.repo ?? (await originOf(checkout));
  if (!repo)
    throw new TrimtabError('The checkout has no remote "origin".', "Give the repository's address with --repo.");
  const image = agent?.image ?? flags.image ?? installed.image;
  if (!image) throw new TrimtabError('No image is given for the agent.', 'Pass --image, or write spec.agent.image.');
  const { branch, tag, commit } = (flags.branch ?? flags.tag ?? flags.commit) ? flags : installed;
  return {
    source: sourceOf({ repo, branch, tag, commit }, path),
    gitSecret: flags.gitSecret ?? installed.gitSecret,
    image,
    imagePullSecret: agent?.imagePullSecrets ? undefined : (flags.imagePullSecret ?? installed.imagePullSecret),
    memoryLimit: String(agent?.resources?.limits?.memory ?? flags.memoryLimit ?? installed.memoryLimit ?? '1Gi'),
    agent,
  };
}

/** A remote's address may hold a token. */
async function originOf(checkout: string): Promise<string | undefined> {
  const url = await git(checkout, ['config', '--get', 'remote.origin.url']).catch(() => '');
  return url.replace(/^(https?:\/\/)[^/]*@/, '$1') || undefined;
}

export function readToken(file: string): string {
  const token = existsSync(file)
    ? usingFile(`--token-file ${file}`, () => readFileSync(file, 'utf8').trim())
    : undefined;
  if (token === undefined) throw new TrimtabError(`--token-file ${file} does not exist.`);
  if (!/^[!-~]+$/.test(token)) throw new TrimtabError(`${file} holds no token.`, 'Put only the token into it.');
  return token;
}
