import { stripVTControlCharacters } from 'node:util';
import { messageOf } from '../../../model/problem.ts';
import { TaskFailed } from '../../../planner/module-task.ts';
import { recall, remember } from '../records.ts';
import { type ExecPod, exec, inExecPod } from './pods.ts';
import type { TaskContext } from './run.ts';

type Versions = { from: string; to: string };
export type NotificationWork = Versions & { do: 'notification'; pod: ExecPod; script: string };
export type RequireSilenceWork = Versions & { do: 'requireSilence' };

const maxLength = 8000;

export const notificationSubject = ({ from, to }: Versions): string => `${from} ${to}`;

/** Scripts colour their warnings, and some tell of an upgrade that they do not support by failing. */
export function notificationText(output: string, exitCode: number): string {
  const text = stripVTControlCharacters(output)
    .replace(/[^\P{Cc}\n]/gu, ' ')
    .trim();
  return [
    text.slice(0, maxLength),
    text.length > maxLength && '(The rest is cut off.)',
    exitCode !== 0 && `(The script exited with ${exitCode}.)`,
  ]
    .filter(Boolean)
    .join('\n');
}

export async function notification(work: NotificationWork, run: TaskContext): Promise<void> {
  const { pod, script, from, to } = work;
  const command = ['/bin/sh', '-c', '"$0" "$@" 2>&1', script, from, to];
  const { stdout, exitCode } = await inExecPod(run, pod, (where) => exec(run, where, command)).catch((cause) => {
    const remedy = `To go on without it, run "${script} ${from} ${to}" in ${pod.image} yourself, and set "skipScripts: {upgrade-notification: ${to}}".`;
    throw new TaskFailed(`The upgrade notification could not be read. ${messageOf(cause)} ${remedy}`, { cause });
  });
  const text = notificationText(stdout.toString(), exitCode);
  await remember(run, run.dogu, ['notification', notificationSubject(work)], { text });
  if (text) run.progress(text);
}

/** This step was allowed before its notification was shown, so it goes on only if the notification is empty. */
export async function requireSilence(work: RequireSilenceWork, { records, dogu }: TaskContext): Promise<void> {
  const { text } = recall(records, dogu, 'notification', notificationSubject(work)) ?? {};
  if (text === '') return;
  throw new TaskFailed(
    `The upgrade has not begun, because it was allowed before its notification had been shown. Read this, and allow it again:\n${text}`,
  );
}
