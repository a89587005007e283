import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { counted } from '../parts/words.ts';

const linesAtFirst = 60;
const linesPerRequest = 2000;

const lineClasses: Record<string, string> = { '+': 'added', '-': 'removed', '@': 'gap' };

export function Diff({ text }: { text: string }): VNode {
  const lines = text.split('\n');
  const [limit, setLimit] = useState(linesAtFirst);
  return (
    <div class="diff">
      {lines.slice(0, limit).map((line, index) => (
        <div key={index} class={lineClasses[line[0] ?? '']}>
          <span class="sign">{line[0] === '@' ? '⋯' : line[0]}</span>
          <code>{emphasized(line.slice(2), counterpartOf(lines, index))}</code>
        </div>
      ))}
      {lines.length > limit && (
        <button type="button" class="link" onClick={() => setLimit(limit + linesPerRequest)}>
          {counted(lines.length - limit, 'more line')}…
        </button>
      )}
    </div>
  );
}

/** Where exactly one line takes the place of another, the other. */
function counterpartOf(lines: string[], index: number): string | undefined {
  const removed = lines[index]?.[0] === '+' ? index - 1 : index;
  const [before, old, next, after] = [-1, 0, 1, 2].map((offset) => lines[removed + offset]?.[0]);
  if (before === '-' || old !== '-' || next !== '+' || after === '+') return undefined;
  return lines[removed === index ? index + 1 : removed]?.slice(2);
}

/** Marks the words between what two lines share at their start and at their end. */
function emphasized(line: string, counterpart: string | undefined): ComponentChildren {
  if (counterpart === undefined) return line;
  const wordsOf = (text: string): string[] => text.match(/[\w.]+|./gsu) ?? [];
  const [own, other] = [wordsOf(line), wordsOf(counterpart)];
  const shortest = Math.min(own.length, other.length);
  let [head, tail] = [0, 0];
  while (head < shortest && own[head] === other[head]) head++;
  while (head + tail < shortest && own.at(-1 - tail) === other.at(-1 - tail)) tail++;
  const part = (from: number, to?: number): string => own.slice(from, to).join('');
  return (
    <>
      {part(0, head)}
      <mark>{part(head, own.length - tail)}</mark>
      {part(own.length - tail)}
    </>
  );
}
