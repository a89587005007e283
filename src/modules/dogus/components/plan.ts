import satisfies from 'semver/functions/satisfies.js';
import type { Need } from '../../../model/plan.ts';
import type { Notice } from '../../../model/problem.ts';
import type { Descriptor } from '../descriptor.ts';
import { operatorName } from '../names.ts';
import type { DoguNamespace } from '../namespace.ts';
import type { DoguPlan } from '../tasks/index.ts';

/** A need for each of these charts that the repository declares a Component for. */
function whenHealthy({ components }: DoguNamespace, charts: string[]): Need[] {
  return components.filter(({ chart }) => charts.includes(chart)).map(({ key }) => ({ step: key, gate: 'healthy' }));
}

/** Each Component waits for those that its chart names. */
export function planComponents(ns: DoguNamespace): DoguPlan {
  const order: Record<string, Need[]> = {};
  const notices: Notice[] = [];
  for (const { key, chart, position, dependencies = {}, failure } of ns.components) {
    const notice = (message: string): unknown => notices.push({ message, position, target: key });
    order[key] = whenHealthy(ns, Object.keys(dependencies));
    if (failure) notice(`${chart} is applied in no particular order, since its dependencies are unknown. ${failure}`);
    for (const [name, range] of Object.entries(dependencies)) {
      const { version } = ns.components.find((other) => other.chart === name) ?? {};
      if (version && !satisfies(version, range, { includePrerelease: true }))
        notice(`${chart} needs ${name} ${range}, but would get ${version}. Its operator will refuse that.`);
    }
  }
  return { order, notices };
}

/** The declared Components that must be healthy before a dogu starts. */
export function componentsNeededBy(ns: DoguNamespace, { dependencies, accounts }: Descriptor): Need[] {
  return whenHealthy(ns, [
    ...dependencies.filter(({ type }) => type === 'component').map(({ name }) => name),
    ...accounts.filter(({ kind }) => kind === 'component').map(({ producer }) => producer),
    ...(ns.driver === 'operator' ? [operatorName, `${operatorName}-crd`] : []),
  ]);
}
