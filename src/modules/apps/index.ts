import { valueAt } from '../../model/json.ts';
import { invalid } from '../../model/problem.ts';
import { defineModule } from '../../planner/module.ts';

const unbuilt = ['dependsOn', 'suspend', 'prune', 'namespaces', 'serviceAccountName'];

export const apps = defineModule({
  plan: ({ declarations }) => ({
    problems: declarations.flatMap(({ value, locate }) =>
      unbuilt
        .filter((field) => valueAt(value, ['spec', field]) !== undefined)
        .map((field) => invalid(`An App's ${field} cannot be planned yet.`, locate(['spec', field]), 'Remove it.')),
    ),
  }),
});
