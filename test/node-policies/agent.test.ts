import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { nodeOf } from '../../src/sandbox/compute/index.ts';
import { type Agent, startAgent } from '../support/agent.ts';
import { useCluster } from '../support/cluster.ts';
import { createRepository } from '../support/repository.ts';
import { trimtab } from '../support/trimtab.ts';
import { type Fleet, installation, nodePolicy, nodeRef, policyPath, startFleet } from './fleet.ts';

const cluster = useCluster({ controllers: false, nodes: [] });
const game = { pool: 'game' };
const games = (policy: string) =>
  nodePolicy('games', { nodeSelector: 'pool=game', securityPolicy: policyPath(policy) });
const repository = createRepository({ 'games.yaml': games('edge') });
let fleet: Fleet;
let agent: Agent;

beforeAll(async () => {
  fleet = await startFleet(cluster.client);
  await fleet.addNode('first', game);
});
afterEach(() => agent.stop());
afterAll(() => fleet.stop());

/** Applies the settings by hand, commits `later`, and starts the agent on that. */
async function runAgent(sync: object, later = {}) {
  repository.commit({ 'installation.yaml': installation('prod', sync), 'games.yaml': games('edge') });
  const options = { cluster, env: fleet.env };
  expect(await trimtab(['apply', repository.path, '--yes', '--allow', 'loosened-safeguard'], options)).toMatchObject({
    exitCode: 0,
  });
  repository.commit(later);
  agent = await startAgent([`--repo=${repository.path}`], options);
}

const metrics = () => fetch(`${agent.url}/metrics`).then((response) => response.text());
const status = async () => (await trimtab(['status'], { cluster })).stdout;

test('follows nodes on their watch events while a commit awaits approval, and ignores heartbeats', async () => {
  await runAgent({ interval: '1h', approval: 'manual' }, { 'games.yaml': games('strict') });
  await expect.poll(metrics).toContain('trimtab_node_policy_matched_nodes');

  await fleet.addNode('joined', game);
  await expect.poll(() => fleet.carried('joined')).toBe('edge');

  const { id } = fleet.createVm('joined');
  await cluster.client.patch(nodeRef('joined'), {
    metadata: { annotations: { 'container.googleapis.com/instance_id': id } },
  });
  await expect.poll(() => fleet.carried('joined')).toBe('edge');

  await fleet.relabel('joined', { pool: 'web' });
  await expect.poll(() => fleet.carried('joined')).toBeUndefined();

  await fleet.addNode('private', game, { networkInterfaces: [{}] });
  await expect.poll(metrics).toMatch(/unprotected_nodes\{.*reason="no-external-address".*\} 1/);
  await expect.poll(status).toContain('private unprotected (no external address)');

  fleet.requests.length = 0;
  for (let beat = 0; beat < 5; beat++) {
    const conditions = [{ type: 'Ready', status: 'True', lastHeartbeatTime: new Date(beat * 1000).toISOString() }];
    await cluster.client.patch(nodeRef('first'), { status: { conditions } }, { subresource: 'status' });
  }
  // Events come in order, so the heartbeats have been seen once this node has its policy.
  await fleet.addNode('last', game);
  await expect.poll(() => fleet.carried('last')).toBe('edge');
  // The detach from "joined" may have given way to later events, and be confirmed only now.
  expect(fleet.requests.filter(({ path }) => !/\/instances\/(last|joined)|\/operations\//.test(path))).toEqual([]);
  expect(fleet.carried('first')).toBe('edge');
});

test("repairs cloud drift on the interval, and holds the replacement of somebody else's policy", async () => {
  await runAgent({ interval: '1s' });
  await expect.poll(metrics).toContain('trimtab_node_policy_matched_nodes');
  fleet.createVm('taken');
  fleet.tamper('taken', 'theirs');
  await cluster.client.create(nodeOf(fleet.vm('taken'), game));
  await expect.poll(status).toContain('foreign-node-policy');

  fleet.tamper('first');
  await expect.poll(() => fleet.carried('first')).toBe('edge');
  expect(fleet.carried('taken')).toBe('theirs');
  await cluster.client.delete(nodeRef('taken'));
});

test('a slow operation or a throttled write keeps no other node waiting, and is taken up again', async () => {
  await runAgent({ interval: '1h' });
  await expect.poll(metrics).toContain('trimtab_node_policy_matched_nodes');
  const { faults } = fleet.compute;
  const writesTo = (name: string) => fleet.writes().filter(({ path }) => path.includes(`/${name}/`));
  faults.inject({ call: 'zoneOperations.wait', type: 'hang' });
  faults.inject({ path: '/throttled/', type: 'refuse', status: 429, reason: 'rateLimitExceeded' });
  faults.inject({ path: '/failing/', type: 'fail-operation', code: 'INTERNAL_ERROR', times: 1 });
  for (const name of ['failing', 'throttled', 'slow', 'next']) {
    await fleet.addNode(name, game);
    await expect.poll(() => writesTo(name)).not.toEqual([]);
  }

  faults.clear();
  await fleet.addNode('after', game);
  const names = ['failing', 'throttled', 'slow', 'next', 'after'];
  await expect.poll(() => names.map((name) => fleet.carried(name))).toEqual(names.map(() => 'edge'));
  await expect.poll(metrics).toMatch(/unprotected_nodes\{.*reason="not-attached".*\} 0/);
  expect(agent.stderr()).toContain('INTERNAL_ERROR');
  expect(writesTo('slow')).toHaveLength(1);
});
