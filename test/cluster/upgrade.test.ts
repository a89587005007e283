// The changelog's upgrade, from the agent of release 0.1.0, while commits and admission requests keep coming.
import { afterAll, afterEach, beforeAll, expect, test, vi } from 'vitest';
import { Watch } from '../../src/kube/watch.ts';
import { agentLabel } from '../../src/model/agent.ts';
import { pinnedProgramPath } from '../../src/programs/index.ts';
import { listHistory } from '../../src/state/history.ts';
import { hasRun, resultsOf, surplusOf } from '../../src/state/history-entry.ts';
import { readOverview } from '../../src/state/overview.ts';
import { decodeRecord } from '../../src/state/record.ts';
import { configMapKind } from '../../src/state/stored.ts';
import { inNamespace, manifest } from '../support/manifests.ts';
import { agentImage, type NodeCluster, startNodeCluster } from '../support/node-cluster.ts';
import { createFolder, createRepository } from '../support/repository.ts';
import { spawnTrimtab, trimtab } from '../support/trimtab.ts';
import { buildOf, firstRelease } from '../upgrade/old-build.ts';
import { counter, files, loadOldImage, oldImage } from '../upgrade/on-node.ts';
import { configMap, underWrites } from '../webhooks/fixtures.ts';

const patiently = { timeout: 120_000, interval: 250 };
const installationRef = { installation: 'test', namespace: 'trimtab-system' };
const { namespace } = installationRef;
const repository = createRepository(files);
const stopped = new AbortController();
let node: NodeCluster;

const overview = () => readOverview(node.client, installationRef);
const list = async (...args: string[]) => JSON.parse(await node.kubectl('get', ...args, '-ojson')).items as any[];
const agentPods = () =>
  node.client.list<any>({ apiVersion: 'v1', kind: 'Pod' }, { namespace, labelSelector: agentLabel });

async function succeed(args: string[], binary?: string) {
  const { exitCode, stdout, stderr } = await trimtab(args, { cluster: node, binary });
  expect(exitCode, `trimtab ${args.join(' ')}\n${stdout}${stderr}`).toBe(0);
  return stdout;
}

/** Passes the Defaults, the validating webhook and the conversion webhook, with no second try. */
async function write(count: number) {
  const created = await node.client.create<any>(configMap('shop', `load-${count}`), { retries: 0 });
  if (created.data?.owner !== 'platform') throw new Error('The Defaults was not applied.');
  const person = manifest('shop.example.com/v2', 'Person', `load-${count}`, { spec: { quantity: count } });
  await node.client.create(inNamespace('shop', person), { retries: 0 });
}

/** Every version of a namespace's ConfigMaps from now on. Polling would miss a short wait for approval. */
async function recordVersions(options: { namespace: string; fieldSelector?: string }) {
  const versions: any[] = [];
  const onChange = (_: string, now: unknown) => void (now && versions.push(now));
  await new Watch(node.client, configMapKind, { ...options, select: (one) => one, onChange, signal: stopped.signal })
    .ready;
  return versions;
}

/** What a restart, a rotation, or another run of a hook would change. */
async function snapshot() {
  const kinds = 'pods,jobs,secrets,validatingwebhookconfigurations,mutatingwebhookconfigurations,crds';
  const objects = (await list(kinds, '--all-namespaces')).filter(
    ({ metadata }) => !metadata.labels?.[agentLabel] && !/\.(manifests|memo)-/.test(metadata.name),
  );
  return Object.fromEntries(
    objects.map(({ kind, metadata: { name, uid, deletionTimestamp }, data, webhooks, spec, status }) => [
      `${kind}/${name}`,
      {
        uid,
        deletionTimestamp,
        data,
        callers: webhooks?.map(({ clientConfig }: any) => clientConfig) ?? spec?.conversion,
        containers: status?.containerStatuses?.map(({ containerID }: any) => containerID),
      },
    ]),
  );
}

beforeAll(async () => {
  const programs = { helm: await pinnedProgramPath('helm') };
  const starting = startNodeCluster().then((started) => (node = started));
  const [oldBinary] = await Promise.all([buildOf(firstRelease), starting]);
  await Promise.all([loadOldImage(node, oldBinary, programs), node.loadAgentImage(programs)]);
  const { url } = await node.serveGit(repository.path);
  await succeed(['install', repository.path, `--repo=${url}`, `--image=${oldImage}`, '--yes'], oldBinary);

  let attempt = 0;
  await vi.waitFor(() => write(--attempt), patiently);
  await node.waitUntilHealthy({ apiVersion: 'apps/v1', kind: 'Deployment', namespace, name: 'trimtab-test' });
  // The old agent applies this once more, for the Defaults that it now serves.
  const counted = { ...configMapKind, namespace: 'shop', name: 'counter' };
  await vi.waitUntil(async () => (await node.client.get<any>(counted)).data.owner, patiently);
  const settled = { sync: 'synced', health: 'healthy', errors: [] };
  await vi.waitFor(async () => expect(await overview()).toMatchObject(settled), patiently);
}, 600_000);

afterEach(async ({ task }) => {
  if (task.result?.state !== 'fail') return;
  console.error(await node.kubectl('-n', namespace, 'logs', '-l', agentLabel, '--prefix', '--tail=50'));
});

afterAll(() => {
  stopped.abort();
  return node?.stop();
});

test('nothing restarts, rotates, waits for approval or is refused, and the history is whole', async () => {
  const before = await snapshot();
  expect(Object.keys(before)).toEqual(
    expect.arrayContaining(['Secret/store', 'Secret/hook-tls', 'Secret/trimtab-test-admission', 'Job/migrate']),
  );
  const oldPods = (await agentPods()).map(({ metadata }) => metadata.name);
  const state = await recordVersions({ namespace });
  const counters = await recordVersions({ namespace: 'shop', fieldSelector: 'metadata.name=counter' });
  const reachesHead = () => succeed(['status', '--wait', commits.at(-1)!, '--timeout=2m']);

  const commits = [repository.git('rev-parse', 'HEAD')];
  let committing: NodeJS.Timeout | undefined;
  const keepCommitting = () => {
    committing = setInterval(() => commits.push(repository.commit(counter(commits.length))), 1500);
  };
  const twoMoreSyncs = () => expect.poll(() => counters.length, patiently).toBeGreaterThan(counters.length + 1);
  const { writes, failures } = await underWrites(write, async () => {
    try {
      keepCommitting();
      await twoMoreSyncs();
      // Commits pause until install has planned: only from the followed commit does it also take rights away.
      clearInterval(committing);
      await reachesHead();
      const checkout = createFolder().path;
      repository.git('clone', '--quiet', '.', checkout);
      const install = spawnTrimtab(['install', checkout, `--image=${agentImage}`, '--yes'], { cluster: node });
      await Promise.race([install.exited, vi.waitUntil(() => install.stdout().includes('The agent:'), patiently)]);
      keepCommitting();
      const { exitCode, stdout, stderr } = await install.exited;
      expect(exitCode, stdout + stderr).toBe(0);
      expect.soft(stdout).toContain('no changes');
      expect.soft(stdout).not.toContain('create secret');

      const images = async () => (await agentPods()).map(({ spec }) => spec.containers[0].image);
      await expect.poll(images, patiently).toEqual([agentImage, agentImage]);
      await twoMoreSyncs();
    } finally {
      clearInterval(committing);
    }
    await reachesHead();
  });
  expect.soft(failures).toEqual([]);
  expect.soft(writes).toBeGreaterThan(100);
  await expect(node.client.create(configMap('shop', 'bad', { forbidden: 'yes' }))).rejects.toThrow('forbidden data');

  expect.soft(await overview()).toMatchObject({ image: agentImage, revision: commits.at(-1), health: 'healthy' });
  expect.soft(JSON.parse(await succeed(['plan', repository.path, '--format=json']))).toMatchObject({
    steps: [],
    problems: [],
  });
  expect.soft(await snapshot()).toEqual(before);
  expect.soft((await agentPods()).map(({ status }) => status.containerStatuses[0].restartCount)).toEqual([0, 0]);

  const records = (part: RegExp) =>
    state.filter(({ metadata }) => part.test(metadata.name)).map((object) => decodeRecord<any>(object));
  const statuses = records(/\.status$/);
  expect.soft(statuses.flatMap(({ pending }) => pending ?? [])).toEqual([]);
  expect.soft(statuses.flatMap(({ errors }) => errors)).toEqual([]);

  // The history keeps a limited number of entries, so a slow run has only the watch's copies of the oldest.
  const entries = [...new Map(records(/\.history\.\d+$/).map((entry) => [entry.number, entry])).values()];
  entries.sort((left, right) => left.number - right.number);
  expect.soft(entries.map(({ number }) => number)).toEqual(entries.map((_, index) => index + 1));
  const surplus = surplusOf(entries.toReversed());
  const kept = entries.filter((entry) => !surplus.includes(entry)).map(({ number }) => number);
  const listed = JSON.parse(await succeed(['history', '--format=json']));
  expect.soft(listed).toEqual(await listHistory(node.client, installationRef));
  expect.soft(listed.map(({ number }: any) => number).reverse()).toEqual(kept);

  // Each commit that reached the cluster has one entry, whichever release applied it, and nothing else was done.
  const since = entries.filter(({ revision }) => revision !== commits[0]);
  const done = since.flatMap((entry) =>
    resultsOf(entry)
      .filter(hasRun)
      .map(({ step }) => [step, entry.revision]),
  );
  expect.soft(done).toEqual(counters.slice(1).map(({ data }) => ['ConfigMap/shop/counter', commits[data.count]]));
  expect.soft(since.filter(({ outcome, unfinished }) => outcome === 'failed' || unfinished)).toEqual([]);
  expect.soft([since[0], since.at(-1)].map(({ by }) => oldPods.includes(by))).toEqual([true, false]);
});
