import { printable } from '../words.ts';

// Text from a repository or a cluster is shown as code. There, no forge finds a mention, a link, a reference or HTML.

const lineLimit = 600;

export function clip(text: string, limit = lineLimit): string {
  return text.length <= limit ? text : `${text.slice(0, limit).replace(/\p{Surrogate}$/u, '')}…`;
}

function fenceFor(text: string, atLeast: number): string {
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 0);
  return '`'.repeat(Math.max(atLeast, longest + 1));
}

export function code(text: string, limit = lineLimit): string {
  const line = clip(printable(text), limit).trim() || ' ';
  const fence = fenceFor(line, 1);
  return fence.length === 1 ? `\`${line}\`` : `${fence} ${line} ${fence}`;
}

const plainWord = /^["(]?([A-Za-z]+(-[a-z]+)*('s)?|\d{1,6})[")]?[.,;:]?$/;

/** A sentence in which only plain words stay outside code. It must not start a line. */
export function prose(text: string): string {
  const words = clip(printable(text), 2 * lineLimit).match(/\S+/g) ?? [];
  const shown = words.map((word) => {
    if (plainWord.test(word)) return word;
    const [, core = word, stop = ''] = /^(.+)([.,;:])$/.exec(word) ?? [];
    return code(core) + stop;
  });
  return shown.join(' ');
}

/** For use inside an HTML tag, where Markdown is not read. */
export function htmlCode(text: string): string {
  return `<code>${clip(printable(text)).replace(/[^\w .,;:()/-]/gu, (character) => `&#${character.codePointAt(0)};`)}</code>`;
}

/** Every line starts with a diff's mark, so none can be a GitLab quick action. */
export function diffLines(diff: string): string[] {
  return diff.split('\n').map((line) => (/^([-+ ]|@@)/.test(line) ? '' : '  ') + printable(line));
}

export function diffBlock(lines: string[]): string {
  const text = lines.join('\n');
  const fence = fenceFor(text, 3);
  return `${fence}diff\n${text}\n${fence}`;
}
