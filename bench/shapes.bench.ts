// Repositories and clusters of other shapes than the main benchmark's. Each gets an API server of its own.

import pLimit from 'p-limit';
import { parseAllDocuments, stringify } from 'yaml';
import { definition, version } from '../test/support/manifests.ts';
import { createRepository } from '../test/support/repository.ts';
import type { Cluster } from '../test/support/start-cluster.ts';
import { compareWith, emptyCache, onEmptyCluster, settle, timeKubectl, timeTrimtab } from './contenders.ts';
import { distant } from './distant.ts';
import { objectsIn, reportFloor, timeFloor } from './floor.ts';
import { benchmarkFiles, installationFile } from './repository.ts';
import type { Report } from './run.ts';
import { median } from './timing.ts';

type Files = Record<string, string>;

interface Shape {
  name: string;
  files: Files;
  /** Readies the cluster, and may give another way to reach it. */
  prepare?(cluster: Cluster): Promise<{ kubeconfig: string } | undefined>;
  /** The same files with every object changed. */
  changed?: Files;
}

function inOneFile(files: Files): Files {
  const joined = (folder: string) =>
    Object.entries(files)
      .filter(([path]) => path.startsWith(folder))
      .map(([, text]) => text)
      .join('---\n');
  return { 'namespaces/all.yaml': joined('namespaces'), 'apps/all.yaml': joined('apps') };
}

function largeDefinitions(): Files {
  const field = (index: number) => ({
    type: 'string',
    description: `Field ${index}. ${'It is described at length. '.repeat(10)}`,
  });
  const properties = Object.fromEntries(Array.from({ length: 2000 }, (_, index) => [`field${index}`, field(index)]));
  const definitions = Array.from({ length: 10 }, (_, index) => [
    `apps/crd-${index}.yaml`,
    stringify(definition(`large-${index}.test`, [version('v1', properties)])),
  ]);
  return { ...benchmarkFiles({ apps: 1 }), ...Object.fromEntries(definitions) };
}

async function crowd({ client }: Cluster): Promise<undefined> {
  const objects = Object.values(benchmarkFiles({ apps: 5000, prefix: 'others' })).flatMap((text) =>
    parseAllDocuments(text).map((document) => document.toJS()),
  );
  for (const isNamespace of [true, false]) {
    await pLimit(32).map(
      objects.filter(({ kind }) => (kind === 'Namespace') === isNamespace),
      (object) => client.create(object, { manager: 'others' }),
    );
  }
}

const standard = benchmarkFiles({ apps: 250 });
const relabelled = Object.fromEntries(
  Object.entries(standard).map(([path, text]) => [
    path,
    text.replace(/^metadata:$/gm, '$&\n  annotations: {changed: "true"}'),
  ]),
);

const shapes: Shape[] = [
  { name: '1,010 objects', files: standard, changed: relabelled },
  { name: '4,040 objects in one file', files: inOneFile(benchmarkFiles({ apps: 1000 })) },
  { name: '10 CRDs of 0.9 MB', files: largeDefinitions() },
  { name: '1,250 objects, a namespace for each app', files: benchmarkFiles({ apps: 250, appsPerNamespace: 1 }) },
  { name: '1,010 objects among 20,200 unmanaged', files: standard, prepare: crowd, changed: relabelled },
  { name: '1,010 objects, 30 ms away', files: standard, prepare: distant },
];

export default async function (report: Report) {
  for (const { name, files, prepare, changed } of shapes.filter(({ name }) =>
    name.includes(process.env.TRIMTAB_SHAPE ?? ''),
  )) {
    await onEmptyCluster(async (cluster) => {
      const compare = (what: string, ours: number, theirs: number) =>
        compareWith(report, 'kubectl', `${name}, ${what}`, [ours, theirs]);
      const server = (await prepare?.(cluster)) ?? cluster;
      const repository = createRepository({ ...files, 'installation.yaml': installationFile() });
      const { path } = repository;
      const [apply, plan, cache] = [
        ['apply', path, '--yes', '--no-wait'],
        ['plan', path, '--detailed-exitcode'],
        emptyCache(),
      ];

      report({ name: `${name}, first apply`, value: await timeTrimtab(server, apply, cache), unit: 's' });
      await settle();
      const cold = await median(3, () => timeTrimtab(server, plan, emptyCache()));
      const warm = await median(3, () => timeTrimtab(server, plan, cache));
      const kubectl = await median(prepare === distant ? 1 : 3, () => timeKubectl(server, 'diff', path));
      compare('plan, no cache', cold, kubectl);
      compare('plan, second run', warm, kubectl);
      if (!changed) return;

      repository.commit(changed);
      const plans = await timeTrimtab(server, ['plan', path], cache);
      const diff = await timeKubectl(server, 'diff', path, { findsChanges: true });
      compare('plan with all changed', plans, diff);
      const ours = await timeTrimtab(server, apply, cache);
      repository.commit(files);
      const theirs = diff + (await timeKubectl(server, 'apply', path));
      compare('apply with all changed, against diff and apply', ours, theirs);
      const objects = objectsIn(Object.values(changed));
      const floor = await timeFloor(cluster, [{ apply: objects, dryRun: true }, { apply: objects }]);
      reportFloor(report, `${name}, apply with all changed`, [floor, theirs]);
    });
  }
}
