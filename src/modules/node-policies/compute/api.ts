import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { protos } from '@google-cloud/compute';
import { backoff } from '../../../model/backoff.ts';
import { TrimtabError } from '../../../model/problem.ts';
import { settlingTime } from '../records.ts';
import { normalizePolicyUrl, type SecurityPolicy } from '../security-policy.ts';
import type { Vm, VmLocation } from '../vm.ts';
import { ComputeError } from './compute-error.ts';
import { type CheckableWrite, type PolicyWrite, requestFor } from './policy-requests.ts';
import { type LivePolicy, livePolicyOf, type PolicyResource } from './policy-resource.ts';
import { type Retrying, withRetries } from './retry.ts';
import type { Call, Sdk } from './sdk.ts';

type Instance = protos.google.cloud.compute.v1.IInstance;
type InstanceList = protos.google.cloud.compute.v1.IInstanceList;
export type Operation = protos.google.cloud.compute.v1.IOperation;

const vmFields =
  'id,name,networkInterfaces(name,accessConfigs(type,securityPolicy),ipv6AccessConfigs(type,securityPolicy))';

const calls = {
  getVm: {
    service: 'Instances',
    method: 'get',
    permissions: 'compute.instances.get',
    fields: vmFields,
    timeout: 10_000,
  },
  listVms: {
    service: 'Instances',
    method: 'list',
    permissions: 'compute.instances.list',
    fields: `nextPageToken,warning,items(${vmFields})`,
    timeout: 20_000,
  },
  getPolicy: {
    service: 'RegionSecurityPolicies',
    method: 'get',
    permissions: 'compute.regionSecurityPolicies.get',
    timeout: 10_000,
  },
  setPolicy: {
    service: 'Instances',
    method: 'setSecurityPolicy',
    permissions: 'compute.instances.setSecurityPolicy and compute.regionSecurityPolicies.use',
    timeout: 10_000,
  },
  // The server holds this one for up to two minutes.
  wait: { service: 'ZoneOperations', method: 'wait', permissions: 'compute.zoneOperations.get', timeout: 150_000 },
  waitInRegion: {
    service: 'RegionOperations',
    method: 'wait',
    permissions: 'compute.regionOperations.get',
    timeout: 150_000,
  },
} satisfies Record<string, Omit<Call, 'request'>>;

const waitPauses = { first: 250, longest: 5000 };

/** The calls that node policies make. Undefined means certainly absent; anything less certain throws. */
export class ComputeApi {
  readonly #sdk: Sdk;
  readonly #retrying: Retrying;

  constructor(sdk: Sdk, retrying: Retrying) {
    this.#sdk = sdk;
    this.#retrying = retrying;
  }

  async getVm({ project, zone, name }: VmLocation): Promise<Vm | undefined> {
    const instance = await this.#send<Instance>(calls.getVm, { project, zone, instance: name }).catch(ifMissing);
    return instance && vmOf(instance);
  }

  /** By name. Zone by zone, so that a zone that is down fails by itself and never looks empty. */
  async listVms(project: string, zone: string, namePrefix: string): Promise<Map<string, Vm>> {
    const vms = new Map<string, Vm>();
    const filter = namePrefix ? `name eq ${namePrefix}.*` : undefined;
    let pageToken: string | undefined;
    do {
      const page = await this.#send<InstanceList>(calls.listVms, { project, zone, filter, maxResults: 500, pageToken });
      if (/UNREACHABLE|PARTIAL/.test(String(page.warning?.code))) {
        throw new ComputeError('outage', `Compute Engine could not list all of ${zone}.`, 'Try again later.');
      }
      for (const instance of page.items ?? []) vms.set(instance.name ?? '', vmOf(instance));
      pageToken = page.nextPageToken || undefined;
    } while (pageToken);
    return vms;
  }

  async getPolicy({ project, region, name }: SecurityPolicy): Promise<LivePolicy | undefined> {
    const request = { project, region, securityPolicy: name };
    const policy = await this.#send<PolicyResource>(calls.getPolicy, request).catch(ifMissing);
    return policy && livePolicyOf(policy);
  }

  /** Has Compute Engine judge a write without making it, and throws its objection. */
  async checkWrite(policy: SecurityPolicy, write: CheckableWrite): Promise<void> {
    const { request, ...call } = requestFor(policy, write);
    const operation = await this.#send<Operation>(call, { ...request, validateOnly: true });
    // Google does not say whether such an operation is stored, so one that cannot be found has no objection.
    const failure = operation.name ? await this.awaitOperation(policy, operation).catch(ifMissing) : undefined;
    if (failure) throw new ComputeError('invalid', failure);
  }

  /**
   * Makes the write that `decide` asks for, given the policy as it is, and waits for its end. Rule calls take no request
   * id, so every attempt reads first: after a lost answer, `decide` sees whether the write has happened.
   */
  async changePolicy(
    policy: SecurityPolicy,
    decide: (live: LivePolicy | undefined) => PolicyWrite | undefined | Promise<PolicyWrite | undefined>,
  ): Promise<void> {
    let mayHaveLanded = false;
    const attempt = async (): Promise<void> => {
      const live = await this.getPolicy(policy);
      const write = await decide(live);
      if (!write) return;
      this.#retrying.beforeAttempt?.();
      const operation = await this.#sdk
        .send<Operation>(requestFor(policy, write, live), this.#retrying.signal)
        .catch((error) => {
          mayHaveLanded ||= error.kind === 'outage';
          throw error;
        });
      const failure = await this.awaitOperation(policy, operation);
      if (failure) throw new ComputeError('invalid', failure);
    };
    await withRetries(attempt, this.#retrying).catch(async (error) => {
      // The repeat is refused if the first request took effect between the read and the repeat.
      const isRefusal = error instanceof ComputeError && error.changedNothing;
      if (!mayHaveLanded || !isRefusal || (await decide(await this.getPolicy(policy)))) throw error;
    });
  }

  /** Starts to attach a policy, or with null to detach. Its retries share a request id, so it happens once. */
  setPolicy({ project, zone, name }: VmLocation, nic: string, policy: string | null): Promise<Operation> {
    const securityPolicy = policy ? `https://www.googleapis.com/compute/v1/${policy}` : '';
    return this.#send(calls.setPolicy, {
      project,
      zone,
      instance: name,
      requestId: randomUUID(),
      instancesSetSecurityPolicyRequestResource: { securityPolicy, networkInterfaces: [nic] },
    });
  }

  /** Resolves once the operation has ended, to its error if it has one. */
  async awaitOperation(target: VmLocation | SecurityPolicy, started: Operation): Promise<string | undefined> {
    const [wait, place] =
      'zone' in target ? [calls.wait, { zone: target.zone }] : [calls.waitInRegion, { region: target.region }];
    const deadline = performance.now() + settlingTime;
    let operation = started;
    for (let round = 0; operation.status !== 'DONE'; round++) {
      if (performance.now() > deadline) {
        throw new TrimtabError(`The operation ${started.name} has not ended.`, 'The next plan shows what came of it.');
      }
      // A wait may return unfinished, even at once.
      if (round > 0) await sleep(backoff(round - 1, waitPauses), undefined, { signal: this.#retrying.signal });
      operation = await this.#send<Operation>(wait, { project: target.project, ...place, operation: started.name });
    }
    if (!operation.error && !((operation.httpErrorStatusCode ?? 0) >= 400)) return undefined;
    const errors = operation.error?.errors?.map(({ code, message }) => `${code}: ${message}`).join(' ');
    return `The operation ${started.name} failed. ${errors || operation.httpErrorMessage}`;
  }

  #send<Response>(call: Omit<Call, 'request'>, request: object): Promise<Response> {
    const attempt = (): Promise<Response> => this.#sdk.send({ ...call, request }, this.#retrying.signal);
    return withRetries(attempt, this.#retrying);
  }
}

function ifMissing(error: unknown): undefined {
  if (!(error instanceof ComputeError && error.kind === 'missing')) throw error;
}

function vmOf({ id, networkInterfaces }: Instance): Vm {
  const interfaces = (networkInterfaces ?? []).map(({ name, accessConfigs, ipv6AccessConfigs }) => [
    name,
    [...(accessConfigs ?? []), ...(ipv6AccessConfigs ?? [])].map(({ securityPolicy }) =>
      securityPolicy ? normalizePolicyUrl(securityPolicy) : null,
    ),
  ]);
  return { id: String(id), interfaces: Object.fromEntries(interfaces) };
}
