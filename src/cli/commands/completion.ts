import { Argument, type Command } from 'commander';
import { candidatesFor, completionScripts } from '../completion.ts';
import { withExamples } from '../options.ts';

export function addCompletionCommands(program: Command): void {
  const completion = program
    .command('completion')
    .description('Print the completion script for a shell.')
    .addArgument(new Argument('<shell>').choices(Object.keys(completionScripts)))
    .action((shell: string) => console.log(completionScripts[shell]));
  withExamples(completion, [
    'completion bash > ~/.local/share/bash-completion/completions/trimtab',
    'completion zsh >> ~/.zshrc',
    'completion fish > ~/.config/fish/completions/trimtab.fish',
  ]);

  program
    .command('complete', { hidden: true })
    .argument('[words...]')
    .action((words: string[]) => {
      for (const candidate of candidatesFor(program, words)) console.log(candidate);
    });
}
