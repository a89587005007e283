import type { App } from '../../generated/app.ts';
import { declaredNamespace, findNamed } from '../../model/declaration-names.ts';
import { cycleThrough, dependenciesIn, edgesOnCycles } from '../../model/graph.ts';
import { declarationId } from '../../model/plan.ts';
import { invalid, type Problem } from '../../model/problem.ts';
import type { Declaration, Repository } from '../../model/repository.ts';
import { didYouMean } from '../../model/suggestion.ts';

export interface Dependencies {
  /** By App, the ids of the Apps and HelmCharts that it depends on. */
  of: Map<string, string[]>;
  /** The Apps that name something which may be in an App that cannot be read. */
  unresolved: Set<string>;
  problems: Problem[];
}

export function appsOf({ declarations }: Pick<Repository, 'declarations'>): Declaration<App>[] {
  return declarations.filter(({ kind }) => kind === 'App') as unknown as Declaration<App>[];
}

/** Resolves each `dependsOn`. A bare name means an App, or failing that a HelmChart. */
export function dependenciesOf(repository: Repository): Dependencies {
  const apps = appsOf(repository);
  const names = new Set([...apps.map(({ name }) => name), ...(repository.apps?.keys() ?? [])]);
  const isAnyUnreadable = [...(repository.apps?.values() ?? [])].some(({ isReadable }) => !isReadable);
  const charts = repository.declarations
    .filter(({ kind }) => kind === 'HelmChart')
    .map((one) => ({ id: declarationId(one), name: one.value.metadata.name, namespace: declaredNamespace(one.value) }));
  const result: Dependencies = { of: new Map(), unresolved: new Set(), problems: [] };

  for (const { name: app, value, locate } of apps) {
    const ids = (value.spec.dependsOn ?? []).flatMap((reference, index) => {
      const [, kind, name = ''] = /^(?:(App|HelmChart)\/)?(.*)$/s.exec(reference) ?? [];
      // An App is often named after the chart that it needs.
      if (kind !== 'HelmChart' && names.has(name) && (name !== app || kind)) return `App/${name}`;
      const found = kind === 'App' ? [] : findNamed(name, value.spec.namespace ?? value.spec.defaultNamespace, charts);
      if (found.length === 1) return found.map(({ id }) => id);
      const complain = (message: string, remedy: string): void =>
        void result.problems.push({
          ...invalid(`App ${app}: ${message}`, locate(['spec', 'dependsOn', index]), remedy),
          app,
        });
      if (found.length > 1) {
        complain(
          `"${reference}" fits ${found.map(({ namespace }) => `HelmChart/${namespace}/${name}`).join(' and ')}.`,
          'Write one of those.',
        );
      } else if (isAnyUnreadable) result.unresolved.add(app);
      else {
        const others = [...names, ...charts.map((chart) => chart.name)].filter((other) => other !== app);
        complain(
          `there is no other App or HelmChart "${name}".`,
          didYouMean(name, others) ?? 'Declare it, or remove it here.',
        );
      }
      return [];
    });
    result.of.set(app, ids);
  }

  const edges = [...result.of].flatMap(([app, ids]) => ids.map((to) => ({ from: `App/${app}`, to })));
  const onCycles = edgesOnCycles(edges);
  for (const { name, locate } of onCycles.length > 0 ? apps : []) {
    const edge = onCycles.find(({ from }) => from === `App/${name}`);
    if (!edge) continue;
    const message = `The Apps form a cycle: ${cycleThrough(edge, dependenciesIn(onCycles))?.join(' -> ').replaceAll('App/', '')}.`;
    result.problems.push({
      ...invalid(message, locate(['spec', 'dependsOn']), 'Remove one of them from a dependsOn.'),
      app: name,
    });
  }
  return result;
}
