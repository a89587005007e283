import type { Command } from 'commander';

/** Each asks the command itself for the candidates, and falls back on file names. */
export const completionScripts: Record<string, string> = {
  bash: `_trimtab() { COMPREPLY=($(trimtab complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}")); }
complete -o default -F _trimtab trimtab`,

  // On fpath, this whole text is the body of _trimtab at the first Tab.
  zsh: `#compdef trimtab
_trimtab() {
  local -a candidates=(\${(f)"$(trimtab complete -- "\${(@)words[2,CURRENT]}")"})
  if (( $#candidates )); then compadd -- $candidates; else compset -P '--*='; _files; fi
}
if [[ $funcstack[1] == _trimtab ]]; then
  _trimtab
else
  (( $+functions[compdef] )) || { autoload -U compinit && compinit -i }
  compdef _trimtab trimtab
fi`,

  fish: `function __trimtab_has_candidates
    set -g __trimtab_candidates (trimtab complete -- (commandline -opc)[2..] (commandline -ct | string collect --allow-empty))
    set -q __trimtab_candidates[1]
end
complete -c trimtab --no-files -n __trimtab_has_candidates -a '$__trimtab_candidates'`,
};

/** What the last of `words` could become. */
export function candidatesFor(program: Command, words: string[]): string[] {
  // bash alone makes a word of the "=" in --flag=value.
  const typed = words.slice(0, -1).filter((word) => word !== '=');
  const partial = words.at(-1)?.replace(/^=$/, '') ?? '';
  const joinedFlag = /^(--[^=]+)=/.exec(partial)?.[1];
  const candidates = joinedFlag
    ? wordsAfter(program, [...typed, joinedFlag], false).map((value) => `${joinedFlag}=${value}`)
    : wordsAfter(program, typed, partial.startsWith('-'));
  return candidates.filter((candidate) => candidate.startsWith(partial));
}

function wordsAfter(program: Command, typed: string[], isFlag: boolean): string[] {
  const command = typed.reduce(
    (parent, word) => parent.commands.find((child) => child.name() === word) ?? parent,
    program,
  );
  const awaiting = command.options.find(
    ({ required, long, short }) => required && [long, short].includes(typed.at(-1)),
  );
  if (awaiting) return awaiting.argChoices ?? [];
  const help = command.createHelp();
  if (isFlag) return help.visibleOptions(command).flatMap(({ long }) => long ?? []);
  return [
    ...help.visibleCommands(command).map((child) => child.name()),
    ...(command.registeredArguments[0]?.argChoices ?? []),
  ];
}
