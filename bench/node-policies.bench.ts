// Against the Compute Engine stand-in, with 50 ms added to a request and 2 s to an operation.
import pRetry from 'p-retry';
import { Watch } from '../src/kube/watch.ts';
import { type Fleet, installation, nodePolicy, nodeRef, policyPath, startFleet } from '../test/node-policies/fleet.ts';
import { createRepository } from '../test/support/repository.ts';
import { type Cluster, startCluster } from '../test/support/start-cluster.ts';
import { spawnTrimtab } from '../test/support/trimtab.ts';
import { timedTrimtab } from './command.ts';
import type { Report } from './run.ts';

interface Bench {
  cluster: Cluster;
  fleet: Fleet;
  path: string;
  report: Report;
}

const zones = ['europe-west1-b', 'europe-west1-c', 'europe-west1-d'];
const median = (values: number[]): number => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)]!;

export default async function (report: Report): Promise<void> {
  const cluster = await startCluster({ controllers: false, nodes: [] });
  const fleet = await startFleet(cluster.client);
  Object.assign(fleet.compute, { latency: 50, operationTime: 2000 });
  const { path } = createRepository({
    'installation.yaml': installation('bench', { interval: '1h' }),
    'games.yaml': nodePolicy('games', { nodeSelector: 'pool=game', securityPolicy: policyPath('edge') }),
  });
  try {
    const bench = { cluster, fleet, path, report };
    await addNodes(fleet, 0, 500);
    await attachToAll(bench);
    await addNodes(fleet, 500, 5000);
    await planAll(bench);
    await joinNodes(bench);
  } finally {
    await Promise.all([fleet.compute.stop(), cluster.stop()]);
  }
}

function addNodes(fleet: Fleet, from: number, to: number): Promise<unknown> {
  const numbers = Array.from({ length: to - from }, (_, index) => from + index);
  return Promise.all(numbers.map((n) => fleet.addNode(`gke-game-${n}`, { pool: 'game' }, { zone: zones[n % 3] })));
}

function timed({ cluster, fleet }: Bench, args: string[]): Promise<{ seconds: number; stdout: string }> {
  fleet.requests.length = 0;
  return timedTrimtab(args, { cluster, env: fleet.env });
}

async function attachToAll(bench: Bench): Promise<void> {
  const { fleet, path, report } = bench;
  const { seconds } = await timed(bench, ['apply', path, '--yes']);
  const awaited = new Set(fleet.requests.filter(({ call }) => call === 'zoneOperations.wait').map(({ path }) => path));
  const attached = [...fleet.compute.resources.instances.values()].filter(({ name }) => fleet.carried(name) === 'edge');
  report({ name: 'Attach to 500 nodes', value: seconds, unit: 's', goal: { atMost: 30 } });
  const confirmed = Math.min(awaited.size, attached.length);
  report({ name: 'Attachments confirmed', value: confirmed, unit: 'operations', goal: { atLeast: 500 } });
}

async function planAll(bench: Bench): Promise<void> {
  const times: number[] = [];
  for (let run = 0; run < 3; run++) {
    const { seconds, stdout } = await timed(bench, ['plan', bench.path, '--format', 'json']);
    if (JSON.parse(stdout).steps.length !== 4500) throw new Error('The plan does not attach to the 4,500 new nodes.');
    times.push(seconds);
  }
  bench.report({
    name: 'Plan 5,000 nodes in 3 zones, 4,500 steps',
    value: median(times),
    unit: 's',
    goal: { atMost: 3 },
  });
  bench.report({
    name: 'Cloud reads of that plan',
    value: bench.fleet.requests.length,
    unit: 'requests',
    goal: { atMost: 20 },
  });
}

/** From the moment that a watch of our own sees the Node, to the arrival of the agent's request. */
async function joinNodes({ cluster, fleet, path, report }: Bench): Promise<void> {
  for (const vm of fleet.compute.resources.instances.values()) {
    fleet.compute.resources.preparePolicyChange(vm, policyPath('edge'), ['nic0'])();
  }
  const seenAt = new Map<string, number>();
  const watching = new AbortController();
  const watch = new Watch(cluster.client, nodeRef(''), {
    labelSelector: 'joins',
    signal: watching.signal,
    select: () => true,
    onChange: (key) => seenAt.set(key, Date.now()),
  });
  const agent = spawnTrimtab(['agent', '--repo', path], { cluster, env: fleet.env });
  const join = async (name: string): Promise<number> => {
    await fleet.addNode(name, { pool: 'game', joins: 'later' });
    const requestedAt = (): number => {
      const request = fleet.writes().find(({ path }) => path.includes(`/${name}/`));
      if (!request) throw new Error(`${name} got no policy. ${agent.stderr()}`);
      return request.at;
    };
    return (await pRetry(requestedAt, { retries: 120, factor: 1, minTimeout: 500 })) - seenAt.get(`Node/${name}`)!;
  };
  try {
    await watch.ready;
    // The first one waits for the agent to start. Each of the others joins while an earlier operation is running.
    await join('gke-game-first');
    const delays: number[] = [];
    for (let n = 0; n < 5; n++) delays.push(await join(`gke-game-new-${n}`));
    const name = "A new node's watch event to its attach request, among 5,000 nodes";
    report({ name, value: median(delays), unit: 'ms', goal: { atMost: 500 } });
  } finally {
    watching.abort();
    await agent.stop();
  }
}
