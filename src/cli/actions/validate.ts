import { join, posix } from 'node:path';
import { formatProblem, type Notice, type Problem } from '../../model/problem.ts';
import { modules } from '../../modules/index.ts';
import { checkRefusals, checkRepository } from '../../planner/validate.ts';
import { count, printable } from '../../render/words.ts';
import { installationFolders } from '../../source/installations.ts';
import { readRepository } from '../../source/load.ts';
import { openSource } from '../../source/tree/open.ts';
import { type Opened, readingOnce } from '../../source/tree/tree.ts';
import { exitStatus } from '../exit-status.ts';

interface Verdict {
  problems: Problem[];
  /** What policies will deny. */
  refusals: Problem[];
  notices: Notice[];
  summary: string;
}

export async function validateAction(path: string, { ref }: { ref?: string }): Promise<void> {
  const source = await openSource(path, ref, { withVersion: false });
  const opened = { ...source, tree: readingOnce(source.tree) };
  // A fault in a base is met once for each overlay.
  const printed = new Set<string>();
  const fresh = (found: Notice[]): string[] =>
    found
      .toSorted(byPosition)
      .map((notice) => printable(formatProblem(notice)))
      .filter((line) => !printed.has(line) && printed.add(line));

  for (const folder of await installationFolders(opened, modules)) {
    const shown = join(path, posix.relative(`/${opened.folder}`, `/${folder}`));
    const { problems, refusals, notices, summary } = await validate({ ...opened, folder }, shown);
    for (const line of fresh(notices)) console.error(`notice: ${line}`);
    for (const line of fresh([...problems, ...refusals])) console.log(line);
    console.log(summary);
    if (problems.length > 0) process.exitCode = exitStatus.error;
    else if (refusals.length > 0) process.exitCode ||= exitStatus.denied;
  }
}

async function validate(opened: Opened, path: string): Promise<Verdict> {
  const { repository, ...read } = await readRepository(opened, { path, modules, withoutKeys: true, offline: true });
  const checked = repository && (await checkRepository(repository, modules));
  const refusals = repository ? await checkRefusals(repository, modules) : [];
  const problems = [...read.problems, ...(checked?.problems ?? [])];
  const notices = checked?.notices ?? read.notices;
  const subject = repository ? `Installation ${repository.installation.name} in ${path}` : path;
  const total = problems.length + refusals.length;
  if (!repository || total > 0)
    return { problems, refusals, notices, summary: `${subject}: ${count(total, 'problem')}.` };
  const contents = `${count(repository.manifests.length, 'manifest')}, ${count(repository.declarations.length + 1, 'declaration')}`;
  return { problems, refusals, notices, summary: `${subject} is valid: ${contents}.` };
}

function byPosition({ position: a }: Notice, { position: b }: Notice): number {
  return (a?.file ?? '').localeCompare(b?.file ?? '') || (a?.line ?? 0) - (b?.line ?? 0);
}
