import { Watch } from '../../src/kube/watch.ts';
import { nodePolicy, policyPath, startFleet } from '../node-policies/fleet.ts';
import { createGitSecret } from '../support/agent.ts';
import type { Cluster } from '../support/cluster.ts';
import { serveGit } from '../support/git-server.ts';
import { claim, configMap, installation, job, manifest } from '../support/manifests.ts';
import { planted } from '../support/random-changes.ts';
import { createRepository } from '../support/repository.ts';

export const home = { installation: 'chaos', namespace: 'chaos' };
export const nodeNames = ['one', 'two', 'three', 'four'];

/** What a commit decides. */
export interface Wish {
  manifests: any[];
  claims: string[];
  /** A new value is a new revision of the chart, whose hook must then run once. */
  release: number;
  cloudPolicy: 'edge' | 'strict';
}

const chart = {
  'chart/Chart.yaml': { apiVersion: 'v2', name: 'store', version: '1.0.0' },
  'chart/templates/login.yaml': manifest('v1', 'Secret', 'store', {
    stringData: { password: `${planted}{{ randAlphaNum 12 }}` },
  }),
  'chart/templates/settings.yaml': configMap('store', { release: 'r{{ .Values.release }}' }),
  'chart/templates/migrate.yaml': {
    ...job('migrate'),
    metadata: {
      name: 'migrate',
      annotations: { 'helm.sh/hook': 'pre-install,pre-upgrade', release: 'r{{ .Values.release }}' },
    },
  },
};

function filesFor({ manifests, claims, release, cloudPolicy }: Wish) {
  const helmChart = manifest('trimtab.dev/v1', 'HelmChart', 'store', {
    spec: { chart: 'chart', namespace: home.namespace, values: { release } },
  });
  return {
    'manifests.yaml': manifests,
    'claims.yaml': claims.map((name) => claim(name)),
    'declarations.yaml': [
      installation(home.installation, {
        mode: 'OwnNamespace',
        namespace: home.namespace,
        sync: { interval: '2s', timeout: '20s' },
      }),
      nodePolicy('games', { nodeSelector: 'pool=game', securityPolicy: policyPath(cloudPolicy) }),
      helmChart,
    ],
  };
}

/** A repository, a cloud and a cluster with bystanders in it, and a record of what happens to them. */
export async function createWorld({ client }: Cluster, first: Wish) {
  const { namespace } = home;
  await createGitSecret(client, home, { token: `${planted}token` });
  const fleet = await startFleet(client);
  for (const name of nodeNames) await fleet.addNode(name, { pool: 'game' });
  await fleet.addNode('bystander', { pool: 'other' });
  fleet.tamper('bystander', 'theirs');
  const labels = { 'trimtab.dev/installation': home.installation };
  await client.create(configMap('bystander', {}, { metadata: { namespace, labels } }), { manager: 'some-operator' });

  const repository = createRepository({ ...chart, ...filesFor(first) });
  const git = await serveGit(repository.path);
  const over = new AbortController();
  const destroyed: string[] = [];
  const hookRuns: string[] = [];
  const follow = (
    apiVersion: string,
    kind: string,
    select: (object: any) => unknown,
    onChange: (key: string, now: any, before: any) => unknown,
  ) => new Watch(client, { apiVersion, kind }, { namespace, signal: over.signal, select, onChange }).ready;
  const survival = ({ metadata }: any) => `${metadata.uid} ${metadata.deletionTimestamp}`;
  const mourn = (key: string, _: unknown, before: unknown) => before && destroyed.push(key);
  await Promise.all([
    follow('v1', 'PersistentVolumeClaim', survival, mourn),
    follow('v1', 'ConfigMap', (object) => (object.metadata.name === 'bystander' ? survival(object) : undefined), mourn),
    // A new generated password would lock the chart's database.
    follow('v1', 'Secret', ({ metadata, data }) => (metadata.name === 'store' ? data.password : undefined), mourn),
    follow(
      'batch/v1',
      'Job',
      ({ metadata }) => [metadata.uid, metadata.annotations.release],
      (_, now) => now && hookRuns.push(now[1]),
    ),
  ]);

  return {
    fleet,
    repository,
    git,
    destroyed,
    hookRuns,
    commit: (wish: Wish) => repository.commit(filesFor(wish)),
    async stop() {
      over.abort();
      git.close();
      await fleet.stop();
    },
  };
}
