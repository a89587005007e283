// What the scanners' tests and benchmark share.
import { chmodSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import type { KubeClient } from '../../src/kube/client.ts';
import { pinnedProgramPath } from '../../src/programs/index.ts';
import { writeAdvisoryDatabase } from './advisory-database.ts';
import { manifest } from './manifests.ts';
import { createFolder } from './repository.ts';

export const reportApi = 'aquasecurity.github.io/v1alpha1';
/** Has the shape of a GitHub token, and is none. */
export const madeUpToken = `ghp_${'a1B2c3D4e5F6'.repeat(3)}`;
export const leakyFiles = { 'app/.env': `ABOVE=neighbour-above\nBESIDE=neighbour-beside TOKEN=${madeUpToken}\n` };

export const scanners = (spec: object = {}) => manifest('trimtab.dev/v1', 'Scanners', 'default', { spec });

/**
 * The real trivy behind a script that logs each run, with a database of made-up advisories. The script stands in for a
 * download: it copies that database, and notes the login that it was given.
 */
export async function watchedTrivy() {
  const folder = createFolder({ runs: '' });
  const database = join(folder.path, 'db');
  const script = `#!/bin/sh
echo "$*" >> '${folder.path}/runs'
case "$*" in *--download-*)
  for cache; do :; done
  cat "$DOCKER_CONFIG/config.json" >> '${folder.path}/runs'; echo >> '${folder.path}/runs'
  exec cp -R '${database}' "$cache"
esac
exec '${await pinnedProgramPath('trivy')}' "$@"
`;
  folder.write({ 'bin/trivy': script });
  chmodSync(join(folder.path, 'bin/trivy'), 0o755);
  writeAdvisoryDatabase(database);
  return {
    database,
    env: { PATH: `${join(folder.path, 'bin')}${delimiter}${process.env.PATH}`, TRIMTAB_TRIVY_DATABASE: database },
    /** The command lines since the last call. */
    takeRuns() {
      const runs = folder.read('runs').split('\n').filter(Boolean);
      folder.write({ runs: '' });
      return runs;
    },
  };
}

export function reportsOf(client: KubeClient, kind: string, namespace?: string) {
  return client.list<any>({ apiVersion: reportApi, kind: `${kind}Report` }, { namespace });
}

export function reportOf(client: KubeClient, kind: string, namespace: string | undefined, name: string) {
  return client.get<any>({ apiVersion: reportApi, kind: `${kind}Report`, namespace, name });
}

interface Workload {
  /** What the pod's status says that it runs. */
  digest?: string;
  pod?: object;
  labels?: object;
}

/** A ReplicaSet with one running pod, for a cluster without controllers. */
export async function runWorkload(
  client: KubeClient,
  namespace: string,
  name: string,
  image: string,
  more: Workload = {},
) {
  const labels = { app: name, ...more.labels };
  const spec = { containers: [{ name: 'app', image }], ...more.pod };
  const owner = await client.create<any>(
    manifest('apps/v1', 'ReplicaSet', name, {
      metadata: { namespace, labels },
      spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
    }),
  );
  const ownerReferences = [
    { apiVersion: 'apps/v1', kind: 'ReplicaSet', name, uid: owner.metadata.uid, controller: true },
  ];
  const pod = await client.create<any>(
    manifest('v1', 'Pod', `${name}-1`, { metadata: { namespace, labels, ownerReferences }, spec }),
  );
  if (more.digest) {
    const imageID = `${image.replace(/:[^:/]+$/, '')}@${more.digest}`;
    const status = {
      phase: 'Running',
      containerStatuses: [{ name: 'app', image, imageID, ready: true, restartCount: 0 }],
    };
    await client.update({ ...pod, status }, { subresource: 'status' });
  }
  return owner;
}

/** Without controllers, nothing else makes the ServiceAccount that a pod needs. */
export async function createNamespace(client: KubeClient, name: string) {
  await client.apply(manifest('v1', 'Namespace', name));
  await client.apply(manifest('v1', 'ServiceAccount', 'default', { metadata: { namespace: name } }));
}
