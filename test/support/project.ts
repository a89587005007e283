import { type ApplyInput, apply } from '../../src/applier/applier.ts';
import { type PlanOptions, planPath } from '../../src/cli/planning.ts';
import type { Plan } from '../../src/model/plan.ts';
import { modules } from '../../src/modules/index.ts';
import type { Cluster } from './cluster.ts';
import { installation, namespace } from './manifests.ts';
import { createFolder } from './repository.ts';
import { type RunOptions, trimtab } from './trimtab.ts';

let projects = 0;

export type Project = ReturnType<typeof createProject>;

/**
 * An installation with a namespace of its own name, so that many tests can share one cluster. `plan` and `apply` call
 * the engine in this process, which is quick; `run` goes through the built command.
 */
export function createProject(cluster: Cluster, objects: object[] | string = [], spec: object = {}) {
  const name = `project-${++projects}`;
  const folder = createFolder({ 'namespace.yaml': namespace(name) });
  const configure = (more: object) =>
    folder.write({ 'installation.yaml': installation(name, { defaultNamespace: name, ...more }) });
  const declare = (declared: object[] | string) => folder.write({ 'app.yaml': declared });
  configure(spec);
  declare(objects);
  const planned = (options?: PlanOptions) => planPath(folder.path, { kubeconfig: cluster.kubeconfig, ...options });

  /** Gives the plan and its results. */
  async function tryApply(options: Partial<ApplyInput> & { allow?: string[] } = {}) {
    const input = await planned();
    if (!input.client || input.plan.problems.some(({ type }) => type === 'invalid'))
      throw new Error(JSON.stringify(input.plan.problems));
    const consent = { allow: options.allow ?? [] };
    return {
      plan: input.plan,
      ...(await apply({ ...input, modules, consent, isNew: true, wait: 'none', ...options })),
    };
  }

  return {
    name,
    folder,
    configure,
    declare,
    tryApply,
    plan: async (options?: PlanOptions) => (await planned(options)).plan,
    /** Throws unless every step is done. */
    async apply(options?: Parameters<typeof tryApply>[0]) {
      const { plan, results } = await tryApply(options);
      const faults = [...plan.problems, ...results.filter(({ outcome }) => outcome !== 'done')];
      if (faults.length > 0) throw new Error(JSON.stringify(faults));
      return plan;
    },
    /** The steps and problems that remain, by the shortcut and by asking the server about everything. */
    async remaining() {
      const plans = [(await planned()).plan, (await planned({ exhaustive: true })).plan];
      return plans.flatMap((plan) => [
        ...plan.steps.map(({ action, id, diff }) => `${action} ${id}\n${diff}`),
        ...plan.problems,
      ]);
    },
    run: (command: string, args: string[] = [], options?: RunOptions) =>
      trimtab([command, folder.path, ...args], { cluster, ...options }),
    kubectl: (...args: Parameters<Cluster['kubectl']>) => cluster.kubectl(`--namespace=${name}`, ...args),
    async get(kind: string, objectName: string): Promise<any> {
      const resource = (await cluster.client.rediscover())
        .all()
        .find((one) => one.kind === kind || `${one.kind}.${one.apiVersion}` === kind)!;
      return cluster.client.get({ ...resource, name: objectName, namespace: name });
    },
  };
}

/** `update Deployment/web`, for each step. */
export const summarize = ({ steps }: Pick<Plan, 'steps'>) =>
  steps.map(({ action, target }) => `${action} ${target.kind}/${target.name}`);
/** By the name of each step's object. */
export const outcomes = ({ results }: { results: { step: string; outcome: string }[] }) =>
  Object.fromEntries(results.map(({ step, outcome }) => [step.split('/').at(-1), outcome]));
export const asInput = (...objects: object[]) => ({
  input: JSON.stringify({ apiVersion: 'v1', kind: 'List', items: objects }),
});
