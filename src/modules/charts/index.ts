import type { Module } from '../../planner/module.ts';

export const charts: Module = { plan: () => ({}) };
