import type { Command } from 'commander';

export function addDoguCommands(_program: Command): void {}
