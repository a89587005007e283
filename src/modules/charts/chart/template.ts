import { statSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import pLimit from 'p-limit';
import { type JsonObject, stringifyJson } from '../../../model/json.ts';
import { programPath } from '../../../programs/index.ts';
import { runRenderer } from '../../../source/renderer.ts';
import { archiveName } from './archive.ts';
import type { Chart } from './load.ts';

/** Runs `helm template`. The values go by standard input, so that decrypted ones never reach the disk. */
export type Template = (values: JsonObject, timeZone?: string) => Promise<string>;

/** Each helm keeps a core busy. */
const oneOfAFew = pLimit(Math.min(availableParallelism(), 4));

export function templateOf(chart: Chart, args: string[], signal?: AbortSignal): Template {
  const files = new Map([...chart.files].map(([path, bytes]) => [`chart/${path}`, bytes]));
  const command = [
    'template',
    ...args,
    chart.files.has(archiveName) ? `./chart/${archiveName}` : './chart',
    '--values=-',
  ];
  return (values, TZ = 'UTC') =>
    oneOfAFew(() => runRenderer('helm', command, { files, input: stringifyJson(values), env: { TZ }, signal }));
}

/** Changes when helm is replaced, and takes no run of it to tell. */
export async function helmIdentity(): Promise<string> {
  const { size, mtimeMs } = statSync(await programPath('helm'));
  return `${size} ${mtimeMs}`;
}
