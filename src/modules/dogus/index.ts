import type { Module } from '../../planner/module.ts';
import { inputs, rights } from './access.ts';
import { observe } from './observe.ts';
import { plan } from './plan.ts';
import type { Place } from './site.ts';
import { check, execute } from './tasks/index.ts';
import { validate } from './validate.ts';

export const dogus: Module<Place[]> = { validate, rights, inputs, observe, plan, check, execute };
