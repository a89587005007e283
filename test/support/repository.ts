import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { stringify } from 'yaml';
import { scratchFolder } from './scratch.ts';

/** Text and bytes are written as they are, an object as YAML, and a list of objects as several documents. */
export type Contents = Record<string, string | Uint8Array | object | object[]>;

export type Folder = ReturnType<typeof createFolder>;
export type GitRepository = ReturnType<typeof createRepository>;

/** A temporary folder, which goes away with this process. */
export function createFolder(contents: Contents = {}) {
  const path = realpathSync(mkdtempSync(join(scratchFolder(), 'folder-')));
  function write(files: Contents) {
    for (const [file, content] of Object.entries(files)) {
      mkdirSync(dirname(join(path, file)), { recursive: true });
      writeFileSync(join(path, file), serialize(content));
    }
  }
  function remove(...files: string[]) {
    for (const file of files) rmSync(join(path, file), { recursive: true });
  }
  write(contents);
  return { path, write, remove, read: (file: string) => readFileSync(join(path, file), 'utf8') };
}

/** A temporary git repository, with `contents` committed on main. */
export function createRepository(contents: Contents = {}) {
  const folder = createFolder();
  const env = { ...process.env, GIT_CONFIG_GLOBAL: '/dev/null', GIT_CONFIG_NOSYSTEM: '1' };
  const git = (...args: string[]) =>
    execFileSync('git', ['-c', 'user.name=Test', '-c', 'user.email=test@example.com', ...args], {
      cwd: folder.path,
      env,
      encoding: 'utf8',
      stdio: 'pipe',
    }).trim();

  /** Writes `files`, commits everything, and gives the commit's id. */
  function commit(files: Contents = {}, message = 'Change the repository') {
    folder.write(files);
    git('add', '--all');
    git('commit', '--quiet', '--allow-empty', '--message', message);
    return git('rev-parse', 'HEAD');
  }
  git('init', '--quiet', '--initial-branch=main');
  commit(contents, 'Start the repository');
  return { ...folder, git, commit };
}

function serialize(content: Contents[string]) {
  if (typeof content === 'string' || content instanceof Uint8Array) return content;
  // YAML 1.1 quotes the strings, such as "yes", that kubectl would read as something else.
  const options = { version: '1.1', aliasDuplicateObjects: false } as const;
  return [content]
    .flat()
    .map((document) => stringify(document, options))
    .join('---\n');
}
