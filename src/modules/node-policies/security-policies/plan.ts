import type { HealthReport } from '../../../model/health.ts';
import { type Cause, declarationId } from '../../../model/plan.ts';
import type { Notice, Problem } from '../../../model/problem.ts';
import type { Declaration } from '../../../model/repository.ts';
import type { PlanContext } from '../../../planner/module.ts';
import { ComputeError } from '../compute/compute-error.ts';
import { networkPolicyType } from '../compute/policy-resource.ts';
import type { Observed } from '../observe.ts';
import type { SecurityPolicy } from '../security-policy.ts';
import { statesAlong } from './calls.ts';
import { type Content, contentDigest, mostRules } from './content.ts';
import { declaredPolicyOf } from './declaration.ts';
import type { PolicyReading } from './observe.ts';
import { isOurs, type Ownership } from './ownership.ts';
import { callTasks, inSeries, type PolicyTask, policyTask } from './tasks.ts';

export interface DeclarationPlan {
  tasks: PolicyTask[];
  problems: Problem[];
  notices: Notice[];
  health: HealthReport[];
  /** The declaration's id, if a region of it could not be planned. */
  unplanned: string[];
}

/** Brings the policy of each region that a SecurityPolicy lists to what it declares. */
export function planDeclaration(declaration: Declaration, context: PlanContext, observed: Observed): DeclarationPlan {
  const { name, policies, content } = declaredPolicyOf(declaration.value);
  const { position } = declaration;
  const id = declarationId(declaration);
  const isAccepted = context.isAccepted(declaration);
  const plan: DeclarationPlan = { tasks: [], problems: [], notices: [], health: [], unplanned: [] };
  const gaps: [HealthReport['state'], string][] = [];

  for (const policy of policies) {
    const reading = observed.policies.get(policy.path) as PolicyReading | ComputeError;
    if (reading instanceof ComputeError) {
      plan.problems.push(unreadable(policy.path, reading));
      gaps.push(['unknown', `${policy.region} could not be read`]);
      continue;
    }
    const faults = faultsOf(declaration, policy, reading);
    if (faults.length > 0) {
      // What the cloud brings about after the commit must not block later commits.
      plan.problems.push(...faults.map((fault): Problem => ({ type: isAccepted ? 'unknown' : 'invalid', ...fault })));
      gaps.push(['failed', `${policy.region} cannot be brought to what is declared`]);
      continue;
    }
    const ownership = observed.ownerships.get(policy.path);
    const tasks = inSeries(tasksFor(policy, content, reading, ownership));
    if (tasks.length === 0) continue;
    const cause: Cause = !isAccepted ? 'repository' : ownership?.id ? 'drift' : 'upkeep';
    plan.tasks.push(...tasks.map((task) => ({ ...task, cause, position, causedBy: [id] })));
    gaps.push(['progressing', `${policy.region} ${reading.live ? 'differs from what is declared' : 'has no policy'}`]);
    if (reading.unchecked) {
      plan.notices.push({ message: `The changes to ${policy.path} are unvalidated. ${reading.unchecked}`, position });
    }
  }

  // Were it accepted now, the changes to that region would later run as repairs that nobody has seen.
  if (plan.problems.length > 0 && !isAccepted) plan.unplanned.push(id);
  const state = (['failed', 'unknown', 'progressing'] as const).find((worst) => gaps.some(([its]) => its === worst));
  const reason =
    gaps.map(([, text]) => text).join('; ') || `as declared in ${policies.map((one) => one.region).join(', ')}`;
  return { ...plan, health: [{ kind: 'SecurityPolicy', name, state: state ?? 'healthy', reason }] };
}

export function unreadable(path: string, { message, remedy }: ComputeError): Problem {
  return { type: 'unknown', message: `Cannot read the policy ${path}. ${message}`, remedy };
}

function faultsOf(
  { value, locate }: Declaration,
  { path }: SecurityPolicy,
  { live, calls, refusals }: PolicyReading,
): Omit<Problem, 'type'>[] {
  if (live && live.type !== networkPolicyType) {
    const message = `The security policy ${path} is of type ${live.type}, and a policy's type cannot change.`;
    return [{ message, position: locate(['metadata', 'name']), remedy: 'Choose another name.' }];
  }
  const peak = live ? Math.max(...statesAlong(live.content, calls).map(({ rules }) => rules.length)) : 0;
  if (peak > Math.max(mostRules, live?.content.rules.length ?? 0)) {
    const message = `To change ${path} without a gap, it would need ${peak} rules for a moment, and it can have ${mostRules}.`;
    return [
      {
        message,
        position: locate(['spec', 'rules']),
        remedy: 'Spread the change over several commits, removals first.',
      },
    ];
  }
  const { rules = [] } = value.spec as { rules?: { priority: number }[] };
  return refusals.map(({ priority, error }) => {
    const index = rules.findIndex((rule) => rule.priority === priority);
    return {
      message: `${index < 0 ? 'The policy' : `Rule ${priority} of`} ${path} is refused. ${error.message}`,
      position: locate(index < 0 ? ['spec'] : ['spec', 'rules', index]),
      remedy: 'Correct it. Rules also need Cloud Armor Enterprise, and advanced network DDoS protection in the region.',
    };
  });
}

function tasksFor(
  policy: SecurityPolicy,
  content: Content,
  { live, calls }: PolicyReading,
  ownership: Ownership | undefined,
): PolicyTask[] {
  if (!live) {
    const summary = `create it in ${policy.project}`;
    const description = { what: 'create', action: 'create', summary, after: content } as const;
    return [policyTask(policy, { method: 'insert', content }, { after: contentDigest(content) }, description)];
  }
  const changes = callTasks(policy, live.id, live.content, calls);
  const isOwn = isOurs(live, ownership);
  if (isOwn && live.owner && ownership?.id) return changes;

  const detail = live.owner ? `its label names the installation ${live.owner}` : 'this installation did not create it';
  const claim = policyTask(
    policy,
    { method: 'claim' },
    { id: live.id, before: contentDigest(live.content), owner: live.owner },
    isOwn
      ? { what: 'label', action: 'update', summary: "label it as this installation's" }
      : {
          what: 'take-over',
          action: 'update',
          summary: 'take it over',
          risks: [{ type: 'foreign-security-policy', detail }],
        },
  );
  return [claim, ...changes];
}
