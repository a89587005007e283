// What people run today to see whether a cluster is as the estate says: a diff for each App, two at a time.
import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import pLimit from 'p-limit';
import { pinnedProgramPath } from '../src/programs/index.ts';
import { key } from '../test/source/encrypting.ts';
import { namespace } from '../test/support/manifests.ts';
import { openDefinition } from '../test/support/operators.ts';
import { createFolder } from '../test/support/repository.ts';
import { scratchFolder } from '../test/support/scratch.ts';
import type { Cluster } from '../test/support/start-cluster.ts';
import { secondsOf } from './agent-stage.ts';
import { fluxFlags, settle } from './contenders.ts';
import type { Overlay } from './estate.ts';
import { objectsIn } from './floor.ts';
import { timed } from './timing.ts';

/** `sops decrypt`, then `kustomize build` piped to kubectl. */
export async function timeKustomizeAndKubectl({ kubeconfig }: Cluster, repository: string, overlays: Overlay[]) {
  const [sops, kustomize, kubectl] = await Promise.all(
    (['sops', 'kustomize', 'kubectl'] as const).map(pinnedProgramPath),
  );
  const copy = createFolder().path;
  cpSync(repository, copy, { recursive: true, filter: (path) => !path.endsWith('.git') });
  const flags = [`--kubeconfig=${kubeconfig}`, `--cache-dir=${join(scratchFolder(), 'kubectl')}`];
  const diff = async ({ path, sealedFile }: Overlay) => {
    if (sealedFile) {
      const { stdout } = await execa(sops!, ['decrypt', join(repository, path, sealedFile)], {
        env: { SOPS_AGE_KEY: key },
      });
      writeFileSync(join(copy, path, sealedFile), stdout);
    }
    await execa(kustomize!, ['build', join(copy, path)]).pipe(kubectl!, [
      ...['diff', '--server-side', '--force-conflicts', '-f-'],
      ...flags,
    ]);
  };
  return secondsOf(() => pLimit(2).map(overlays, diff));
}

/** Makes the objects Flux's, as its controller would, and times its diffs. Flux does not decrypt, and compares only a Secret's keys. */
export async function timeFlux(cluster: Cluster, repository: string, overlays: Overlay[]) {
  const [flux, group] = [await pinnedProgramPath('flux'), 'kustomize.toolkit.fluxcd.io'];
  const kustomizationOf = ({ name, path }: Overlay) => ({
    apiVersion: `${group}/v1`,
    kind: 'Kustomization',
    metadata: { name, namespace: 'flux-system' },
    spec: { interval: '10m', path: `./${path}`, prune: true, sourceRef: { kind: 'GitRepository', name: 'estate' } },
  });
  const units = createFolder(Object.fromEntries(overlays.map((one) => [`${one.name}.yaml`, kustomizationOf(one)])));
  const about = ({ name, path }: Overlay) => [
    ...['kustomization', name],
    `--path=${join(repository, path)}`,
    `--kustomization-file=${units.path}/${name}.yaml`,
  ];
  await cluster.client.apply(namespace('flux-system'));
  await cluster.client.apply(openDefinition(group, 'Kustomization'));
  await settle();
  const twoAtATime = pLimit(2);
  await twoAtATime.map(overlays, async (overlay) => {
    const { stdout } = await execa(flux, ['build', ...about(overlay), '--dry-run']);
    const objects = objectsIn([stdout]).map((object) =>
      object.kind === 'Secret' ? { apiVersion: 'v1', kind: 'Secret', metadata: object.metadata } : object,
    );
    await Promise.all(objects.map((object) => cluster.client.apply(object, { manager: 'kustomize-controller' })));
    await cluster.client.apply(kustomizationOf(overlay));
  });
  await settle();
  return secondsOf(() =>
    twoAtATime.map(overlays, (one) => timed(flux, ['diff', ...about(one), ...fluxFlags(cluster)])),
  );
}
