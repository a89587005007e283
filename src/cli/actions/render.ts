import { parseSelector } from '../../applier/selector.ts';
import { KubeClient } from '../../kube/client.ts';
import type { ConnectionOptions } from '../../kube/kubeconfig.ts';
import { formatProblem } from '../../model/problem.ts';
import { modules } from '../../modules/index.ts';
import { renderRepository } from '../../planner/rendered.ts';
import { manifestsYaml } from '../../render/manifests-yaml.ts';
import { printable } from '../../render/words.ts';
import { loadRepository } from '../../source/load.ts';
import { readAgeKeys } from '../../state/age-keys.ts';
import { exitStatus } from '../exit-status.ts';

interface RenderOptions extends ConnectionOptions {
  ref?: string;
  only?: string[];
  offline?: boolean;
}

export async function renderAction(path: string, options: RenderOptions): Promise<void> {
  const { ref, offline = false } = options;
  const selectors = options.only?.map(parseSelector);
  // Most repositories need nothing from a cluster, and then there need not be one.
  let client: KubeClient | undefined;
  const connect = (): KubeClient => {
    client ??= KubeClient.connect(options);
    return client;
  };
  const loaded = await loadRepository({
    path,
    ref,
    modules,
    offline,
    withoutKeys: offline,
    readLive: offline ? undefined : async (object) => connect().get(object),
    ageKeys: async ({ value }) => (value.spec.decryption ? readAgeKeys(connect(), value) : []),
  });
  const { objects, problems, notices } = loaded.repository
    ? await renderRepository(loaded.repository, modules, offline ? { download: false } : { download: true, connect })
    : { ...loaded, objects: [] };

  for (const notice of notices) console.error(`notice: ${printable(formatProblem(notice))}`);
  for (const problem of problems) console.error(`error: ${printable(formatProblem(problem))}`);
  // Half of the manifests must not pass for all of them further down a pipe.
  if (problems.length > 0) process.exitCode = exitStatus.error;
  else process.stdout.write(manifestsYaml(objects.filter((one) => selectors?.some((fits) => fits(one)) ?? true)));
}
