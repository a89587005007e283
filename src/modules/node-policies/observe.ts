import { isDeepStrictEqual } from 'node:util';
import type { ObserveContext } from '../../planner/module.ts';
import { type Claims, claimsOf } from './claims.ts';
import type { ComputeApi } from './compute/api.ts';
import { ComputeError } from './compute/compute-error.ts';
import { type ClusterNode, readNodes } from './nodes.ts';
import { type Reading, readPolicyTypes, readVms } from './read-cloud.ts';
import { type Attachment, attachmentOf } from './records.ts';
import { type Rule, ruleOf } from './rule.ts';
import { regionOf, type SecurityPolicy } from './security-policy.ts';
import { parseInterfaceKey, type Vm, type VmLocation, vmKey } from './vm.ts';

export interface Observed {
  rules: Rule[];
  nodes: Map<string, ClusterNode>;
  claims: Claims;
  /** What the declarations that the cluster has accepted ask for. Doing that much is upkeep. */
  acceptedClaims: Claims;
  attachments: Map<string, Attachment>;
  /** Every VM that has a claim or an attachment. */
  vms: Map<string, Reading<Vm>>;
  policyTypes: Map<string, Reading<string>>;
}

type Stamp = (string | number | undefined)[];

/** Something to read. What was read under the same stamp serves until the next full pass. */
type Wanted<T> = Map<string, { subject: T; stamp: Stamp }>;

/** Failures are kept for a while too, or every pass would sit through the retries of an outage. */
const retryAfter = 15_000;

export async function observe(context: ObserveContext, api: ComputeApi): Promise<Observed> {
  const rules = context.declarations.map(({ value }) => ruleOf(value));
  const attachments = new Map([...context.records].map(([key, record]) => [key, attachmentOf(record) as Attachment]));
  const nodes = await readNodes(context);
  const claims = claimsOf(rules, nodes);
  const [vms, policyTypes] = await Promise.all([
    readChanged(context, 'vms', wantedVms(claims, attachments), (locations) => readVms(api, locations)),
    readChanged(context, 'policies', wantedPolicies(rules, nodes), (policies) => readPolicyTypes(api, policies)),
  ]);
  const acceptedRules = context.accepted.map(ruleOf);
  const acceptedClaims = isDeepStrictEqual(acceptedRules, rules) ? claims : claimsOf(acceptedRules, nodes);
  const byName = new Map(nodes.map((node) => [node.name, node]));
  return { rules, nodes: byName, claims, acceptedClaims, attachments, vms, policyTypes };
}

function wantedVms({ byInterface }: Claims, attachments: Map<string, Attachment>): Wanted<VmLocation> {
  const wanted: Wanted<VmLocation> = new Map();
  const want = (key: string, subject: VmLocation, stamp: Stamp): void => {
    wanted.set(key, { subject, stamp: wanted.get(key)?.stamp.concat(stamp) ?? stamp });
  };
  for (const [{ node, vm, policy }] of byInterface.values()) want(vm.key, vm, [node.incarnation, policy]);
  for (const [key, { state, since }] of attachments) {
    if (state === 'detached') continue;
    const { vm } = parseInterfaceKey(key);
    want(vmKey(vm), vm, [state, since]);
  }
  return wanted;
}

/** Of a list, only the policies of this cluster's regions: the others may be in projects that it cannot read. */
function wantedPolicies(rules: Rule[], nodes: ClusterNode[]): Wanted<SecurityPolicy> {
  const regions = new Set(nodes.map(({ vm }) => vm && regionOf(vm.zone)));
  const policies = rules.flatMap((rule) =>
    [...rule.policies.values()].filter(({ region }) => rule.policies.size === 1 || regions.has(region)),
  );
  return new Map(policies.map((policy) => [policy.path, { subject: policy, stamp: [] }]));
}

async function readChanged<Subject, T>(
  { cache, changed }: ObserveContext,
  name: string,
  wanted: Wanted<Subject>,
  read: (subjects: Subject[]) => Promise<Map<string, Reading<T>>>,
): Promise<Map<string, Reading<T>>> {
  type Kept = Map<string, { stamp: Stamp; value: Reading<T>; until: number }>;
  // This runs for all nodes whenever one changes, so it copies as little as it can.
  const kept: Kept = (changed && (cache.get(name) as Kept | undefined)) || new Map();
  const now = Date.now();
  kept.forEach(({ stamp, until }, key) => {
    if (until <= now || !isSameStamp(stamp, wanted.get(key)?.stamp)) kept.delete(key);
  });
  const readings = new Map<string, Reading<T>>();
  const unread: Subject[] = [];
  wanted.forEach(({ subject }, key) => {
    if (kept.has(key)) readings.set(key, kept.get(key)?.value);
    else unread.push(subject);
  });
  const fresh = await read(unread);
  for (const [key, value] of fresh) {
    const isPresent = value !== undefined && !(value instanceof ComputeError);
    const until = isPresent ? Number.POSITIVE_INFINITY : Date.now() + retryAfter;
    kept.set(key, { stamp: wanted.get(key)?.stamp ?? [], value, until });
    readings.set(key, value);
  }
  cache.set(name, kept);
  return readings;
}

function isSameStamp(stamp: Stamp, other: Stamp | undefined): boolean {
  return stamp.length === other?.length && stamp.every((part, index) => part === other[index]);
}
