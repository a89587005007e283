import { KubeClient } from '../../kube/client.ts';
import type { Problem } from '../../model/problem.ts';
import { settingsOf } from '../../model/settings.ts';
import { modules } from '../../modules/index.ts';
import type { Declared } from '../../planner/module.ts';
import type { CommandContext, SourceFlags } from '../../planner/module-commands.ts';
import type { ModuleEntry } from '../../planner/module-entry.ts';
import { declaredFor } from '../../planner/validate.ts';
import { renderFindings } from '../../render/plan-text.ts';
import { loadRepository } from '../../source/load.ts';
import { readAgeKeys } from '../../state/age-keys.ts';
import { exitStatus } from '../exit-status.ts';
import { colorsFor } from '../terminal.ts';

export function commandContextOf(entry: ModuleEntry): CommandContext {
  return {
    readDeclared: (path, flags) => readDeclared(entry, path, flags),
    async applyRequest(path, flags, request) {
      const { applyAction } = await import('./apply.ts');
      await applyAction(path, { ...flags, requests: { [entry.name]: request }, commandOnly: true });
    },
    colorsFor,
    exitStatus,
  };
}

async function readDeclared(entry: ModuleEntry, path: string, flags: SourceFlags): Promise<Declared | undefined> {
  const loaded = await loadRepository({
    modules,
    path,
    ref: flags.ref,
    ageKeys: ({ value }) => readAgeKeys(KubeClient.connect(flags), value),
  });
  if (!loaded.repository) return fail(loaded.problems);
  const declared = declaredFor(entry, loaded.repository, settingsOf(loaded.repository.installation.value));
  const problems = (await (await entry.load()).validate?.(declared)) ?? [];
  return problems.length > 0 ? fail(problems) : declared;
}

function fail(problems: Problem[]): undefined {
  console.error(renderFindings([], problems, colorsFor(process.stderr)));
  process.exitCode = exitStatus.error;
}
