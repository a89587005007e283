import { formatPosition, type Problem } from '../../model/problem.ts';
import type { Declaration } from '../../model/repository.ts';
import type { PlanContext } from '../../planner/module.ts';
import type { Claim } from './claims.ts';
import { ComputeError } from './compute/compute-error.ts';
import { networkPolicyType } from './compute/policy-resource.ts';
import { nameSome } from './coverage.ts';
import type { Observed } from './observe.ts';
import { nodePolicyNamed, type Rule } from './rule.ts';
import { regionOf } from './security-policy.ts';

/** Collects a plan's problems, each said once for all the nodes that it concerns. */
export class Problems {
  readonly #context: PlanContext;
  readonly #groups = new Map<string, { subjects: string[]; say(subjects: string): Problem }>();

  constructor(context: PlanContext) {
    this.#context = context;
  }

  all(): Problem[] {
    return [...this.#groups.values()].map(({ subjects, say }) => say(nameSome(subjects)));
  }

  addConflict(claims: Claim[], nic: string): void {
    const [first, ...others] = claims.filter(({ policy }) => policy) as [Claim, ...Claim[]];
    for (const second of others.filter(({ policy }) => policy !== first.policy)) {
      const where = formatPosition(this.#declarationOf(first.rule).position);
      this.#add(`conflict ${first.rule.name} ${second.rule.name}`, `${first.node.name}/${nic}`, (interfaces) =>
        this.#blame(
          [second.rule, first.rule],
          'nodeSelector',
          `NodePolicy ${second.rule.name} and NodePolicy ${first.rule.name} (${where}) give different policies to ${interfaces}.`,
          "Change the selectors or the nodes' labels, so that no node matches both.",
        ),
      );
    }
  }

  addWrongRegion({ rule, node }: Claim): void {
    const region = regionOf(node.vm?.zone ?? '');
    this.#add(`region ${rule.name} ${region}`, node.name, (nodes) =>
      this.#blame(
        [rule],
        'securityPolicy',
        `NodePolicy ${rule.name} has a policy for ${nameSome(rule.policies.keys())}, but none for ${region}, the region of ${nodes}.`,
        'List one policy for each region, or narrow the selector.',
      ),
    );
  }

  addCloudReadings({ rules, vms, policyTypes }: Observed): void {
    for (const [key, vm] of vms) if (vm instanceof ComputeError) this.#addUnknown(`the VM ${key}`, vm);
    for (const rule of rules) {
      for (const { path } of rule.policies.values()) {
        const type = policyTypes.get(path);
        if (type instanceof ComputeError) this.#addUnknown(`the policy ${path}`, type);
        else if (policyTypes.has(path) && type !== networkPolicyType) this.#addUnusable(rule, path, type);
      }
    }
  }

  #addUnknown(subject: string, { kind, message, remedy }: ComputeError): void {
    this.#add(`${kind} ${remedy}`, subject, (subjects) => ({
      type: 'unknown',
      message: `Cannot read ${subjects}. ${message}`,
      remedy,
    }));
  }

  #addUnusable(rule: Rule, path: string, type: string | undefined): void {
    const message = `The security policy ${path} ${type ? `is of type ${type}` : 'does not exist'}.`;
    const remedy = `Declare it as a SecurityPolicy, or name a policy of type ${networkPolicyType} that exists.`;
    this.#add(`${rule.name} ${path}`, path, () => this.#blame([rule], 'securityPolicy', message, remedy));
  }

  #add(group: string, subject: string, say: (subjects: string) => Problem): void {
    const entry = this.#groups.get(group) ?? { subjects: [], say };
    entry.subjects.push(subject);
    this.#groups.set(group, entry);
  }

  /** A commit that causes a problem is refused. A problem that nodes or the cloud cause later must not block commits. */
  #blame(rules: [Rule, ...Rule[]], field: string, message: string, remedy: string): Problem {
    const isAccepted = rules.every((rule) => this.#context.isAccepted(this.#declarationOf(rule)));
    const position = this.#declarationOf(rules[0]).locate(['spec', field]);
    return { type: isAccepted ? 'unknown' : 'invalid', message, remedy, position };
  }

  #declarationOf(rule: Rule): Declaration {
    return nodePolicyNamed(this.#context.declarations, rule.name);
  }
}
