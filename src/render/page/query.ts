// Lists filter their rows by the query. This makes every other word on the screen count too, whatever view shows it.
import { useLayoutEffect, useState } from 'preact/hooks';
import { missingFrom, wordsIn } from './excerpt.ts';
import { route } from './route.ts';

const rows = 'tbody tr, .step, .tree li li';
/** What changes with a list's rows. */
const filtered = `${rows}, .box`;

/** The screen before the search. `frame` is the text around the rows: headings, buttons, tabs and notes. */
let before: { screen: string; frame: string; rows: string } | undefined;
/** For a search that no row matches, the words that go on filtering. Unknown until `before` has been seen. */
let relaxed: { search: string; words?: string[] } | undefined;

const screenOf = ({ view, item } = route()): string => `${view} ${item}`;
const searchOf = (): string => `${screenOf()} ${route().q}`;

/** What rows must show. */
export function query(): string | undefined {
  return relaxed?.search === searchOf() ? relaxed.words?.join(' ') || undefined : route().q;
}

/** For the root of a page. It gives the typed words that were found outside the rows, and marks all that are shown. */
export function useSearch(): string[] {
  const [, setRelaxed] = useState(relaxed);
  const review = (): void => {
    relax();
    setRelaxed(relaxed);
    mark(wordsIn(route().q));
  };
  useLayoutEffect(review);
  useLayoutEffect(() => {
    const observer = new MutationObserver(review);
    observer.observe(document.body, { subtree: true, childList: true, characterData: true });
    return () => observer.disconnect();
  }, []);
  const sought = wordsIn(query());
  return wordsIn(route().q).filter((word) => !sought.includes(word));
}

function relax(): void {
  const [screen, search, words] = [screenOf(), searchOf(), wordsIn(route().q)];
  if (relaxed?.search !== search) relaxed = undefined;
  if (words.length === 0 || (relaxed && !relaxed.words)) before = { screen, frame: textIn(true), rows: textIn(false) };
  const isUnmatched = !!document.querySelector('.unmatched') && !document.querySelector(rows);
  if (words.length === 0 || relaxed?.words || !(relaxed || isUnmatched)) return;
  relaxed = { search, words: before?.screen === screen ? forRows(words, before) : undefined };
}

/** Leaves out the words that only the frame has or, if there are none, all that it has. */
function forRows(words: string[], shown: { frame: string; rows: string }): string[] {
  const [unframed, unlisted] = [missingFrom(shown.frame, words), missingFrom(shown.rows, words)];
  const kept = words.filter((word) => unframed.includes(word) || !unlisted.includes(word));
  return kept.length < words.length ? kept : unframed;
}

function textIn(frame: boolean): string {
  const isFrame = ({ parentElement }: Text): boolean =>
    !!parentElement?.closest('button, dt') || !parentElement?.closest(filtered);
  return shownTexts()
    .filter((text) => isFrame(text) === frame)
    .map(({ data, nextSibling }) => (nextSibling instanceof Text ? data : `${data} `))
    .join('');
}

function shownTexts(): Text[] {
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  const texts: Text[] = [];
  while (walker.nextNode()) texts.push(walker.currentNode as Text);
  return texts.filter(({ parentElement }) => !parentElement?.closest('script, style, noscript, .skip, .outside'));
}

function mark(words: string[]): void {
  const ranges = (words.length > 0 ? shownTexts() : []).flatMap((node) => {
    const text = node.data.toLowerCase();
    return words.flatMap((word) => {
      const at = text.indexOf(word);
      const endOffset = Math.min(at + word.length, node.length);
      return at < 0 ? [] : new StaticRange({ startContainer: node, startOffset: at, endContainer: node, endOffset });
    });
  });
  // Firefox has this from version 140.
  CSS.highlights?.set('found', new Highlight(...ranges));
}
