// The agent under random commits, hand edits and faults. `npm run test:faults` runs a thousand of them.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import type { Effect } from '../../src/sandbox/compute/faults.ts';
import { readOverview } from '../../src/state/overview.ts';
import { type Agent, startAgent } from '../support/agent.ts';
import { useCluster } from '../support/cluster.ts';
import { type Fault, startFaultyProxy } from '../support/faulty-proxy.ts';
import { anyEdit, anyManifests, editByHand, planted } from '../support/random-changes.ts';
import { createFolder } from '../support/repository.ts';
import { trimtab } from '../support/trimtab.ts';
import { createWorld, home, nodeNames, type Wish } from './world.ts';

const wanted = Number(process.env.TRIMTAB_FAULTS ?? 40);
const seed = Number(process.env.TRIMTAB_SEED ?? 20270102);
const cluster = useCluster({ nodes: [] });

const anyApiFault = fc.constantFrom<Fault>('drop', 'lose-answer', 429, 500, 503, { delay: 400 });
const anyCloudFault = fc.constantFrom<Effect>(
  { type: 'refuse', status: 503, reason: 'backendError' },
  { type: 'refuse', status: 429, reason: 'rateLimitExceeded' },
  { type: 'lose-answer' },
);
const anyRound = fc.record({
  manifests: anyManifests,
  claims: fc.subarray(['data', 'logs']),
  upgrades: fc.boolean(),
  cloudPolicy: fc.constantFrom('edge' as const, 'strict' as const),
  // What somebody deleted and made again is theirs, and would look like an orphan.
  edits: fc.array(
    anyEdit.filter(({ edit }) => edit !== 'recreate'),
    { maxLength: 3 },
  ),
  tampered: fc.constantFrom(...nodeNames),
  /** For the agent's next requests, in turn. */
  api: fc.array(fc.oneof(anyApiFault, fc.constant(undefined), fc.constant(undefined), fc.constant(undefined)), {
    minLength: 80,
    maxLength: 120,
  }),
  cloud: fc.array(anyCloudFault, { maxLength: 3 }),
  gitOutage: fc.boolean(),
  cutsWatches: fc.boolean(),
  /** The agent is killed as it sends this write. */
  killAt: fc.option(fc.integer({ min: 1, max: 12 }), { nil: undefined, freq: 3 }),
});

test(`${wanted} faults leave nothing lost, orphaned, repeated or leaked`, async () => {
  const rounds = fc.sample(anyRound, { seed, numRuns: wanted });
  const wishOf = (round: (typeof rounds)[number], release: number): Wish => ({ ...round, release });
  let wish = wishOf(rounds[0]!, 0);
  let played = 0;
  const world = await createWorld(cluster, wish);
  const struck: Record<string, number> = {};
  const strike = (kind: string) => Object.assign(struck, { [kind]: (struck[kind] ?? 0) + 1 });
  const total = () => Object.values(struck).reduce((sum, count) => sum + count, 0);

  let script: (Fault | undefined)[] = [];
  let writesLeft: number | undefined;
  let death: Promise<unknown> | undefined;
  const proxy = await startFaultyProxy(cluster, ({ method, url }) => {
    const isWrite = method !== 'GET' && !/dryRun|leases/.test(url!);
    if (isWrite && writesLeft !== undefined && --writesLeft === 0) {
      strike('agent killed');
      death = agent.stop('SIGKILL');
      return undefined;
    }
    const fault = script.shift();
    if (fault) strike(`API ${typeof fault === 'object' ? 'delay' : fault}`);
    return fault;
  });

  let cloudScript: Effect[] = [];
  world.fleet.compute.onRequest = () => {
    const fault = cloudScript.shift();
    if (!fault) return;
    strike('cloud');
    world.fleet.compute.faults.inject({ ...fault, times: 1 });
  };

  const cache = createFolder().path;
  const options = { cluster, cache, env: world.fleet.env };
  const outputs: string[] = [];
  const agents: Agent[] = [];
  const start = async () => {
    agents.push(
      await startAgent(
        [
          `--repo=${world.git.url}`,
          `--installation=${home.installation}`,
          `--namespace=${home.namespace}`,
          `--work-dir=${createFolder().path}`,
          '--log-level=debug',
        ],
        { ...options, cluster: proxy },
      ),
    );
    return agents.at(-1)!;
  };
  let agent = await start();
  onTestFinished(async ({ task }) => {
    await agent.stop();
    if (task.result?.state === 'fail')
      console.error(
        agent
          .stderr()
          .replace(/.*A pass has ended.*\n/g, '')
          .slice(-6000),
      );
    proxy.stop();
    await world.stop();
  });
  const run = async (...args: string[]) => {
    const result = await trimtab(args, options);
    outputs.push(result.stdout, result.stderr);
    return result;
  };

  /** What is left to do, but for claims that nobody agrees to delete. A person allows whatever else is held. */
  async function unfinished(commit: string) {
    const { pending, revision, errors } = await readOverview(cluster.client, home);
    const allowed = pending?.held.filter(({ step }) => !step.startsWith('PersistentVolumeClaim/')) ?? [];
    if (allowed.length > 0)
      await run('approve', pending!.digest, '-n', home.namespace, ...allowed.map(({ step }) => `--allow=${step}`));
    if (revision !== commit) return [{ round: played, revision, pending, errors }];
    const { steps, problems } = JSON.parse(
      (await run('plan', world.repository.path, '--exhaustive', '--format=json')).stdout,
    );
    return [
      ...problems,
      ...steps
        .filter(({ action, target }: any) => !(action === 'delete' && target.kind === 'PersistentVolumeClaim'))
        .map(({ id, diff }: any) => `${id}\n${diff}`),
    ];
  }

  async function settle(commit: string) {
    await expect.poll(() => unfinished(commit), { timeout: 180_000, interval: 500 }).toEqual([]);
    const labelSelector = `trimtab.dev/installation=${home.installation}`;
    const kinds = [
      ['v1', 'ConfigMap'],
      ['v1', 'Secret'],
      ['v1', 'Service'],
      ['apps/v1', 'Deployment'],
    ] as const;
    const lists = await Promise.all(
      kinds.map(([apiVersion, kind]) =>
        cluster.client.list({ apiVersion, kind }, { namespace: home.namespace, labelSelector }),
      ),
    );
    const names = (objects: any[]) => objects.map(({ kind, metadata }) => `${kind}/${metadata.name}`);
    expect(names(lists.flat()).sort()).toEqual(
      [...names(wish.manifests), 'ConfigMap/bystander', 'ConfigMap/store', 'Secret/store'].sort(),
    );
    expect([...nodeNames, 'bystander'].map((name) => world.fleet.carried(name))).toEqual([
      ...nodeNames.map(() => wish.cloudPolicy),
      'theirs',
    ]);
    expect(world.destroyed).toEqual([]);
    expect(world.hookRuns).toEqual(Array.from({ length: wish.release + 1 }, (_, release) => `r${release}`));
    outputs.push(await (await fetch(`${agent.url}/metrics`)).text());
  }

  await settle(world.repository.git('rev-parse', 'HEAD'));
  while (total() < wanted || !struck['agent killed']) {
    const round = rounds[++played]!;
    [script, writesLeft, world.git.down] = [[...round.api], round.killAt, round.gitOutage];
    cloudScript = [...round.cloud];
    if (round.cutsWatches && proxy.cutWatches() > 0) strike('watches cut');
    if (round.gitOutage) strike('git outage');
    world.fleet.tamper(round.tampered);
    // The agent may get to the object between the person's read and write.
    for (const edit of round.edits)
      await editByHand(cluster.client, home.namespace, wish.manifests, edit).catch(() => {});
    wish = wishOf(round, wish.release + Number(round.upgrades));
    const commit = world.commit(wish);
    await agent.hook().catch(() => {});
    await sleep(500);
    world.git.down = false;

    await expect.poll(() => death !== undefined || script.length === 0, { timeout: 180_000 }).toBe(true);
    [writesLeft, cloudScript] = [undefined, []];
    if (death) agent = await death.then(start);
    death = undefined;
    await settle(commit);
  }

  const history = JSON.parse((await run('history', '-n', home.namespace, '--format=json')).stdout);
  for (const { number } of history) await run('history', String(number), '-n', home.namespace, '--format=json');
  const cached = readdirSync(cache, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const everything = [
    ...outputs,
    ...agents.map(({ stderr }) => stderr()),
    ...cached.map(({ parentPath, name }) => readFileSync(join(parentPath, name), 'latin1')),
    await cluster.kubectl('get', 'events,configmaps,leases', '-n', home.namespace, '-o', 'json'),
  ].join('\n');
  expect(history.length).toBeGreaterThan(0);
  for (const spelling of [planted, btoa(planted)]) expect(everything.includes(spelling), spelling).toBe(false);
  console.log(`${total()} faults in ${played} rounds, seed ${seed}:`, struck);
}, 3_600_000);
