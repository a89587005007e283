import type { Module } from '../../planner/module.ts';

export const webhooks: Module = { plan: () => ({}) };
