import { HealthChecker } from '../../health/checker.ts';
import { objectsInCluster } from '../../health/children.ts';
import { Explainer } from '../../health/explainer.ts';
import { agentLabel, agentName } from '../../model/agent.ts';
import type { HealthReport } from '../../model/health.ts';
import type { KubeObject } from '../../model/object.ts';
import type { PolicyRule } from '../../model/policy-rule.ts';
import { type Declared, defineModule, type Input, type ObserveContext } from '../../planner/module.ts';
import { type Observed, plan } from './plan.ts';

const deployments = { apiVersion: 'apps/v1', kind: 'Deployment' };

export const agentPod = defineModule<Observed>({ rights, inputs, observe, plan });

/** `install` grants these in any case, so that `spec.agent` can be added by a commit alone. */
function rights({ installation }: Declared): PolicyRule[] {
  const named = { where: 'own' as const, verbs: ['get', 'patch'], resourceNames: [agentName(installation)] };
  return [
    { ...named, apiGroups: ['apps'], resources: ['deployments'] },
    { ...named, apiGroups: [''], resources: ['serviceaccounts'] },
  ];
}

function inputs({ installation }: Declared): Input[] {
  return [
    { ...deployments, where: 'own', labelSelector: `${agentLabel}=${installation}`, select: ({ status }) => status },
  ];
}

async function observe({ live, installation, settings }: ObserveContext): Promise<Observed> {
  const ref = { ...deployments, namespace: settings.namespace, name: agentName(installation) };
  const deployment = settings.agent && (await live.get<KubeObject>(ref));
  if (!deployment) return {};
  const checker = new HealthChecker({ modules: [], live });
  const { tree, explanation } = await new Explainer({ source: objectsInCluster(live), checker }).diagnose(deployment);
  const rollout: HealthReport = { ...ref, state: tree.state, reason: tree.reason, explanation };
  return { deployment, rollout };
}
