import pLimit from 'p-limit';
import type { ComputeApi } from '../compute/api.ts';
import { ComputeError } from '../compute/compute-error.ts';
import type { CheckableWrite } from '../compute/policy-requests.ts';
import { type LivePolicy, networkPolicyType } from '../compute/policy-resource.ts';
import { asUnknown } from '../read-cloud.ts';
import type { SecurityPolicy } from '../security-policy.ts';
import { type PolicyCall, ruleAt } from './calls.ts';
import { type Content, mostRules, type PolicyRule } from './content.ts';
import { fieldNamesIn } from './match.ts';
import { transition } from './transition.ts';

/** A policy that is declared, or with no `content`, one that only has a record. */
export interface WantedPolicy {
  policy: SecurityPolicy;
  content?: Content;
}

export interface PolicyReading {
  live?: LivePolicy;
  /** From the live policy to the declared one. */
  calls: PolicyCall[];
  /** Compute Engine has found fault with the policy's creation, or with the rule of this priority. */
  refusals: { priority?: number; error: ComputeError }[];
  /** Why some of it could not be checked. */
  unchecked?: string;
}

type Reader = Pick<ComputeApi, 'getPolicy' | 'checkWrite'>;

export async function readPolicies(
  api: Reader,
  wanted: WantedPolicy[],
): Promise<Map<string, PolicyReading | ComputeError>> {
  const readings = wanted.map(async (one) => [one.policy.path, await readPolicy(api, one).catch(asUnknown)] as const);
  return new Map(await Promise.all(readings));
}

async function readPolicy(api: Reader, { policy, content }: WantedPolicy): Promise<PolicyReading> {
  const live = await api.getPolicy(policy);
  const reading: PolicyReading = { live, calls: [], refusals: [] };
  if (!content || (live && live.type !== networkPolicyType)) return reading;

  const check = async (write: CheckableWrite, priority?: number): Promise<void> => {
    const error = await api.checkWrite(policy, write).catch(asUnknown);
    if (!(error instanceof ComputeError)) return;
    if (error.kind === 'invalid' || error.kind === 'missing') reading.refusals.push({ priority, error });
    else reading.unchecked ??= `${error.message} ${error.remedy ?? ''}`.trim();
  };
  if (!live) {
    await check({ method: 'insert', content });
    return reading;
  }

  reading.calls = transition(live.content, content);
  const defined = live.content.userDefinedFields.map(({ name }) => name);
  const checks = reading.calls.map((call) => {
    if (call.method === 'setDefaultAction') return () => check(call);
    if (!('rule' in call) || call.isTemporary) return undefined;
    const missing = fieldNamesIn(call.rule.match).find((name) => !defined.includes(name));
    if (!missing) return () => check(asFirstCall(call.rule, live.content), call.rule.priority);
    reading.unchecked ??= `A rule that uses ${missing} can be checked only once that field is defined.`;
    return undefined;
  });
  await pLimit(8).map(checks, (run) => run?.());
  reading.refusals.sort((left, right) => (left.priority ?? 0) - (right.priority ?? 0));
  return reading;
}

/** The cloud judges a call against the policy as it is now, where the priority may be taken or the policy full. */
function asFirstCall(rule: PolicyRule, live: Content): CheckableWrite {
  const replaced = ruleAt(live, rule.priority) ?? (live.rules.length >= mostRules ? live.rules[0] : undefined);
  return replaced
    ? { method: 'patchRule', rule: { ...rule, priority: replaced.priority } }
    : { method: 'addRule', rule };
}
