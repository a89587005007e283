import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, beforeAll, beforeEach, expect, test, vi } from 'vitest';
import { planPath } from '../../src/cli/planning.ts';
import type { Plan } from '../../src/model/plan.ts';
import { formatProblem } from '../../src/model/problem.ts';
import { startAgent } from '../support/agent.ts';
import { useCluster } from '../support/cluster.ts';
import { createProject, type Project } from '../support/project.ts';
import { createRepository } from '../support/repository.ts';
import { scratchFolder } from '../support/scratch.ts';
import { trimtab } from '../support/trimtab.ts';
import { type Fleet, installation, nodePolicy, policyPath, startFleet } from './fleet.ts';
import { mistreated, policyPairs, verdicts, verdictsOf } from './packets.ts';

const cluster = useCluster({ controllers: false, nodes: [] });
let fleet: Fleet;
let project: Project;
let name: string;

beforeAll(async () => {
  fleet = await startFleet(cluster.client);
  fleet.compute.operationTime = 1;
  vi.stubEnv('TRIMTAB_COMPUTE_ENDPOINT', fleet.compute.url);
  vi.stubEnv('METADATA_SERVER_DETECTION', 'none');
});
beforeEach(() => {
  project = createProject(cluster);
  name = project.name;
  fleet.requests.length = 0;
  fleet.compute.faults.clear();
});
afterAll(() => fleet.stop());

const allow = (priority: number, ...destPorts: (string | number)[]) => ({
  priority,
  action: 'allow',
  match: { destPorts },
});
const securityPolicy = (spec: object = {}) => ({
  apiVersion: 'trimtab.dev/v1',
  kind: 'SecurityPolicy',
  metadata: { name },
  spec: { project: 'acme', regions: ['europe-west1'], defaultAction: 'deny', rules: [allow(100, 80)], ...spec },
});
const attachment = (policy = name) =>
  nodePolicy('games', { nodeSelector: `pool=${name}`, securityPolicy: policyPath(policy) });
const declare = (spec?: object, ...more: object[]) => project.declare([securityPolicy(spec), ...more]);
const live = (region?: string) => fleet.compute.resources.securityPolicies.get(policyPath(name, region))!;
const liveRules = () =>
  live()
    .rules.map(({ priority, action, networkMatch }) => [priority, action, ...(networkMatch?.destPorts ?? [])].join(' '))
    .sort();
const cloudSteps = ({ steps }: Plan) => steps.filter(({ target }) => !target.apiVersion);
const brief = (plan: Plan) =>
  cloudSteps(plan).map(({ action, summary, cause, heldBy }) => [summary ?? action, cause, ...heldBy].join(', '));
const writes = () =>
  fleet.requests
    .filter(({ call, validateOnly }) => !validateOnly && !/\.(get|list|wait)$/.test(call))
    .map(({ call }) => call.split('.')[1]);
const denyByDefault = '2147483647 deny';

test('creates a policy before attaching it, shows and checks each change, and deletes it after detaching', async () => {
  await fleet.addNode(name, { pool: name });
  const regions = ['europe-west1', 'us-east1'];
  declare({ regions, rules: [allow(0, 22), allow(100, '7000-8000')] }, attachment());
  expect(brief(await project.plan())).toEqual([
    'create it in acme, repository',
    'create it in acme, repository',
    `attach ${name}, repository`,
  ]);
  expect(writes()).toEqual([]);
  await project.apply();
  expect(liveRules()).toEqual(['0 allow 22', '100 allow 7000-8000', denyByDefault]);
  expect(live('us-east1')).toMatchObject({ type: 'CLOUD_ARMOR_NETWORK', rules: live().rules });
  expect(fleet.carried(name)).toBe(name);
  expect(await project.remaining()).toEqual([]);

  const udp = { priority: 100, action: 'allow', match: { ipProtocols: ['udp'], srcAsns: [64512] }, preview: true };
  declare({ description: 'Games', rules: [udp, allow(200, 443)] }, attachment());
  fleet.requests.length = 0;
  const plan = await project.plan();
  expect(brief(plan).sort()).toEqual([
    'add rule 200, repository',
    'change rule 100, repository',
    'change the description or the user-defined fields, repository',
    'delete, repository, security-policy-deletion',
    'remove rule 0, repository',
  ]);
  expect(plan.steps.find(({ summary }) => summary === 'change rule 100')!.diff).toMatch(/^-.*7000-8000.*^\+.*udp/ms);
  expect(
    fleet.requests
      .filter(({ validateOnly }) => validateOnly)
      .map(({ body }) => body.priority)
      .sort(),
  ).toEqual([100, 200]);
  expect(writes()).toEqual([]);
  await project.apply({ allow: ['security-policy-deletion'] });
  expect(liveRules()).toEqual(['100 allow', '200 allow 443', denyByDefault]);
  expect(live('us-east1')).toBeUndefined();
  expect(await project.remaining()).toEqual([]);

  project.declare([attachment()]);
  expect((await project.plan()).problems.map(formatProblem)).toEqual([
    expect.stringMatching(/app.yaml:\d+.*would be deleted/),
  ]);

  project.declare([]);
  await project.tryApply();
  expect(live()).toBeDefined();
  await project.apply({ allow: ['security-policy-deletion'] });
  expect(live()).toBeUndefined();
  fleet.requests.length = 0;
  expect(await project.remaining()).toEqual([]);
  expect(fleet.requests).toEqual([]);
});

test('the cloud never enforces a state that mistreats a packet', async () => {
  const { compute } = fleet;
  const enforced = () => {
    const { rules, userDefinedFields } = live();
    return verdicts(
      rules.map((rule) => ({ ...rule, match: rule.networkMatch })),
      'none',
      userDefinedFields,
    );
  };
  const record = compute.onRequest!;
  for (const [from, to] of fc.sample(policyPairs, { seed: 2, numRuns: 3 })) {
    declare(from);
    await project.apply({ allow: ['default-action'] });
    const states: string[][] = [];
    compute.onRequest = () => states.push(enforced());
    declare(to);
    await project.apply({ allow: ['default-action'] });
    compute.onRequest = record;
    expect(states.flatMap((state) => mistreated(verdictsOf(from), state, verdictsOf(to)))).toEqual([]);
    expect(enforced()).toEqual(verdictsOf(to));
    expect(brief(await project.plan())).toEqual([]);
  }
});

test.each([1, 400])('a lost answer never doubles a write, when an operation takes %i ms', async (operationTime) => {
  const { compute } = fleet;
  const record = compute.onRequest!;
  const lost = new Set<string>();
  compute.onRequest = (request) => {
    record(request);
    const { call, validateOnly } = request;
    if (validateOnly || lost.has(call) || /\.(get|wait)$/.test(call)) return;
    lost.add(call);
    compute.faults.inject({ call, type: 'lose-answer', times: 1 });
  };
  compute.operationTime = operationTime;
  try {
    declare();
    await project.apply();
    declare({ rules: [allow(200, 443)] });
    await project.apply();
  } finally {
    Object.assign(compute, { onRequest: record, operationTime: 1 });
  }
  expect(lost.size).toBe(4);
  expect(liveRules()).toEqual(['200 allow 443', denyByDefault]);
  if (operationTime === 1) expect(writes()).toEqual(['insert', 'setLabels', 'removeRule', 'addRule']);
  expect(await project.remaining()).toEqual([]);
});

test('edits in the console are drift, and a change of the default action is held', async () => {
  declare();
  await project.apply();
  live().rules[0]!.networkMatch!.srcIpRanges = ['192.0.2.0/24'];
  live().rules.push({ priority: 5, action: 'allow', networkMatch: { destPorts: ['22'] } });
  expect(brief(await project.plan())).toEqual(['remove rule 5, drift', 'change rule 100, drift']);
  await project.apply();
  expect(await project.remaining()).toEqual([]);

  fleet.compute.resources.securityPolicies.delete(policyPath(name));
  expect(brief(await project.apply())).toEqual(['create it in acme, drift']);

  declare({ defaultAction: 'allow', rules: [allow(100, 80), { ...allow(50, 22), action: 'deny' }] });
  expect(brief((await project.tryApply()).plan)).toEqual([
    'add rule 50, repository',
    'allow what no rule matches, repository, default-action',
  ]);
  expect(liveRules()).toEqual(['100 allow 80', denyByDefault]);
  await project.apply({ allow: ['default-action'] });
  expect(liveRules()).toEqual(['100 allow 80', '2147483647 allow', '50 deny 22']);
});

test("taking over somebody else's policy is held, and the one who loses it neither repairs nor deletes it", async () => {
  const rules = [{ priority: 2147483647, action: 'deny' }];
  fleet.compute.resources.addSecurityPolicy({ project: 'acme', region: 'europe-west1', name, rules }).labels = {
    team: 'net',
  };
  declare();
  expect(brief((await project.tryApply()).plan)).toEqual([
    'take it over, repository, foreign-security-policy',
    'add rule 100, repository',
  ]);
  expect(writes()).toEqual([]);
  await project.apply({ allow: ['foreign-security-policy'] });
  expect(live().labels).toEqual({ team: 'net', 'trimtab-owner': expect.stringContaining(name) });

  const rival = createProject(cluster, [securityPolicy({ onRemoval: 'keep', rules: [] })]);
  await rival.apply({ allow: ['foreign-security-policy'] });
  expect(brief(await project.plan())[0]).toBe('take it over, drift, foreign-security-policy');
  project.declare([]);
  expect(brief(await project.apply())).toEqual([]);

  rival.declare([]);
  expect(brief(await rival.apply())).toEqual(['leave it as it is, repository']);
  expect(live().labels).toEqual({ team: 'net' });
  expect([...(await project.remaining()), ...(await rival.remaining())]).toEqual([]);
});

test('what the cloud would refuse stops the commit, at its line', async () => {
  const problems = async () => (await project.plan()).problems.map((one) => `${one.type} ${formatProblem(one)}`);
  const nowhere = { priority: 7, action: 'deny', match: { srcRegionCodes: ['QQ'] } };
  declare({ rules: [nowhere] });
  expect(await problems()).toEqual([
    expect.stringMatching(/^invalid app.yaml:\d+.*QQ is no country.*Cloud Armor Enterprise/),
  ]);
  declare();
  await project.apply();
  declare({ rules: [allow(100, 80), nowhere] });
  expect(await problems()).toEqual([expect.stringMatching(/^invalid app.yaml:\d+.*Rule 7 of .* is refused/)]);

  const many = (start: number) => Array.from({ length: 60 }, (_, index) => allow(start + index, 80));
  live().rules.push(...many(1000).map(({ match, ...rule }) => ({ ...rule, networkMatch: match })));
  declare({ rules: many(2000) });
  expect(await problems()).toEqual([expect.stringContaining('would need 121 rules')]);

  live().type = 'CLOUD_ARMOR';
  expect(await problems()).toEqual([expect.stringContaining('type cannot change')]);
});

test('bad values are found without a cluster', async () => {
  const match = {
    srcIpRanges: ['10.0.0.0/33'],
    destPorts: ['90-80'],
    userDefinedFields: [{ name: 'sig', values: [1] }],
  };
  declare({ rules: [allow(1, 80), { priority: 1, action: 'deny', match }] });
  const { exitCode, stdout, stderr } = await trimtab(['validate', project.folder.path]);
  expect(exitCode).toBe(1);
  for (const part of [
    'Two rules have priority 1',
    '"10.0.0.0/33" is no value',
    '"90-80" is no value',
    'no field sig',
  ]) {
    expect(stdout + stderr).toMatch(new RegExp(`app.yaml:\\d+.*${part}`));
  }
});

test('what cannot be read is not accepted, and what cannot be checked says so', async () => {
  declare();
  await project.apply();
  declare({ rules: [allow(100, 81)] });
  const forbidden = { type: 'refuse', status: 403, reason: 'forbidden' } as const;
  fleet.compute.faults.inject({ ...forbidden, call: 'regionSecurityPolicies.get', times: 1 });
  const { plan } = await project.tryApply();
  expect(plan).toMatchObject({ steps: [], problems: [{ type: 'unknown' }] });

  fleet.compute.faults.inject({ ...forbidden, call: 'regionSecurityPolicies.patchRule', times: 1 });
  const next = await project.plan();
  expect(brief(next)).toEqual(['change rule 100, repository']);
  expect(next.notices.map(formatProblem).join()).toMatch(/unvalidated.*regionSecurityPolicies.update/);
});

test('a pull request cannot read the policies of another project', async () => {
  declare({ project: 'bank' });
  const { plan } = await planPath(project.folder.path, { kubeconfig: cluster.kubeconfig, untrusted: true });
  expect(plan.problems.map(formatProblem)).toEqual([expect.stringContaining('only in projects')]);
  expect(fleet.requests).toEqual([]);
});

test('a saved plan runs as it was shown, and not after an edit in the console', async () => {
  declare({ rules: [allow(1, 80), allow(2, 443)] });
  await project.apply();
  declare({ rules: [allow(1, 443), allow(2, 80)] });
  const file = join(scratchFolder(), 'swap.json');
  const options = { cluster, env: fleet.env };
  await project.run('plan', ['--out', file], options);
  live().description = 'edited';
  const refused = await trimtab(['apply', '--plan', file], options);
  expect(refused.stdout + refused.stderr).toContain('changed after the plan was made');
  live().description = undefined;
  expect(await trimtab(['apply', '--plan', file], options)).toMatchObject({ exitCode: 0 });
  expect(liveRules()).toEqual(['1 allow 443', '2 allow 80', denyByDefault]);
});

test('a dual-stack node settles if the cloud shows its policy on one address only', async () => {
  fleet.compute.resources.marksBothAddresses = false;
  await fleet.addNode(name, { pool: name }, { networkInterfaces: [{ accessConfigs: [{}], ipv6AccessConfigs: [{}] }] });
  project.declare([attachment('edge')]);
  await project.apply();
  expect(await project.remaining()).toEqual([]);
});

test('the agent repairs drift, and protects a new node while a repair is held', async () => {
  const repository = createRepository({
    'installation.yaml': installation('prod', { interval: '1s' }),
    'armor.yaml': [securityPolicy(), attachment()],
  });
  const options = { cluster, env: fleet.env };
  expect(await trimtab(['apply', repository.path, '--yes', '--new'], options)).toMatchObject({ exitCode: 0 });
  const agent = await startAgent([`--repo=${repository.path}`], options);
  try {
    repository.commit({ 'armor.yaml': [securityPolicy({ rules: [allow(50, 80), allow(100, 443)] }), attachment()] });
    const declared = ['100 allow 443', denyByDefault, '50 allow 80'];
    await expect.poll(liveRules).toEqual(declared);
    live().rules.push({ priority: 5, action: 'allow' });
    await expect.poll(liveRules).toEqual(declared);

    live().rules.find(({ priority }) => priority === 2147483647)!.action = 'allow';
    await expect
      .poll(async () => (await trimtab(['status', '--installation=prod'], options)).stdout)
      .toContain('default-action');
    await fleet.addNode(name, { pool: name });
    await expect.poll(() => fleet.carried(name)).toBe(name);
  } finally {
    await agent.stop();
  }
});
