import type { Command } from 'commander';

/** Each asks the command itself for the candidates, and falls back on file names. */
export const completionScripts: Record<string, string> = {
  bash: `_trimtab() { COMPREPLY=($(trimtab complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}")); }
complete -o default -F _trimtab trimtab`,
  zsh: `#compdef trimtab
_trimtab() {
  local -a candidates=(\${(f)"$(trimtab complete -- "\${(@)words[2,CURRENT]}")"})
  (( $#candidates )) && compadd -- $candidates || _files
}
compdef _trimtab trimtab`,
  fish: `complete -c trimtab -a '(trimtab complete -- (commandline -opc)[2..] (commandline -ct | string collect --allow-empty))'`,
};

/** What the last of `words` could become. */
export function candidatesFor(program: Command, words: string[]): string[] {
  const typed = words.slice(0, -1);
  const partial = words.at(-1) ?? '';
  const command = typed.reduce(
    (parent, word) => parent.commands.find((child) => child.name() === word) ?? parent,
    program,
  );
  const help = command.createHelp();
  const awaiting = command.options.find(
    (option) => option.required && [option.long, option.short].includes(typed.at(-1)),
  );

  let candidates = [
    ...help.visibleCommands(command).map((child) => child.name()),
    ...(command.registeredArguments[0]?.argChoices ?? []),
  ];
  if (awaiting) candidates = awaiting.argChoices ?? [];
  else if (partial.startsWith('-')) candidates = help.visibleOptions(command).flatMap(({ long }) => long ?? []);
  return candidates.filter((candidate) => candidate.startsWith(partial));
}
