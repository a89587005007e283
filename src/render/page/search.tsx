import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { missingFrom, wordsIn } from './excerpt.ts';
import { replaceRoute, route } from './route.ts';
import { textOf } from './text-of.ts';

/** The text of a longer list is made once, before the first keystroke. That of a shorter one keeps up with the clock. */
const longList = 200;
const indexes = new WeakMap<object[], string[]>();

/** Whether this shows every word of the query, in any case. */
export function matches(content: ComponentChildren, query: string | undefined): boolean {
  const words = wordsIn(query);
  return words.length === 0 || missingFrom(textOf(content), words).length === 0;
}

/** The items that show every word of the query. */
export function matching<Item extends object>(
  items: Item[],
  query: string | undefined,
  contentOf: (item: Item) => ComponentChildren,
): Item[] {
  if (items.length <= longList) return query ? items.filter((item) => matches(contentOf(item), query)) : items;
  const index = indexes.get(items) ?? [];
  const textAt = (position: number): string => {
    index[position] ??= textOf(contentOf(items[position] as Item)).toLowerCase();
    return index[position];
  };
  if (!indexes.has(items)) {
    indexes.set(items, index);
    inSlices(items.length, textAt);
  }
  const words = wordsIn(query);
  return words.length === 0
    ? items
    : items.filter((_, position) => words.every((word) => textAt(position).includes(word)));
}

/** Does the work for each position a little at a time, so that the page stays quick meanwhile. */
function inSlices(length: number, work: (position: number) => void, from = 0): void {
  setTimeout(() => {
    const to = Math.min(length, from + longList);
    for (let position = from; position < to; position++) work(position);
    if (to < length) inSlices(length, work, to);
  });
}

/** Says why a search leaves rows that lack some of its words. */
export function FoundOutside({ words }: { words: string[] }): VNode | false {
  return words.length > 0 && <p class="outside muted">Found outside the rows, and marked there: {words.join(' ')}</p>;
}

export function SearchBox({ label }: { label: string }): VNode {
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    const focus = (event: KeyboardEvent): void => {
      if (event.key !== '/' || event.target instanceof HTMLInputElement || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      input.current?.focus();
      input.current?.select();
    };
    addEventListener('keydown', focus);
    return () => removeEventListener('keydown', focus);
  }, []);
  const search = (q: string): void => replaceRoute({ q, step: undefined });
  return (
    <search class="search">
      <input
        ref={input}
        type="search"
        aria-label={label}
        aria-keyshortcuts="/"
        placeholder={label}
        autocomplete="off"
        spellcheck={false}
        value={route().q ?? ''}
        onInput={({ currentTarget }) => search(currentTarget.value)}
        onKeyDown={({ key }) => key === 'Escape' && search('')}
      />
      <kbd>/</kbd>
    </search>
  );
}
