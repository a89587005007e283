import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test, vi } from 'vitest';
import { ComputeApi } from '../../src/modules/node-policies/compute/api.ts';
import { ComputeError } from '../../src/modules/node-policies/compute/compute-error.ts';
import { whileApplying } from '../../src/modules/node-policies/compute/retry.ts';
import { Sdk } from '../../src/modules/node-policies/compute/sdk.ts';
import { WriteQueue } from '../../src/modules/node-policies/compute/write-queue.ts';
import { ComputeStandIn, type ReceivedRequest } from '../../src/sandbox/compute/index.ts';
import { policyPath } from './fleet.ts';

const vm = { project: 'acme', zone: 'europe-west1-b', name: 'game-1' };
const edge = policyPath('edge');
let compute: ComputeStandIn;
let sdk: Sdk;
let api: ComputeApi;
let requests: ReceivedRequest[];

const sent = (call: string) => requests.filter((request) => request.call === call);
const setPolicy = async (policy: string | null) => api.awaitOperation(vm, await api.setPolicy(vm, 'nic0', policy));
const carried = async () => (await api.getVm(vm))!.interfaces.nic0;

beforeAll(async () => {
  vi.stubEnv('METADATA_SERVER_DETECTION', 'none');
  compute = await ComputeStandIn.start();
  compute.onRequest = (request) => requests.push(request);
  compute.operationTime = 20;
  compute.resources.addSecurityPolicy({ project: 'acme', region: 'europe-west1', name: 'edge' });
  sdk = new Sdk(compute.url);
  api = new ComputeApi(sdk, { patience: whileApplying });
});
beforeEach(() => {
  requests = [];
  compute.faults.clear();
  compute.quotas.limits = {};
  compute.resources.instances.clear();
  compute.resources.addInstance(vm);
});
afterEach(() => vi.useRealTimers());
afterAll(() => compute.stop());

describe('writes', () => {
  test('attach and detach take effect, on IPv4 and IPv6 addresses, with a request id each', async () => {
    compute.resources.addInstance({ ...vm, networkInterfaces: [{ accessConfigs: [{}], ipv6AccessConfigs: [{}] }] });
    expect(await setPolicy(edge)).toBeUndefined();
    expect(await carried()).toEqual([edge, edge]);
    await setPolicy(null);
    expect(await carried()).toEqual([null, null]);
    expect(new Set(sent('instances.setSecurityPolicy').map(({ requestId }) => requestId)).size).toBe(2);
  });

  test.each([
    { type: 'refuse', status: 429, reason: 'rateLimitExceeded' },
    { type: 'refuse', status: 403, reason: 'rateLimitExceeded' },
    { type: 'refuse', status: 503, reason: 'backendError' },
    { type: 'refuse', status: 400, reason: 'resourceNotReady' },
    { type: 'lose-answer' },
  ] as const)('$type $status $reason is retried under the same request id', async (fault) => {
    compute.faults.inject({ ...fault, call: 'instances.setSecurityPolicy', times: 1 });
    await setPolicy(edge);
    const [first, second] = sent('instances.setSecurityPolicy');
    expect(first!.requestId).toMatch(/^[\da-f-]{36}$/);
    expect(second!.requestId).toBe(first!.requestId);
    expect(await carried()).toEqual([edge]);
  });

  test('another 403 is not retried, and names the permissions', async () => {
    compute.faults.inject({ type: 'refuse', status: 403, reason: 'forbidden' });
    await expect(setPolicy(edge)).rejects.toMatchObject({
      remedy: expect.stringContaining('compute.instances.setSecurityPolicy and compute.regionSecurityPolicies.use'),
    });
    expect(requests).toHaveLength(1);
  });

  test('a wait that returns early is repeated, and an error at the end is reported', async () => {
    compute.faults.inject({ type: 'return-early', call: 'zoneOperations.wait', times: 1 });
    compute.faults.inject({ type: 'fail-operation', code: 'QUOTA_EXCEEDED', call: 'instances.setSecurityPolicy' });
    const started = await api.setPolicy(vm, 'nic0', edge);
    // However soon the operation ends, the first wait finds it running.
    vi.spyOn(compute.operations, 'get').mockReturnValueOnce({ ...started, status: 'RUNNING' } as never);
    expect(await api.awaitOperation(vm, started)).toContain('QUOTA_EXCEEDED');
    expect(sent('zoneOperations.wait')).toHaveLength(2);
    expect(await carried()).toEqual([null]);
  });

  test('a spent quota is waited out until the next minute', async () => {
    vi.useFakeTimers({ toFake: ['Date'] });
    compute.quotas.limits = { writes: 1 };
    vi.setSystemTime(60_000);
    await setPolicy(edge);
    const detached = setPolicy(null);
    await expect.poll(() => sent('instances.setSecurityPolicy').length).toBeGreaterThan(2);
    expect(await carried()).toEqual([edge]);
    vi.setSystemTime(120_000);
    await detached;
    expect(await carried()).toEqual([null]);
  });

  test('writes that queue for a zone that is down fail with the first, and other zones go on', async () => {
    compute.faults.unreachableZones.add(vm.zone);
    const impatient = new ComputeApi(sdk, { patience: {} });
    const queue = new WriteQueue();
    const down = Array.from({ length: 300 }, () =>
      queue.run(vm.zone, () => impatient.getVm(vm), vi.fn()).catch((error) => error.kind),
    );
    expect(await queue.run('europe-west1-c', async () => 'done', vi.fn())).toBe('done');
    expect(new Set(await Promise.all(down))).toEqual(new Set(['outage']));
    expect(requests).toHaveLength(64);
  });
});

describe('reads', () => {
  test('a list follows every page, within the name prefix, and keeps 64-bit ids', async () => {
    for (let index = 0; index < 1100; index++) compute.resources.addInstance({ ...vm, name: `game-${index}` });
    const { id } = compute.resources.addInstance(vm);
    compute.resources.addInstance({ ...vm, name: 'database' });
    const vms = await api.listVms(vm.project, vm.zone, 'game-');
    expect(vms.size).toBe(1100);
    expect(vms.get('game-1')).toEqual({ id, interfaces: { nic0: [null] } });
    expect(requests).toHaveLength(3);
  });

  test('only a 404 from Compute Engine means absent', async () => {
    expect(await api.getVm({ ...vm, name: 'gone' })).toBeUndefined();
    compute.faults.unreachableZones.add(vm.zone);
    const impatient = new ComputeApi(sdk, { patience: { outage: 100 } });
    await expect(impatient.getVm(vm)).rejects.toMatchObject({ kind: 'outage' });
    await expect(impatient.listVms(vm.project, vm.zone, '')).rejects.toMatchObject({ kind: 'outage' });
  });

  test('a silent server runs into the deadline, or the abort', async () => {
    compute.faults.inject({ type: 'hang' });
    const request = { project: vm.project, zone: vm.zone, instance: vm.name };
    const call = { service: 'Instances', method: 'get', request, permissions: '', timeout: 100 } as const;
    await expect(sdk.send(call)).rejects.toThrow('nothing came in 0.1 s');
    await expect(sdk.send({ ...call, timeout: 600_000 }, AbortSignal.timeout(100))).rejects.not.toBeInstanceOf(
      ComputeError,
    );
  });
});

describe('the stand-in', () => {
  const rest = async (path: string, body?: object) => {
    const init = body && { method: 'POST', body: JSON.stringify(body) };
    const response = await fetch(`${compute.url}/compute/v1/projects/acme/${path}`, init);
    return { status: response.status, body: (await response.json()) as any };
  };

  test('an aggregated list names the zones that it could not reach', async () => {
    compute.resources.addInstance({ ...vm, zone: 'europe-west1-c', labels: { pool: 'game' } });
    compute.resources.addInstance({ ...vm, zone: 'europe-west1-d' });
    compute.faults.unreachableZones.add(vm.zone);
    expect((await rest('aggregated/instances')).status).toBe(503);
    expect((await rest('aggregated/instances?returnPartialSuccess=true&filter=labels.pool = "game"')).body).toEqual({
      unreachables: ['zones/europe-west1-b'],
      items: {
        'zones/europe-west1-c': { instances: [expect.objectContaining({ name: 'game-1' })] },
        'zones/europe-west1-d': { warning: { code: 'NO_RESULTS_ON_PAGE' } },
      },
    });
  });

  test('takes VMs, policies and faults over HTTP, and refuses what cannot be attached', async () => {
    await rest('zones/europe-west1-b/instances', { name: 'private', networkInterfaces: [{}] });
    const { body } = await rest('regions/us-east1/securityPolicies', { name: 'far' });
    await compute.operations.wait(body.name);
    const attach = (name: string, securityPolicy: string) =>
      rest(`zones/europe-west1-b/instances/${name}/setSecurityPolicy`, { securityPolicy, networkInterfaces: ['nic0'] });
    expect((await attach('private', edge)).body.error.message).toContain('no access config');
    expect((await attach('game-1', policyPath('far', 'us-east1'))).body.error.message).toContain('region');

    const fault = { type: 'refuse', status: 503, reason: 'backendError', times: 1 };
    await fetch(`${compute.url}/stand-in/faults`, { method: 'POST', body: JSON.stringify(fault) });
    expect((await attach('game-1', edge)).status).toBe(503);
    expect((await attach('game-1', edge)).body.status).toBe('RUNNING');
  });
});
