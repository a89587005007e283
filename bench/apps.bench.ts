// A Flux repository of 100 Kustomizations, read as it is, beside `flux diff kustomization` for each.
import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import pLimit from 'p-limit';
import { parseAllDocuments, stringify } from 'yaml';
import { pinnedProgramPath } from '../src/programs/index.ts';
import { openDefinition } from '../test/support/operators.ts';
import { createFolder, createRepository, type GitRepository } from '../test/support/repository.ts';
import type { Cluster } from '../test/support/start-cluster.ts';
import { measureIdling, measureRepair, watchEdits } from './agent.bench.ts';
import { createStage, secondsOf } from './agent-stage.ts';
import { timedTrimtab } from './command.ts';
import {
  compareWith,
  emptyCache,
  fluxFlags,
  kustomizationOf,
  onEmptyCluster,
  settle,
  timeTrimtab,
} from './contenders.ts';
import { benchmarkFiles } from './repository.ts';
import type { Report } from './run.ts';
import { median, timed } from './timing.ts';

const [units, appsPerUnit] = [100, 10];
const group = 'kustomize.toolkit.fluxcd.io';
const folder = 'clusters/bench';
const names = Array.from({ length: units }, (_, unit) => `unit-${unit}`);

const kustomization = (name: string, spec: object = {}) => ({
  apiVersion: `${group}/v1`,
  kind: 'Kustomization',
  metadata: { name, namespace: 'flux-system' },
  spec: {
    interval: '10m',
    path: `./units/${name}`,
    prune: true,
    sourceRef: { kind: 'GitRepository', name: 'flux-system' },
    ...spec,
  },
});

/** Each has a kustomization of its own, an image to change and a variable, so Kustomize runs for each. */
const unitOf = (name: string, unit: number) =>
  kustomization(name, {
    images: [{ name: `example.test/app-${unit * appsPerUnit}`, newTag: '1.0.1' }],
    postBuild: { substitute: { LEVEL: 'info' } },
  });

function estate(): Record<string, string> {
  const plain = benchmarkFiles({ apps: units * appsPerUnit });
  const spec = { mode: 'AllNamespaces', interpret: ['flux'] };
  const files: Record<string, string> = {
    [`${folder}/trimtab.json`]: JSON.stringify({
      apiVersion: 'trimtab.dev/v1',
      kind: 'Installation',
      metadata: { name: 'team' },
      spec,
    }),
  };
  for (const [file, text] of Object.entries(plain))
    if (file.startsWith('namespaces/')) files[`${folder}/${file}`] = text;
  for (const [unit, name] of names.entries()) {
    const own = Array.from({ length: appsPerUnit }, (_, index) => `app-${unit * appsPerUnit + index}.yaml`);
    for (const file of own)
      files[`units/${name}/${file}`] = plain[`apps/${file}`]!.replace('LOG_LEVEL: info', `LOG_LEVEL: \${LEVEL}`);
    files[`units/${name}/kustomization.yaml`] = kustomizationOf(Object.fromEntries(own.map((file) => [file, ''])));
    files[`${folder}/${name}.yaml`] = stringify(unitOf(name, unit));
  }
  return files;
}

export default async function (report: Report) {
  const size = `${units} Flux Kustomizations`;
  await onEmptyCluster(async (cluster) => {
    const repository = createRepository(estate());
    const [path, cache] = [join(repository.path, folder), emptyCache()];
    await timeTrimtab(cluster, ['apply', path, '--yes', '--no-wait'], cache);
    const plan = ['plan', path, '--detailed-exitcode'];
    const cold = await median(3, () => timeTrimtab(cluster, plan, emptyCache()));
    const warm = await median(5, () => timeTrimtab(cluster, plan, cache));
    const value = await buildsAfterCommit(cluster, repository);
    report({ name: `${size}, Apps built after a commit to one`, value, unit: 'builds', goal: { atMost: 1 } });

    const timeFlux = await handToFlux(cluster, repository);
    const flux = await median(3, timeFlux);
    const peer = '`flux diff kustomization` for each, two at a time,';
    compareWith(report, peer, `${size}, plan, no cache`, [cold, flux], 3);
    compareWith(report, peer, `${size}, plan, second run`, [warm, flux], 10);
  });

  await onEmptyCluster(async (cluster) => {
    const stage = await createStage(cluster, 'team', 0, { files: estate(), flags: [`--path=${folder}`] });
    const stop = new AbortController();
    try {
      await stage.start().then(stage.reachesHead);
      await measureRepair(await watchEdits(cluster, stop.signal), `${size} with 4,040 objects`, report);
      await measureIdling(stage, report);
    } finally {
      stop.abort();
      await stage.stop();
    }
  });
}

/** Counts the runs of the real kustomize. */
async function buildsAfterCommit(cluster: Cluster, repository: GitRepository): Promise<number> {
  const counter = createFolder({ runs: '' });
  counter.write({
    kustomize: `#!/bin/sh\necho >>${counter.path}/runs\nexec ${await pinnedProgramPath('kustomize')} "$@"\n`,
  });
  chmodSync(join(counter.path, 'kustomize'), 0o755);
  const options = { cluster, cache: emptyCache(), env: { PATH: `${counter.path}:${process.env.PATH}` } };
  const plan = () => timedTrimtab(['plan', join(repository.path, folder)], options);
  await plan();
  counter.write({ runs: '' });
  const file = 'units/unit-7/app-70.yaml';
  repository.commit({ [file]: repository.read(file).replace('NAME: app-70', 'NAME: renamed') });
  if (!(await plan()).stdout.includes('renamed')) throw new Error('The plan lacks the change.');
  repository.git('reset', '--hard', 'HEAD~1');
  return counter.read('runs').length;
}

/** Makes the objects Flux's, as its controller would, and gives a way to time all its diffs, which then find nothing. */
async function handToFlux(cluster: Cluster, { path }: GitRepository): Promise<() => Promise<number>> {
  const flux = await pinnedProgramPath('flux');
  const about = (name: string) => [
    'kustomization',
    name,
    `--path=${path}/units/${name}`,
    `--kustomization-file=${path}/${folder}/${name}.yaml`,
  ];
  await cluster.client.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'flux-system' } });
  await cluster.client.apply(openDefinition(group, 'Kustomization'));
  await settle();
  const twoAtATime = pLimit(2);
  await twoAtATime.map(names, async (name, unit) => {
    const { stdout } = await execa(flux, ['build', ...about(name), '--dry-run']);
    const objects = parseAllDocuments(stdout).flatMap((document) => document.toJS() ?? []);
    await Promise.all(objects.map((object) => cluster.client.apply(object, { manager: 'kustomize-controller' })));
    await cluster.client.apply(unitOf(name, unit));
  });
  return () =>
    secondsOf(() => twoAtATime.map(names, (name) => timed(flux, ['diff', ...about(name), ...fluxFlags(cluster)])));
}
