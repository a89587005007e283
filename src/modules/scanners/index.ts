import { defineModule } from '../../planner/module.ts';
import { operatorDeployments } from './competitor.ts';
import { validate } from './declaration.ts';
import { deleteReports, type Observed, observe, plan } from './plan.ts';
import { rights } from './rights.ts';

export const scanners = defineModule<Observed>({
  validate,
  rights,
  inputs: ({ declarations }) =>
    declarations.map(() => ({ ...operatorDeployments, where: 'targets', select: ({ spec }) => spec })),
  observe,
  plan,
  execute: (_task, context) => deleteReports(context),
  inspect: async (context, changes) => (await import('./inspect.ts')).inspect(context, changes),
});
