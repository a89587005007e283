#!/usr/bin/env node
import { Command } from 'commander';
import { explainSystemError } from '../model/system-error.ts';
import { version } from '../model/version.ts';
import { addAgentCommands } from './commands/agent.ts';
import { addCompletionCommands } from './commands/completion.ts';
import { addModuleCommands } from './commands/modules.ts';
import { addRepositoryCommands } from './commands/repository.ts';
import { addReviewCommands } from './commands/review.ts';
import { addSandboxCommands } from './commands/sandbox.ts';
import { addSyncCommands } from './commands/sync.ts';
import { addUiCommands } from './commands/ui.ts';
import { reportFailure } from './failure.ts';
import { withExamples } from './options.ts';

const program = new Command('trimtab')
  .description('Shows every change to a cluster first, and runs what it showed.')
  .version(version)
  .showHelpAfterError('Add --help for usage.');
addRepositoryCommands(program);
addSyncCommands(program);
addAgentCommands(program);
addReviewCommands(program);
addUiCommands(program);
addModuleCommands(program);
addSandboxCommands(program);
addCompletionCommands(program);
withExamples(program, ['init platform', 'plan platform/clusters/prod', 'apply platform/clusters/prod', 'sandbox']);

// A reader such as head may close the pipe; that must not end an apply halfway.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') throw explainSystemError(error, 'The output');
  });
}
process.on('uncaughtException', (error) => {
  reportFailure(error);
  process.exit();
});

/** kubectl takes -n=shop, which commander would read as the namespace "=shop". */
function withShortValues(args: string[]): string[] {
  const end = args.includes('--') ? args.indexOf('--') : args.length;
  return args.map((arg, index) => (index < end ? arg.replace(/^(-[a-z])=(?=.)/, '$1') : arg));
}

await program.parseAsync(withShortValues(process.argv)).catch(reportFailure);
