import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect } from 'vitest';
import { pinnedProgramPath, programsFolder } from '../../src/programs/index.ts';
import type { Cluster } from '../support/cluster.ts';
import { createFolder, type Folder } from '../support/repository.ts';
import { trimtabPath } from '../support/trimtab.ts';

/** A terminal in which `trimtab`, `kubectl` and `git` work. It answers yes to trimtab's questions. */
export async function openTerminal(cluster: Cluster, home: Folder) {
  const prelude = `exec 2>&1
trimtab() { "${process.execPath}" "${trimtabPath}" "$@" <<< y; }
kubectl() { "${await pinnedProgramPath('kubectl')}" "$@"; }
`;
  const env = {
    PATH: process.env.PATH,
    HOME: home.path,
    KUBECONFIG: cluster.kubeconfig,
    XDG_CACHE_HOME: createFolder().path,
    TRIMTAB_PROGRAMS_DIR: programsFolder(),
    METADATA_SERVER_DETECTION: 'none',
    GIT_CONFIG_NOSYSTEM: '1',
  };
  return async (script: string, folder: string) => {
    const options = { cwd: join(home.path, folder), env, extendEnv: false, reject: false, timeout: 90_000 };
    const { exitCode, stdout } = await execa('bash', ['-ec', prelude + script], options);
    expect(exitCode, `${script}\n${stdout}`).toBe(0);
    return stdout;
  };
}

export interface Workplace {
  home: Folder;
  terminal: Awaited<ReturnType<typeof openTerminal>>;
  /** The working directory, within `home`. */
  folder: string;
  /** Puts the test's addresses in place of the page's. */
  adapt(text: string): string;
}

const withoutIds = (text: string) => text.replace(/\b[0-9a-f]{8}\b/g, 'COMMIT');

/** Goes through a page's code blocks in order. `isDone` says whether none was left out. */
export function follow(page: string, { home, terminal, folder, adapt }: Workplace) {
  const text = readFileSync(new URL(`../../docs/guides/${page}.md`, import.meta.url), 'utf8');
  const blocks = [...text.matchAll(/^```(\w+)\n(.*?)^```/gms)].map(([, language, body]) => ({ language, body: body! }));

  function take(language: string) {
    expect(blocks[0]?.language).toBe(language);
    return adapt(blocks.shift()!.body);
  }

  /** A block whose first line is a comment with a file's name is that file, or a diff of it. */
  function edit() {
    while (/^# \S+\.yaml\n/.test(blocks[0]?.body ?? '')) {
      const language = blocks[0]!.language!;
      const [name, ...lines] = take(language).trimEnd().split('\n');
      const file = join(folder, name!.slice(2));
      if (language === 'yaml') {
        home.write({ [file]: `${lines.join('\n')}\n` });
        continue;
      }
      const without = (mark: string) =>
        lines.flatMap((line) => (line[0] === mark ? [] : `${line.slice(1)}\n`)).join('');
      expect(home.read(file)).toContain(without('+'));
      home.write({ [file]: home.read(file).replace(without('+'), without('-')) });
    }
  }

  /** Runs the next commands. They must print the text block that follows, if there is one. */
  async function run(fill = (script: string) => script) {
    const output = await terminal(fill(take('sh')), folder);
    if (blocks[0]?.language === 'text') expect(withoutIds(`${output}\n`)).toContain(withoutIds(take('text')));
    return output;
  }

  return { take, edit, run, isDone: () => blocks.length === 0 };
}
