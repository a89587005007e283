import { type AgentSpec, agentShare, declaredAgentFields } from '../../model/agent-pod.ts';
import type { HealthReport } from '../../model/health.ts';
import { type JsonObject, objectsAt, valueAt } from '../../model/json.ts';
import type { KubeObject } from '../../model/object.ts';
import type { Risk } from '../../model/plan.ts';
import type { DesiredObject, ModulePlan, PlanContext } from '../../planner/module.ts';
import { managerFor } from '../../ssa/ownership.ts';

export interface Observed {
  /** Absent until `install` has run, and where the agent runs outside the cluster. */
  deployment?: KubeObject;
  rollout?: HealthReport;
}

export function plan(context: PlanContext, { deployment, rollout }: Observed): ModulePlan {
  const { installation, settings, inventory } = context;
  if (!deployment || !settings.agent) {
    // Giving the fields up would leave the pods without an image.
    return { removals: Object.fromEntries([...inventory].map((key) => [key, { release: true }])) };
  }
  const [container = {}] = objectsAt(deployment, 'spec', 'template', 'spec', 'containers');
  const spec = keepingEssentials(settings.agent, container, ownedIn(deployment, installation));
  const objects = declaredAgentFields(installation, settings.namespace, spec).map((object): DesiredObject => {
    const desired = { object, share: agentShare, causedBy: [`Installation/${installation}`] };
    if (object.kind !== 'Deployment') return desired;
    const risks = context.isApplied(desired) ? [] : imageRisks(String(container.image), spec.image);
    return { ...desired, risks, summary: 'the old pods of the agent stay until the new ones are ready' };
  });
  return { objects, health: rollout && rollout.state !== 'healthy' ? [rollout] : [] };
}

/** The fields of the container that only `spec.agent` has set. */
function ownedIn({ metadata }: KubeObject, installation: string): unknown {
  const manager = managerFor(installation, agentShare);
  const fields = metadata.managedFields?.find((entry) => entry.manager === manager)?.fieldsV1;
  return valueAt(fields, ['f:spec', 'f:template', 'f:spec', 'f:containers', 'k:{"name":"agent"}']);
}

/** A field that leaves git leaves the object. The pods cannot do without their image and their memory, so those stay. */
function keepingEssentials(spec: AgentSpec, container: JsonObject, owned: unknown): AgentSpec {
  const kept = (...path: string[]): string | undefined => {
    const fields = path.map((key) => `f:${key}`);
    return valueAt(owned, fields) ? (valueAt(container, path) as string) : undefined;
  };
  const withMemory = (part: 'requests' | 'limits'): object | undefined => {
    const [memory, given] = [kept('resources', part, 'memory'), spec.resources?.[part]];
    return memory ? { memory, ...given } : given;
  };
  const [requests, limits] = [withMemory('requests'), withMemory('limits')];
  const resources = (requests ?? limits) && ({ requests, limits } as AgentSpec['resources']);
  return { ...spec, image: spec.image ?? kept('image'), resources };
}

/** Whatever runs as the agent has its rights, and need not obey any policy. */
function imageRisks(before: string, after = before): Risk[] {
  const [was, is] = [before, after].map((image) => image.replace(/(:[^:/@]+)?(@.*)?$/, ''));
  return was === is ? [] : [{ type: 'loosened-safeguard', detail: `the agent's image comes from ${is}, not ${was}` }];
}
