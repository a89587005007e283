import type { Module } from '../../planner/module.ts';

export const scanners: Module = { plan: () => ({}) };
