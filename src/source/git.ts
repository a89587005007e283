import { execFile } from 'node:child_process';
import { messageOf, TrimtabError } from '../model/problem.ts';

const environments = {
  /** For the user's own clone. Inside a git hook, the omitted variables would point at the hook's repository. */
  user: () => inheritAllBut(/^GIT_(DIR|WORK_TREE|INDEX_FILE|PREFIX|COMMON_DIR)$/),
  /** For a clone of ours. Of git's own variables, only those that say how to reach a remote are kept. */
  remote: () => inheritAllBut(/^GIT_(?!SSH|SSL|CONFIG|ASKPASS)/),
  /** For a remote that is to get none of this machine's logins. */
  anonymous: () => ({
    ...inheritAllBut(/^(?!PATH$|GIT_SSL_|SSL_CERT_|(https?|all|no)_proxy$)/i),
    GIT_CONFIG_NOSYSTEM: '1',
  }),
  /** With no configuration there is no merge driver, whatever a commit's .gitattributes ask for. */
  isolated: () => ({ PATH: process.env.PATH, GIT_CONFIG_GLOBAL: '/dev/null', GIT_CONFIG_NOSYSTEM: '1' }),
};

const always = { GIT_OPTIONAL_LOCKS: '0', GIT_NO_REPLACE_OBJECTS: '1', GIT_TERMINAL_PROMPT: '0', LC_ALL: 'C' };

export interface GitOptions {
  /** What git sees of this process's environment. The default is `user`. */
  environment?: keyof typeof environments;
  env?: Record<string, string>;
  /** Git is stopped when it has printed nothing for so many milliseconds. */
  idleTimeout?: number;
  signal?: AbortSignal;
}

export class GitError extends TrimtabError {
  /** Undefined if git was stopped, or never started. */
  readonly exitCode: number | undefined;
  readonly stdout: string;
  readonly stderr: string;

  constructor(command: string | undefined, stderr: string, exitCode?: number, stdout = '') {
    super(`git ${command} failed: ${stderr}`);
    this.exitCode = exitCode;
    this.stdout = stdout;
    this.stderr = stderr;
  }
}

interface Invocation extends Pick<GitOptions, 'idleTimeout' | 'signal'> {
  cwd: string;
  args: string[];
  env: NodeJS.ProcessEnv;
  input?: string;
}

interface Result {
  exitCode?: number;
  stdout: Buffer;
  stderr: string;
}

/** Runs git and returns its output, without the last line end. Any exit code but 0 is a `GitError`. */
export async function git(folder: string, args: string[], options: GitOptions = {}): Promise<string> {
  return String(await run(folder, args, options)).replace(/\n$/, '');
}

/** The output of `git cat-file --batch` for these objects, as bytes. */
export function catFiles(folder: string, ids: string[]): Promise<Buffer> {
  return run(folder, ['cat-file', '--batch', '--buffer'], {}, `${ids.join('\n')}\n`);
}

async function run(cwd: string, args: string[], options: GitOptions, input?: string): Promise<Buffer> {
  const { environment = 'user', idleTimeout, signal } = options;
  const env = { ...environments[environment](), ...always, ...options.env };
  // Every plan reads a clone, and going through simple-git would add 20 ms to it. Those reads have no time limit.
  const start = idleTimeout ? startSupervised : startDirectly;
  const invocation = { cwd, args: ['-c', 'core.fsmonitor=false', ...args], env, input, idleTimeout, signal };
  const { exitCode, stdout, stderr } = await start(invocation);
  if (exitCode === 0) return stdout;
  const command = args.find((arg) => /^[a-z][a-z-]*$/.test(arg));
  throw new GitError(command, stderr.trim() || `it ended with ${exitCode}`, exitCode, String(stdout));
}

function startDirectly({ cwd, args, env, input, signal }: Invocation): Promise<Result> {
  return new Promise((resolve) => {
    const options = { cwd, env, signal, encoding: 'buffer', maxBuffer: Number.POSITIVE_INFINITY } as const;
    const child = execFile('git', args, options, (error, stdout, stderr) => {
      const code = error ? error.code : 0;
      if (typeof code === 'number') resolve({ exitCode: code, stdout, stderr: String(stderr) });
      else resolve({ stdout, stderr: messageOf(error) });
    });
    // When git ends early, its exit status says why.
    child.stdin?.on('error', () => {}).end(input);
  });
}

/** simple-git stops a git that has fallen silent, and refuses arguments that would make it run another program. */
async function startSupervised({ cwd, args, env, idleTimeout = 0, signal }: Invocation): Promise<Result> {
  const { GitPluginError, simpleGit } = await import('simple-git');
  const result: Result = { stdout: Buffer.alloc(0), stderr: '' };
  try {
    const client = simpleGit({
      baseDir: cwd,
      abort: signal,
      timeout: { block: idleTimeout },
      // By default, output that comes 50 ms after git's exit is lost. Only a fetch needs that: ssh may keep its pipes open.
      completion: { onExit: args.includes('fetch') || args.includes('ls-remote') ? 50 : false },
      allowEnvironment: Object.keys(env),
      allowConfig: ['*'],
      // Only this hook gets the exit code. simple-git itself takes a failure that prints nothing for success.
      errors(error, { exitCode, stdOut, stdErr }) {
        // A git that was stopped or never started has no exit code of its own.
        if (error instanceof GitPluginError || (exitCode ?? -1) < 0) return error ?? new Error('it was killed');
        Object.assign(result, { exitCode, stdout: Buffer.concat(stdOut), stderr: String(Buffer.concat(stdErr)) });
        return undefined;
      },
    });
    await client.env(env).raw(args);
    return result;
  } catch (error) {
    // When git cannot be started, simple-git's message is a stack trace.
    return { stdout: result.stdout, stderr: messageOf(error).split('\n', 1)[0] as string };
  }
}

function inheritAllBut(omitted: RegExp): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !omitted.test(name)));
}
