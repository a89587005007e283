// An image that only a node has is started as a second container of the Job's pod, and read through /proc.
import { readdirSync, readFileSync } from 'node:fs';
import { TrimtabError } from '../../../model/problem.ts';
import { attempt } from '../nodes/processes.ts';

export const toolsMount = '/.trimtab';
export const idleCommand = `${toolsMount}/idle`;

/** What the pod has added to the image's files. */
export const mountedFolders = [toolsMount, '/proc', '/sys', '/dev', '/run/secrets', '/var/run/secrets'];

export function imageRoot(): string {
  const commandOf = (id: string): string | undefined => attempt(() => readFileSync(`/proc/${id}/cmdline`, 'utf8'));
  const id = readdirSync('/proc').find((name) => commandOf(name) === `${idleCommand}\0`);
  if (!id) throw new TrimtabError("The image's container does not run.");
  return `/proc/${id}/root`;
}
