import { count } from '../words.ts';
import { clip, diffBlock, diffLines } from './escape.ts';

export interface Item {
  /** One line of Markdown. */
  line: string;
  /** Takes the line's place if there is room. `summary` is HTML. */
  folded?: { summary: string; diff(): string };
}

export interface Section {
  title: string;
  items: Item[];
}

/** Each section may keep this much, however long the more important ones are. */
const guaranteed = 1500;
/** For a title, and the line that says what was left out. */
const frame = 150;

const sum = (numbers: number[]): number => numbers.reduce((total, number) => total + number, 0);
const sizeOf = ({ line }: Item): number => line.length + '\n\n- '.length;

/** Sections come most important first. Within one, naming every item comes before showing any diff. */
export function layOut(sections: Section[], room: number): { text: string; isShortened: boolean } {
  const filled = sections.filter(({ items }) => items.length > 0);
  const reserves = filled.map(({ items }) => frame + Math.min(guaranteed, sum(items.map(sizeOf))));
  const parts: string[] = [];
  let isShortened = false;
  for (const [index, section] of filled.entries()) {
    const fitted = fitSection(
      section,
      room - sum(parts.map(({ length }) => length)) - sum(reserves.slice(index + 1)) - frame,
    );
    parts.push(fitted.text);
    isShortened ||= fitted.isShortened;
  }
  return { text: parts.join(''), isShortened };
}

function fitSection({ title, items }: Section, room: number): { text: string; isShortened: boolean } {
  let spare = room;
  const listed: Item[] = [];
  for (const item of items) {
    if (sizeOf(item) > spare) break;
    spare -= sizeOf(item);
    listed.push(item);
  }
  const leftOut = items.length - listed.length;
  const folds = leftOut === 0 ? foldAll(listed, spare) : { texts: new Map<Item, string>(), isShortened: true };
  const blocks = listed.map((item) => folds.texts.get(item) ?? `\n- ${item.line}`);
  const rest = leftOut > 0 ? `\n- … and ${leftOut} more` : '';
  return { text: `\n\n#### ${title}\n${blocks.join('')}${rest}`.trimEnd(), isShortened: folds.isShortened };
}

/** The short diffs stay whole, and the long ones share what is left. */
function foldAll(items: Item[], room: number): { texts: Map<Item, string>; isShortened: boolean } {
  const candidates = items
    .flatMap((item) => (item.folded?.diff() ? { item, summary: item.folded.summary, diff: item.folded.diff() } : []))
    .sort((left, right) => left.diff.length - right.diff.length);
  const texts = new Map<Item, string>();
  let spare = room;
  let isShortened = false;
  for (const [index, { item, summary, diff }] of candidates.entries()) {
    const share = Math.min(spare, Math.max(spare / (candidates.length - index), 600)) + sizeOf(item);
    const lines = diffLines(diff);
    const whole = fold(summary, lines);
    const text = whole.length <= share ? whole : foldStart(summary, lines, share);
    isShortened ||= text !== whole;
    if (text === undefined) continue;
    texts.set(item, text);
    spare -= text.length - sizeOf(item);
  }
  return { texts, isShortened };
}

function fold(summary: string, lines: string[]): string {
  return `\n<details><summary>${summary}</summary>\n\n${diffBlock(lines)}\n\n</details>\n`;
}

/** As many lines as fit, or undefined if that is none. */
function foldStart(summary: string, all: string[], room: number): string | undefined {
  const lines = all.slice(0, room).map((line) => clip(line, 300));
  const upTo = (kept: number): string =>
    fold(summary, [
      ...lines.slice(0, kept),
      ...(kept < all.length ? [`@@ ${count(all.length - kept, 'more line')}`] : []),
    ]);
  let [fits, tooMany] = [0, lines.length + 1];
  while (tooMany - fits > 1) {
    const middle = (fits + tooMany) >> 1;
    if (upTo(middle).length <= room) fits = middle;
    else tooMany = middle;
  }
  return fits > 0 ? upTo(fits) : undefined;
}
