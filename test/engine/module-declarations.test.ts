import { describe, expect, test } from 'vitest';
import { planPath } from '../../src/cli/planning.ts';
import { formatProblem } from '../../src/model/problem.ts';
import { modules } from '../../src/modules/index.ts';
import type { ModulePlan } from '../../src/planner/module.ts';
import type { ModuleEntry } from '../../src/planner/module-entry.ts';
import { checkRepository } from '../../src/planner/validate.ts';
import { loadRepository } from '../../src/source/load.ts';
import { chartYaml, configMap, helmChart, shop } from '../charts/shop.ts';
import { useCluster } from '../support/cluster.ts';
import { descriptor, doguSet, registryFiles } from '../support/dogus.ts';
import { installation } from '../support/manifests.ts';
import { type Contents, createFolder } from '../support/repository.ts';

const cluster = useCluster({ controllers: false });

describe("a declaration's own files", () => {
  const load = async (files: Contents) => {
    const folder = createFolder({ 'installation.yaml': installation('prod', { defaultNamespace: 'shop' }), ...files });
    return (await loadRepository({ path: folder.path, modules })).repository!;
  };
  const scanners = {
    apiVersion: 'trimtab.dev/v1',
    kind: 'Scanners',
    metadata: { name: 'all' },
    spec: { customChecks: ['check.rego'] },
  };

  test.each<[string, object, Contents, RegExp]>([
    [
      'HelmChart',
      helmChart({ chart: 'chart', valuesFiles: ['values.txt'] }),
      { 'chart/Chart.yaml': chartYaml(), 'chart/templates/a.yaml': configMap('a', 'a: b'), 'values.txt': 'a: b' },
      /no file "values.txt"/,
    ],
    ['DoguSet', doguSet('shop', { db: { version: '1.0-1' } }), registryFiles([descriptor('db', '1.0-1')]), /db/],
    ['Scanners', scanners, { 'check.rego': 'package user.library' }, /no Rego file/],
  ])("are read for a %s, in place of the repository's", async (_, declaration, data, missing) => {
    const [earlier, current] = await Promise.all([load(data), load({ 'declared.yaml': [declaration] })]);
    const problemsOf = async (declarations: typeof current.declarations) =>
      (await checkRepository({ ...current, declarations }, modules)).problems.map(formatProblem);
    expect(await problemsOf(current.declarations.map((one) => ({ ...one, files: earlier.files })))).toEqual([]);
    expect(await problemsOf(current.declarations)).toEqual([expect.stringMatching(missing)]);
  });
});

describe('causedBy', () => {
  /** For each object, task and removal that the modules ask for, by the last part of its name. */
  async function causesIn(path: string) {
    const asked: ModulePlan[] = [];
    const recording = (entry: ModuleEntry): ModuleEntry => ({
      ...entry,
      async load() {
        const module = await entry.load();
        return { ...module, plan: (...given) => asked[asked.push(module.plan(...given)) - 1]! };
      },
    });
    const { plan } = await planPath(path, { kubeconfig: cluster.kubeconfig, modules: modules.map(recording) });
    expect(plan.problems).toEqual([]);
    return asked.flatMap(({ objects = [], tasks = [], removals = {} }) => [
      ...objects.map(({ object, causedBy }) => `object ${object.metadata.name}: ${causedBy}`),
      ...tasks.map(({ target, causedBy }) => `task ${target.name}: ${causedBy}`),
      ...Object.entries(removals).map(([key, { causedBy }]) => `removal ${key.split('/').at(-1)}: ${causedBy}`),
    ]);
  }

  test("names a release's HelmChart, also while the release is uninstalled", async () => {
    const templates = {
      settings: configMap('"{{ .Release.Name }}"', 'a: b'),
      farewell: configMap('"{{ .Release.Name }}-farewell"', 'a: b', '{helm.sh/hook: pre-delete}'),
    };
    const other = { 'other.yaml': helmChart({ chart: 'chart' }, 'other') };
    const app = shop(cluster, templates, { releaseName: 'web' }, other);
    expect(await causesIn(app.path)).toEqual([
      'object web: HelmChart/app',
      'object other: HelmChart/other',
      'task web: HelmChart/app',
      'task other: HelmChart/other',
    ]);

    await app.apply();
    app.write({ 'app.yaml': '' });
    expect(await causesIn(app.path)).toEqual([
      'object other: HelmChart/other',
      'task web-farewell: HelmChart/app',
      'removal web: HelmChart/app',
    ]);
  });

  test('names the DoguSet of the namespace', async () => {
    const set = (name: string) => ({ ...doguSet(name, { [name]: { version: '1.0-1' } }), metadata: { name } });
    const folder = createFolder({
      'installation.yaml': installation('sets'),
      'sets.yaml': [set('default'), set('kube-public')],
      ...registryFiles([descriptor('default', '1.0-1'), descriptor('kube-public', '1.0-1')]),
    });
    const causes = await causesIn(folder.path);
    expect(causes).toContain('object default: DoguSet/default');
    expect(causes).toContain('task kube-public: DoguSet/kube-public');
    expect(causes.filter((line) => !/: DoguSet\/[\w-]+$/.test(line))).toEqual([]);
  });
});
