import type { Installation } from '../generated/installation.ts';
import { agentName } from './agent.ts';
import type { KubeObject } from './object.ts';

export type AgentSpec = NonNullable<Installation['spec']['agent']>;

/** Names the field manager under which the fields from `spec.agent` are written, by the agent and by `install` alike. */
export const agentShare = 'agent';

/** The fields of the agent's ServiceAccount and Deployment that `spec.agent` gives, and no others. */
export function declaredAgentFields(installation: string, namespace: string, spec: AgentSpec): KubeObject[] {
  const metadata = { namespace, name: agentName(installation) };
  const { image, resources, env, nodeSelector, tolerations, affinity, priorityClassName } = spec;
  const account = { labels: spec.serviceAccountLabels, annotations: spec.serviceAccountAnnotations };
  const pod = {
    metadata: { labels: spec.podLabels, annotations: spec.podAnnotations },
    spec: {
      nodeSelector,
      tolerations,
      affinity,
      priorityClassName,
      imagePullSecrets: spec.imagePullSecrets?.map((name) => ({ name })),
      containers: [{ name: 'agent', image, resources, env }],
    },
  };
  const objects = [
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { ...metadata, ...account } },
    { apiVersion: 'apps/v1', kind: 'Deployment', metadata, spec: { template: pod } },
  ];
  return JSON.parse(JSON.stringify(objects));
}
