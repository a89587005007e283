import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseAllDocuments } from 'yaml';
import { pinnedProgramPath, programsFolder } from '../src/programs/index.ts';
import { createFolder, createRepository } from '../test/support/repository.ts';
import { scratchFolder } from '../test/support/scratch.ts';
import { type Cluster, startCluster } from '../test/support/start-cluster.ts';
import { trimtabPath } from '../test/support/trimtab.ts';
import type { Report } from './run.ts';
import { timed } from './timing.ts';

type Files = Record<string, string>;
type Server = Pick<Cluster, 'kubeconfig'>;

export const emptyCache = () => mkdtempSync(join(scratchFolder(), 'cache-'));

/** A server that has just become ready, or been given CRDs, is still busy building its caches. */
export const settle = () => sleep(3000);

export async function onEmptyCluster<T>(use: (cluster: Cluster) => Promise<T>): Promise<T> {
  const cluster = await startCluster({ controllers: false });
  await settle();
  return use(cluster).finally(() => cluster.stop());
}

export function timeTrimtab(
  { kubeconfig }: Server,
  args: string[],
  cache: string,
  nodeFlags: string[] = [],
): Promise<number> {
  const env = { KUBECONFIG: kubeconfig, XDG_CACHE_HOME: cache, TRIMTAB_PROGRAMS_DIR: programsFolder() };
  return timed(process.execPath, [...nodeFlags, trimtabPath, ...args], { env });
}

export function compareWith(report: Report, peer: string, what: string, [ours, theirs]: [number, number], atLeast = 2) {
  const name = `${what}: ${ours.toFixed(2)} s; ${peer} ${theirs.toFixed(2)} s`;
  report({ name, value: theirs / ours, unit: 'x', goal: { atLeast } });
}

/** kubectl applies files in the order given, so the namespaces come first. Its discovery cache stays warm. */
export async function timeKubectl(
  { kubeconfig }: Server,
  verb: 'apply' | 'diff',
  path: string,
  { findsChanges = false, folders = ['namespaces', 'apps'] } = {},
): Promise<number> {
  const files = folders.flatMap((folder) => ['--filename', join(path, folder)]);
  const flags = [
    '--server-side',
    '--force-conflicts',
    '--kubeconfig',
    kubeconfig,
    '--cache-dir',
    join(scratchFolder(), 'kubectl'),
  ];
  return timed(await pinnedProgramPath('kubectl'), [verb, ...files, ...flags], {}, Number(findsChanges));
}

export function kustomizationOf(files: Files): string {
  const resources = Object.keys(files).map((file) => `- ${file}\n`);
  return `apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\nresources:\n${resources.join('')}`;
}

export const fluxFlags = ({ kubeconfig }: Server) => [
  `--kubeconfig=${kubeconfig}`,
  '--kube-api-qps=10000',
  '--kube-api-burst=10000',
  '--progress-bar=false',
  `--cache-dir=${scratchFolder()}/flux`,
];

/** Makes the objects Flux's, as its controller would, and gives a way to time its diff, which then finds nothing. */
export async function prepareFlux(cluster: Cluster, files: Files): Promise<(timeout?: number) => Promise<number>> {
  const group = 'kustomize.toolkit.fluxcd.io';
  const definition = {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `kustomizations.${group}` },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind: 'Kustomization', plural: 'kustomizations' },
      versions: [
        {
          name: 'v1',
          served: true,
          storage: true,
          schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
        },
      ],
    },
  };
  await cluster.client.apply(definition);
  for (const text of Object.values(files)) {
    const objects = parseAllDocuments(text).map((document) => document.toJS());
    for (const { metadata } of objects)
      metadata.labels = { ...metadata.labels, [`${group}/name`]: 'bench', [`${group}/namespace`]: 'default' };
    await Promise.all(objects.map((object) => cluster.client.apply(object, { manager: 'kustomize-controller' })));
  }
  const spec = { interval: '10m', path: './', prune: true, sourceRef: { kind: 'GitRepository', name: 'bench' } };
  const kustomization = {
    apiVersion: `${group}/v1`,
    kind: 'Kustomization',
    metadata: { name: 'bench', namespace: 'default' },
    spec,
  };
  await cluster.client.apply(kustomization);
  const unit = createFolder({ 'unit.yaml': kustomization });
  const { path } = createRepository({ ...files, 'kustomization.yaml': kustomizationOf(files) });
  const args = [
    'diff',
    'kustomization',
    'bench',
    '--namespace=default',
    `--path=${path}`,
    `--kustomization-file=${unit.path}/unit.yaml`,
  ];
  const flux = await pinnedProgramPath('flux');
  return (timeout) =>
    timed(flux, [...args, ...fluxFlags(cluster)], {
      timeout: timeout && Math.round(timeout * 1000),
      killSignal: 'SIGKILL',
    });
}
