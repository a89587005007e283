import { existsSync } from 'node:fs';
import { appendFile, mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { TrimtabError } from '../model/problem.ts';
import { type GitError, git } from './git.ts';
import { checkRemoteUrl, credentialEnvironment, type GitCredentials } from './git-credentials.ts';

export interface Remote {
  url: string;
  /** What to follow: a full ref name, a commit, or HEAD for the default branch. */
  ref: string;
  /** Asked for each fetch, so that a rotated Secret takes effect. */
  credentials(): GitCredentials | Promise<GitCredentials>;
  /** Fetches no history, where the server can leave it out. */
  isShallow?: boolean;
  /** Uses no login of this machine's. */
  isAnonymous?: boolean;
}

const followed = 'refs/trimtab/followed';
const isCommitId = (ref: string): boolean => /^[0-9a-f]{40}$/.test(ref);

/** A bare copy of a remote repository, in a folder that nothing else uses. */
export class Mirror {
  readonly folder: string;
  readonly #remote: Remote;
  readonly #signal: AbortSignal | undefined;
  readonly #inTurn = pLimit(1);

  constructor(folder: string, remote: Remote, signal?: AbortSignal) {
    checkRemoteUrl(remote.url);
    this.folder = folder;
    this.#remote = remote;
    this.#signal = signal;
  }

  /** The commit that the followed ref names now, also after a force push. */
  fetchHead(): Promise<string> {
    return isCommitId(this.#remote.ref) ? this.obtain(this.#remote.ref) : this.fetch(this.#remote.ref, followed);
  }

  /** A commit by id, tag, branch or an expression such as HEAD~1. It asks the remote only for what is not here. */
  async obtain(revision: string): Promise<string> {
    return (await this.resolve(revision)) ?? this.fetch(revision, 'refs/trimtab/obtained');
  }

  /** Fetches one ref of the remote into one of ours, and gives its commit. */
  fetch(ref: string, into: string): Promise<string> {
    return this.#inTurn(async () => {
      const { url, credentials, isShallow } = this.#remote;
      if (!/^\w[^\s:*^~\\]*$/.test(ref)) throw new TrimtabError(`The repository has no revision "${ref}".`);
      const env = await credentialEnvironment(url, await credentials(), `${this.folder}.credentials`);
      await this.#create();
      // A fetch that was killed leaves its lock, and no other can be running.
      for (const file of [into, 'shallow']) await rm(join(this.folder, `${file}.lock`), { force: true });
      try {
        // Progress output keeps a slow fetch from running into the idle timeout. After a command that prints nothing,
        // simple-git waits 50 ms for output, hence --verbose.
        const fetch = (...flags: string[]): Promise<string> =>
          this.git(
            ['fetch', '--progress', '--verbose', '--no-tags', '--no-auto-gc', ...flags, '--', url, `+${ref}:${into}`],
            env,
          );
        if (!isShallow) await fetch();
        else
          await fetch('--depth=1').catch((error) =>
            /not support shallow/.test(error.stderr) ? fetch() : Promise.reject(error),
          );
      } catch (error) {
        throw fetchFailure(url, ref, (error as GitError).stderr);
      }
      const commit = await this.resolve(into);
      if (!commit) throw new TrimtabError(`${ref} of ${url} is not a commit.`);
      return commit;
    });
  }

  /** The commits of the remote's refs that fit these patterns, by name. */
  async listRefs(patterns: string[]): Promise<Map<string, string>> {
    const { url, credentials } = this.#remote;
    const env = await credentialEnvironment(url, await credentials(), `${this.folder}.credentials`);
    await this.#inTurn(() => this.#create());
    // With these flags the server leaves out its other refs, of which a forge has one for each pull request.
    const kinds = patterns.map((pattern) => /^refs\/(heads|tags)\//.exec(pattern)?.[1]);
    const flags = kinds.includes(undefined) ? [] : kinds.map((kind) => `--${kind}`);
    const peeled = patterns.map((pattern) => `${pattern}^{}`);
    const listed = await this.git(['ls-remote', ...flags, '--', url, ...patterns, ...peeled], env).catch((error) => {
      throw fetchFailure(url, patterns.join(' or '), (error as GitError).stderr);
    });
    // An annotated tag is listed again, with its commit.
    return new Map(
      [...listed.matchAll(/^(\w+)\t(\S+?)(?:\^\{\})?$/gm)].map(([, commit = '', name = '']) => [name, commit]),
    );
  }

  /** Packs what many small fetches have left, once there is enough of it. Commits that no ref reaches stay. */
  compact(): Promise<unknown> {
    return this.#inTurn(() => this.git(['-c', 'gc.autoDetach=false', 'gc', '--auto', '--quiet', '--no-prune']));
  }

  git(args: string[], env?: Record<string, string>): Promise<string> {
    const environment = this.#remote.isAnonymous ? 'anonymous' : 'remote';
    return git(this.folder, args, { environment, env, idleTimeout: 60_000, signal: this.#signal });
  }

  async #create(): Promise<void> {
    if (existsSync(join(this.folder, 'objects'))) return;
    await mkdir(this.folder, { recursive: true, mode: 0o700 });
    await this.git(['init', '--bare', '--quiet']);
    await this.git(['symbolic-ref', 'HEAD', followed]);
    // The loader learns from these which of Flux's or Argo CD's sources is this repository.
    await appendFile(
      join(this.folder, 'config'),
      `[trimtab]\nurl = ${JSON.stringify(this.#remote.url)}\nref = ${JSON.stringify(this.#remote.ref)}\n`,
    );
  }

  /** Asks no remote. */
  async resolve(revision: string): Promise<string | undefined> {
    if (!existsSync(join(this.folder, 'objects'))) return undefined;
    return this.git(['rev-parse', '--verify', '--end-of-options', `${revision}^{commit}`]).catch(() => undefined);
  }
}

/** git ends with 128 for all of these, so only its text tells them apart. The text chooses nothing but the remedy. */
const remedies: [RegExp, string][] = [
  [/Host key verification failed/, 'Check known_hosts in the git Secret.'],
  [/Authentication failed|could not read Username|Permission denied|error: 40[13]/, 'Check the git Secret.'],
  [/certificate/, "Put the server's CA in the git Secret, as ca.crt."],
  [/couldn't find remote ref|not our ref/, 'Check the branch, tag or commit.'],
];

function fetchFailure(url: string, ref: string, output: string): TrimtabError {
  const lines = output.split(/[\r\n]+/).filter((line) => /^(fatal|error|ssh|Host key|\S+: Permission)/.test(line));
  const reason = (lines[0] ?? output).replace(/^fatal: |\.?\s*$/g, '').slice(0, 300);
  // How long an attempt took differs each time, and would make one outage look like many.
  const message = `Cannot fetch ${ref} from ${url}: ${reason.replace(/ after \d+ ms/, '')}.`;
  return new TrimtabError(message, remedies.find(([pattern]) => pattern.test(output))?.[1]);
}
