import { execFile } from 'node:child_process';
import { TrimtabError } from '../../model/problem.ts';

// Inside a git hook these would point every command at the repository that runs the hook.
const redirections = /^GIT_(DIR|WORK_TREE|INDEX_FILE|PREFIX|COMMON_DIR)$/;

/** Runs a command that only reads. simple-git has no way to feed `cat-file --batch`, or to take its binary output. */
export function git(folder: string, args: string[], input = ''): Promise<Buffer> {
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !redirections.test(name)));
  const safely = ['--no-optional-locks', '--no-replace-objects', '-c', 'core.fsmonitor=false'];
  return new Promise((resolve, reject) => {
    const options = { cwd: folder, env, encoding: 'buffer', maxBuffer: Number.POSITIVE_INFINITY } as const;
    const child = execFile('git', [...safely, ...args], options, (error, stdout, stderr) => {
      if (!error) resolve(stdout);
      else reject(new TrimtabError(`git ${args[0]} failed: ${stderr.toString().trim() || error.message}`));
    });
    // When git ends early, its exit status says why.
    child.stdin?.on('error', () => {}).end(input);
  });
}
