import type { Module } from '../../planner/module.ts';

export const dogus: Module = { plan: () => ({}) };
