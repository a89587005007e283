import { agentName } from '../../model/agent.ts';
import { objectsAt } from '../../model/json.ts';
import { groupOf, type KubeObject } from '../../model/object.ts';
import type { Risk } from '../../model/plan.ts';
import type { Draft } from '../draft.ts';
import type { Planning } from '../planning.ts';

/** Finds the writes by which a commit would change what the agent itself may do. Only `trimtab install` does that. */
export function agentRightsRisks({ installation, settings }: Planning, drafts: Draft[]): (Risk & { step: string })[] {
  const name = agentName(installation);
  const users = [`system:serviceaccount:${settings.namespace}:${name}`, `system:serviceaccounts:${settings.namespace}`];
  const bindsAgent = (binding: KubeObject): boolean =>
    objectsAt(binding, 'subjects').some(({ kind, name: subject, namespace = binding.metadata.namespace }) =>
      kind === 'ServiceAccount'
        ? subject === name && namespace === settings.namespace
        : users.includes(String(subject)),
    );
  return drafts.flatMap(({ step, after }) => {
    if (!after || step.cause !== 'repository' || groupOf(after.apiVersion) !== 'rbac.authorization.k8s.io') return [];
    if (after.kind.endsWith('Binding') ? !bindsAgent(after) : after.metadata.name !== name) return [];
    return { step: step.id, type: 'agent-rights', detail: "it changes the agent's own rights" };
  });
}
