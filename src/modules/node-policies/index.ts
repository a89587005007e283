import type { Module } from '../../planner/module.ts';

export const nodePolicies: Module = { plan: () => ({}) };
