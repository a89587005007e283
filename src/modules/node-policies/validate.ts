import type { NodePolicy } from '../../generated/node-policy.ts';
import { sameJson } from '../../model/json.ts';
import { formatPosition, invalid, type Problem, TrimtabError } from '../../model/problem.ts';
import type { Declaration } from '../../model/repository.ts';
import { isNodePolicy, policiesOf, type Rule, requirementsOf, ruleOf } from './rule.ts';
import { validateSecurityPolicy } from './security-policies/validate.ts';

export function validate(declarations: Declaration[]): Problem[] {
  const problems = declarations.flatMap(checkDeclaration);
  return problems.length > 0 ? problems : findCertainConflicts(declarations.filter(isNodePolicy));
}

function checkDeclaration(declaration: Declaration): Problem[] {
  const { kind, value, position, locate, sensitive } = declaration;
  if (sensitive) {
    return [invalid(`A ${kind} cannot be encrypted, because plans show its values.`, position, 'Decrypt it.')];
  }
  if (!isNodePolicy(declaration)) return validateSecurityPolicy(declaration);
  const check = (field: string, parse: (spec: NodePolicy['spec']) => unknown): Problem[] => {
    try {
      parse(value.spec as NodePolicy['spec']);
      return [];
    } catch (error) {
      if (!(error instanceof TrimtabError)) throw error;
      return [invalid(error.message, locate(['spec', field]), error.remedy)];
    }
  };
  return [...check('nodeSelector', requirementsOf), ...check('securityPolicy', policiesOf)];
}

/** Where one selector takes in all of another, the conflict shows without a cluster. The plan finds the rest. */
function findCertainConflicts(declarations: Declaration[]): Problem[] {
  const parsed = declarations.map(({ value, position }) => ({ rule: ruleOf(value), position }));
  return parsed.flatMap((later, index) =>
    parsed
      .slice(0, index)
      .filter(({ rule }) => (takesIn(rule, later.rule) || takesIn(later.rule, rule)) && disagree(rule, later.rule))
      .map(({ rule, position }) =>
        invalid(
          `NodePolicy ${later.rule.name} and NodePolicy ${rule.name} (${formatPosition(position)}) give the same interfaces different policies.`,
          later.position,
          'Narrow the selectors, so that no node matches both.',
        ),
      ),
  );
}

function takesIn(wide: Rule, narrow: Rule): boolean {
  return wide.requirements.every((requirement) => narrow.requirements.some((other) => sameJson(requirement, other)));
}

function disagree(left: Rule, right: Rule): boolean {
  return (
    left.interfaces.some((nic) => right.interfaces.includes(nic)) &&
    [...left.policies].some(([region, { path }]) => (right.policies.get(region)?.path ?? path) !== path)
  );
}
