import { availableParallelism } from 'node:os';
import pLimit from 'p-limit';
import { type JsonObject, stringifyJson } from '../../../model/json.ts';
import { memoryForRendering } from '../../../source/limits.ts';
import { runRenderer } from '../../../source/renderer.ts';
import { archiveName } from './archive.ts';
import type { Chart } from './load.ts';

/** Runs `helm template`. The values go by standard input, so that decrypted ones never reach the disk. */
export type Template = (values: JsonObject, timeZone?: string) => Promise<string>;

/** Each helm keeps a core busy. */
const oneOfAFew = pLimit(Math.min(availableParallelism(), 4));

/** About how much smaller an archive is than its charts. */
const packing = 10;

export function templateOf(chart: Chart, args: string[], signal?: AbortSignal): Template {
  const files = new Map([...chart.files].map(([path, bytes]) => [`chart/${path}`, bytes]));
  const command = [
    'template',
    ...args,
    chart.files.has(archiveName) ? `./chart/${archiveName}` : './chart',
    '--values=-',
  ];
  const size = [...files].reduce((sum, [path, { length }]) => sum + length * (path.endsWith('.tgz') ? packing : 1), 0);
  return (values, TZ = 'UTC') => {
    const input = stringifyJson(values);
    const memoryBytes = memoryForRendering(size + input.length);
    return oneOfAFew(() => runRenderer('helm', command, { files, input, env: { TZ }, memoryBytes, signal }));
  };
}
