import { mkdir, writeFile } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { dirname, join } from 'node:path';
import pLimit from 'p-limit';
import { type JsonObject, stringifyJson } from '../../../model/json.ts';
import { runRenderer } from '../../../source/renderer.ts';
import { archiveName } from './archive.ts';
import type { Chart } from './load.ts';
import { withScratchFolder } from './scratch.ts';

/** Runs `helm template`. The values go by standard input, so that decrypted ones never reach the disk. */
export type Template = (values: JsonObject, timeZone?: string) => Promise<string>;

/** Each helm takes a core and some 100 MB. */
const oneOfAFew = pLimit(Math.min(availableParallelism(), 4));

export function withTemplate<T>(
  { files }: Chart,
  { args, signal }: { args: string[]; signal?: AbortSignal },
  use: (template: Template) => Promise<T>,
): Promise<T> {
  return withScratchFolder(async (folder) => {
    for (const [path, bytes] of files) {
      await mkdir(dirname(join(folder, path)), { recursive: true });
      await writeFile(join(folder, path), bytes);
    }
    const command = ['template', ...args, files.has(archiveName) ? join(folder, archiveName) : folder, '--values=-'];
    return use((values, TZ = 'UTC') =>
      oneOfAFew(() => runRenderer('helm', command, { input: stringifyJson(values), env: { TZ }, signal })),
    );
  });
}
