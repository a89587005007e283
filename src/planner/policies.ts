import type { Policy } from '../generated/policy.ts';
import type { CelProgram } from '../model/cel.ts';
import { type Json, sameJson } from '../model/json.ts';
import { isSecret, type KubeObject } from '../model/object.ts';
import { type Accepted, totalsOf, type Verdict } from '../model/plan.ts';
import { invalid, messageOf, type Problem } from '../model/problem.ts';
import type { Declaration, Repository } from '../model/repository.ts';
import { masked } from './display.ts';
import type { Draft, Planning } from './draft.ts';
import { policiesInForce } from './safeguards.ts';

const variables = ['step', 'plan', 'facts'];

export function declaredPolicies({ declarations }: Repository): Declaration<Policy>[] {
  return declarations.filter(({ kind }) => kind === 'Policy') as unknown as Declaration<Policy>[];
}

export async function checkPolicies(repository: Repository): Promise<Problem[]> {
  const declared = declaredPolicies(repository);
  if (declared.length === 0) return [];
  const { compileCel } = await import('../model/cel.ts');
  return declared.flatMap(({ name, value, locate }) => {
    try {
      compileCel(value.spec.when, variables);
      return [];
    } catch (error) {
      const message = `The condition of the policy "${name}" is not valid CEL: ${firstLine(error)}.`;
      return invalid(message, locate(['spec', 'when']), 'It can use step, plan and facts.');
    }
  });
}

/**
 * Judges each step by the accepted policies and by the candidate's: a new policy counts at once, and a weakened one
 * only from the next commit on.
 */
export async function verdictsOn(
  planning: Planning,
  drafts: Draft[],
  candidate: Accepted,
  facts: Record<string, Json>,
): Promise<Verdict[]> {
  if (drafts.length === 0) return [];
  const { CelCostExceeded, compileCel, toCel } = await import('../model/cel.ts');
  const { state, installation, settings } = planning;
  const [earlier, later] = [policiesInForce(state.accepted ?? candidate), policiesInForce(candidate)];
  const policies = [...earlier, ...[...later].filter(([name, spec]) => !sameJson(spec, earlier.get(name)))].map(
    ([name, spec]) => {
      let program: CelProgram | undefined;
      let exceeded: Error | undefined;
      const matches = (context: Record<string, unknown>): unknown => {
        // Running into the cost limit takes long, so it is done once, not for every step.
        if (exceeded) throw exceeded;
        try {
          program ??= compileCel(spec.when, variables);
          return program(context);
        } catch (error) {
          if (error instanceof CelCostExceeded) exceeded = error;
          throw error;
        }
      };
      return { name, matches, ...spec };
    },
  );
  const totals = { ...totalsOf(drafts.map(({ step }) => step)), steps: drafts.length, managed: state.inventory.size };
  const shared = { plan: toCel({ installation, mode: settings.mode, totals, ...totals }), facts: toCel(facts) };

  return drafts.flatMap((draft) => {
    const { step } = draft;
    const context = { ...shared, step: stepForPolicies(draft, toCel) };
    const verdicts = new Map<string, Verdict>();
    for (const { name, matches, effect, message = '' } of policies) {
      const verdict = (its: Verdict['effect'], text: string): unknown =>
        verdicts.set(`${name} ${its}`, {
          policy: name,
          effect: its,
          step: step.id,
          source: step.source,
          message: text,
        });
      try {
        const result = matches(context);
        if (typeof result !== 'boolean') throw new Error('its condition gave neither true nor false');
        if (result) verdict(effect, message);
      } catch (error) {
        const reason = step.sensitive ? '' : `: ${firstLine(error)}`;
        const remedy =
          error instanceof CelCostExceeded ? '' : ' Check the action first, and guard absent fields with has().';
        verdict('deny', `The policy failed to evaluate${reason}.${remedy}`);
      }
    }
    step.heldBy = [...verdicts.values()].filter(({ effect }) => effect === 'hold').map(({ policy }) => policy);
    return [...verdicts.values()];
  });
}

function stepForPolicies({ step, before, after, values }: Draft, toCel: (value: unknown) => unknown): object {
  const { id, action, cause, module = '', source = '', findings = { added: [], removed: [] } } = step;
  const converted: Record<string, unknown> = {};
  // Most policies look at neither side, and converting one costs more than all the rest.
  const side = (name: 'before' | 'after', object: KubeObject | undefined): unknown => {
    converted[name] ??= toCel(values?.[name] ?? (object ? withoutSecretData(object) : null));
    return converted[name];
  };
  return {
    id,
    action,
    cause,
    module,
    source,
    findings,
    target: { ...step.target, apiVersion: step.target.apiVersion ?? '', namespace: step.target.namespace ?? '' },
    risks: step.risks.map(({ type }) => type),
    get before(): unknown {
      return side('before', before);
    },
    get after(): unknown {
      return side('after', after);
    },
  };
}

/** A condition over a secret value would give that value away, one verdict at a time. */
function withoutSecretData(object: KubeObject): unknown {
  if (!isSecret(object)) return object;
  const annotations = Object.entries(object.metadata.annotations ?? {}).filter(([, value]) => !value.startsWith('{'));
  const metadata = { ...object.metadata, annotations: Object.fromEntries(annotations) };
  return { ...object, metadata, data: masked(object.data as Json, undefined, '') };
}

function firstLine(error: unknown): string {
  return messageOf(error).split('\n', 1)[0] ?? '';
}
