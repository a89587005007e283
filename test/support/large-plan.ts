import { keyOf } from '../../src/model/object.ts';
import type { Plan, Step } from '../../src/model/plan.ts';
import { failedPlan } from '../../src/planner/planner.ts';

function stepFor(apiVersion: string, kind: string, app: number, needs: Step[]): Step {
  const target = { apiVersion, kind, namespace: `team-${app % 100}`, name: `app-${app}` };
  return {
    id: keyOf(target),
    action: 'update',
    target,
    cause: 'repository',
    source: `apps/app-${app}.yaml:1`,
    needs: needs.map(({ id }) => ({ step: id, gate: 'applied' })),
    risks: [],
    heldBy: [],
    digest: app.toString(16).padStart(32, '0'),
    diff: `  metadata:\n    labels:\n-     release: r${app}.0\n+     release: r${app}.1`,
  };
}

/** A plan that updates four objects of each app. */
export function largePlan(apps: number): Plan {
  const steps = Array.from({ length: apps }, (_, app) => {
    const [account, settings, service] = ['ServiceAccount', 'ConfigMap', 'Service'].map((kind) =>
      stepFor('v1', kind, app, []),
    );
    return [account!, settings!, service!, stepFor('apps/v1', 'Deployment', app, [account!, settings!])];
  });
  return {
    ...failedPlan({ problems: [], notices: [] }, 'large'),
    digest: 'ab'.repeat(16),
    cluster: { server: 'https://cluster.test' },
    steps: steps.flat(),
  };
}
