import { defineModule } from '../../planner/module.ts';
import { execute } from './execute.ts';
import { type Observed, observe } from './observe.ts';
import { plan } from './plan.ts';
import { refusals } from './refusals.ts';
import { inputs, rights } from './rights.ts';
import type { WebhookTask } from './task-input.ts';
import { validate } from './validate.ts';

export const webhooks = defineModule<Observed, WebhookTask>({
  validate,
  refusals,
  rights,
  inputs,
  observe,
  plan,
  execute,
});
