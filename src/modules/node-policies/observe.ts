import { isDeepStrictEqual } from 'node:util';
import type { KubeObject } from '../../model/object.ts';
import type { ObserveContext } from '../../planner/module.ts';
import { type Claims, claimsOf } from './claims.ts';
import type { ComputeApi } from './compute/api.ts';
import { ComputeError } from './compute/compute-error.ts';
import { networkPolicyType } from './compute/policy-resource.ts';
import { type ClusterNode, readNodes } from './nodes.ts';
import { type ReadResult, readPolicyTypes, readVms } from './read-cloud.ts';
import { type Attachment, attachmentOf } from './records.ts';
import { isNodePolicy, type Rule, ruleOf } from './rule.ts';
import { type DeclaredPolicy, declaredPolicyOf } from './security-policies/declaration.ts';
import { type PolicyReading, readPolicies, type WantedPolicy } from './security-policies/observe.ts';
import { isOwnershipKey, type Ownership, ownershipOf } from './security-policies/ownership.ts';
import { parseSecurityPolicy, regionOf, type SecurityPolicy } from './security-policy.ts';
import { parseInterfaceKey, type Vm, type VmLocation, vmKey } from './vm.ts';

export interface Observed {
  rules: Rule[];
  nodes: Map<string, ClusterNode>;
  claims: Claims;
  /** What the declarations that the cluster has accepted ask for. Doing that much is upkeep. */
  acceptedClaims: Claims;
  attachments: Map<string, Attachment>;
  /** Every VM that has a claim or an attachment. */
  vms: Map<string, ReadResult<Vm>>;
  /** By path. A declared policy that is still to be created counts as one that exists. */
  policyTypes: Map<string, ReadResult<string>>;
  declared: DeclaredPolicy[];
  acceptedPolicies: DeclaredPolicy[];
  /** By path. */
  ownerships: Map<string, Ownership>;
  /** Every policy that is declared or owned, by path. */
  policies: Map<string, ReadResult<PolicyReading>>;
}

type CacheVersion = (string | number | undefined)[];

/** The resources to read, by key. A result is reused until its version changes, or until the next full pass. */
type ReadRequests<T> = Map<string, { resource: T; version: CacheVersion }>;

/** Failures are kept for a while too, or every pass would sit through the retries of an outage. */
const retryAfter = 15_000;

export async function observe(context: ObserveContext, api: ComputeApi): Promise<Observed> {
  const { rules, declared } = parseAll(context.declarations.map(({ value }) => value));
  const { rules: acceptedRules, declared: acceptedPolicies } = parseAll(context.accepted);
  const attachments = new Map<string, Attachment>();
  const ownerships = new Map<string, Ownership>();
  for (const [key, record] of context.records) {
    if (isOwnershipKey(key)) ownerships.set(key, ownershipOf(record) as Ownership);
    else attachments.set(key, attachmentOf(record) as Attachment);
  }
  const nodes = await readNodes(context);
  const claims = claimsOf(rules, nodes);
  const managed = managedPolicies(declared, ownerships);
  const named = wantedPolicies(rules, nodes);
  const unmanaged = new Map([...named].filter(([path]) => !managed.has(path)));
  const offLimits = context.untrusted ? inUnknownProjects(managed, acceptedPolicies, acceptedRules, nodes) : [];
  for (const [path] of offLimits) managed.delete(path);
  const [vms, policyTypes, policies] = await Promise.all([
    readChanged(context, 'vms', wantedVms(claims, attachments), (locations) => readVms(api, locations)),
    readChanged(context, 'policies', unmanaged, (wanted) => readPolicyTypes(api, wanted)),
    readChanged(context, 'managed', managed, (wanted) => readPolicies(api, wanted)),
  ]);
  for (const [path, error] of offLimits) policies.set(path, error);
  for (const [path, reading] of policies) {
    if (!named.has(path)) continue;
    const planned = managed.get(path)?.resource.content && networkPolicyType;
    policyTypes.set(path, reading instanceof ComputeError ? reading : (reading?.live?.type ?? planned));
  }
  const acceptedClaims = isDeepStrictEqual(acceptedRules, rules) ? claims : claimsOf(acceptedRules, nodes);
  const byName = new Map(nodes.map((node) => [node.name, node]));
  return {
    rules,
    nodes: byName,
    claims,
    acceptedClaims,
    attachments,
    vms,
    policyTypes,
    declared,
    acceptedPolicies,
    ownerships,
    policies,
  };
}

function parseAll(documents: KubeObject[]): Pick<Observed, 'rules' | 'declared'> {
  return {
    rules: documents.filter(isNodePolicy).map(ruleOf),
    declared: documents.filter((one) => !isNodePolicy(one)).map(declaredPolicyOf),
  };
}

function managedPolicies(declared: DeclaredPolicy[], ownerships: Map<string, Ownership>): ReadRequests<WantedPolicy> {
  const requests: ReadRequests<WantedPolicy> = new Map();
  const want = (policy: SecurityPolicy, content?: DeclaredPolicy['content']): void => {
    const version = [ownerships.get(policy.path)?.touched, JSON.stringify(content)];
    requests.set(policy.path, { resource: { policy, content }, version });
  };
  for (const path of ownerships.keys()) want(parseSecurityPolicy(path));
  for (const { policies, content } of declared) for (const policy of policies) want(policy, content);
  return requests;
}

/** A plan shows the rules that it replaces, so a pull request could read any policy that the credentials reach. */
function inUnknownProjects(
  managed: ReadRequests<WantedPolicy>,
  accepted: DeclaredPolicy[],
  acceptedRules: Rule[],
  nodes: ClusterNode[],
): [string, ComputeError][] {
  const inUse = [...accepted, ...acceptedRules].flatMap(({ policies }) => [...policies.values()]);
  const projects = new Set([...inUse, ...nodes.flatMap(({ vm }) => vm ?? [])].map(({ project }) => project));
  const why = 'A pull request is planned only in projects that the nodes or the accepted declarations are in.';
  return [...managed]
    .filter(([, { resource }]) => resource.content && !projects.has(resource.policy.project))
    .map(([path]) => [path, new ComputeError('refused', why, 'Run "trimtab plan" with your own credentials.')]);
}

function wantedVms({ byInterface }: Claims, attachments: Map<string, Attachment>): ReadRequests<VmLocation> {
  const requests: ReadRequests<VmLocation> = new Map();
  const want = (key: string, resource: VmLocation, version: CacheVersion): void => {
    requests.set(key, { resource, version: requests.get(key)?.version.concat(version) ?? version });
  };
  for (const [{ node, vm, policy }] of byInterface.values()) want(vm.key, vm, [node.incarnation, policy]);
  for (const [key, { state, since }] of attachments) {
    if (state === 'detached') continue;
    const { vm } = parseInterfaceKey(key);
    want(vmKey(vm), vm, [state, since]);
  }
  return requests;
}

/** Of a list, only the policies of this cluster's regions: the others may be in projects that it cannot read. */
function wantedPolicies(rules: Rule[], nodes: ClusterNode[]): ReadRequests<SecurityPolicy> {
  const regions = new Set(nodes.map(({ vm }) => vm && regionOf(vm.zone)));
  const policies = rules.flatMap((rule) =>
    [...rule.policies.values()].filter(({ region }) => rule.policies.size === 1 || regions.has(region)),
  );
  return new Map(policies.map((policy) => [policy.path, { resource: policy, version: [] }]));
}

async function readChanged<Resource, T>(
  { cache, changed }: ObserveContext,
  name: string,
  requests: ReadRequests<Resource>,
  read: (resources: Resource[]) => Promise<Map<string, ReadResult<T>>>,
): Promise<Map<string, ReadResult<T>>> {
  type Cache = Map<string, { version: CacheVersion; value: ReadResult<T>; until: number }>;
  // This runs for all nodes whenever one changes, so it copies as little as it can.
  const kept: Cache = (changed && (cache.get(name) as Cache | undefined)) || new Map();
  const now = performance.now();
  kept.forEach(({ version, until }, key) => {
    if (until <= now || !isSameVersion(version, requests.get(key)?.version)) kept.delete(key);
  });
  const readings = new Map<string, ReadResult<T>>();
  const unread: Resource[] = [];
  requests.forEach(({ resource }, key) => {
    if (kept.has(key)) readings.set(key, kept.get(key)?.value);
    else unread.push(resource);
  });
  const fresh = await read(unread);
  for (const [key, value] of fresh) {
    const isPresent = value !== undefined && !(value instanceof ComputeError);
    const until = isPresent ? Number.POSITIVE_INFINITY : performance.now() + retryAfter;
    kept.set(key, { version: requests.get(key)?.version ?? [], value, until });
    readings.set(key, value);
  }
  cache.set(name, kept);
  return readings;
}

function isSameVersion(version: CacheVersion, other: CacheVersion | undefined): boolean {
  return version.length === other?.length && version.every((part, index) => part === other[index]);
}
