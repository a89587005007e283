import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Target } from '../../model/plan.ts';
import { type Tone, toneOf } from './badge.tsx';
import { bestMatches, missingFrom, wordsIn } from './excerpt.ts';
import { query } from './query.ts';
import { linkWith, route } from './route.ts';
import { textOf } from './text-of.ts';
import { figure, fromNow, placeOf } from './words.ts';

interface Parent {
  children?: ComponentChildren;
}

export function Brand(): VNode {
  return (
    <span class="brand">
      <img alt="" src={document.querySelector<HTMLLinkElement>('link[rel=icon]')?.href} />
      trimtab
    </span>
  );
}

export function Card({ title, aside, children }: Parent & { title: string; aside?: ComponentChildren }): VNode {
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {aside && <div class="aside">{aside}</div>}
      </header>
      {children}
    </section>
  );
}

/** A field without a value is left out. */
export function Fields({ title, fields }: { title: string; fields: Record<string, ComponentChildren> }): VNode {
  return (
    <Card title={title}>
      <dl class="fields">
        {Object.entries(fields).map(
          ([label, value]) =>
            value && (
              <div key={label}>
                <dt>{label}</dt>
                <dd>{value}</dd>
              </div>
            ),
        )}
      </dl>
    </Card>
  );
}

export function Callout({ tone, title, children }: Parent & { tone: Tone; title: string }): VNode {
  return (
    <div class={`callout ${tone}`} role={tone === 'bad' ? 'alert' : 'note'}>
      <strong>{title}</strong>
      {children}
    </div>
  );
}

export function Empty({ title, children }: Parent & { title: string }): VNode {
  return (
    <div class="empty">
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}

/** A search or a filter has left nothing. */
export function Unmatched({ title = 'Nothing matches' }: { title?: string }): VNode {
  return (
    <div class="unmatched">
      <Empty title={title} />
    </div>
  );
}

export function Name({ of }: { of: Target }): VNode {
  return (
    <span class="name">
      <span class="muted">{of.kind}</span> <b>{placeOf(of)}</b>
    </span>
  );
}

export function Time({ at }: { at: string }): VNode {
  return (
    <time dateTime={at} title={new Date(at).toLocaleString()}>
      {fromNow(at)}
    </time>
  );
}

/** Totals that double as filters: the chosen one is the route's `only`. */
export function Filters({ counts }: { counts: [word: string, count: number][] }): VNode {
  const { only } = route();
  const chip = ([word, count]: [string, number]): VNode => (
    <a
      key={word}
      class={`chip ${toneOf(word)}`}
      aria-current={word === only}
      href={linkWith({ only: word === only ? undefined : word, step: undefined })}
    >
      <b>{figure(count)}</b> {word.toLowerCase()}
    </a>
  );
  return (
    <nav class="chips" aria-label="Filters">
      {counts.filter(([word, count]) => count > 0 || word === only).map(chip)}
    </nav>
  );
}

interface SomeProps<Item> {
  items: Item[];
  most?: number;
  show(item: Item): ComponentChildren;
}

/** The first few of a list and those that a search finds, and the rest on request. */
export function Some<Item>({ items, most = 5, show }: SomeProps<Item>): VNode {
  const [limit, setLimit] = useState(most);
  const words = items.length > limit ? wordsIn(query()) : [];
  const texts = words.length > 0 ? items.map((item) => textOf(show(item))) : [];
  const found = bestMatches(texts, missingFrom(texts.slice(0, limit).join(' '), words));
  const shown = items.filter((_, index) => index < limit || found.includes(index));
  return (
    <ul class="some">
      {shown.map((item, index) => (
        <li key={index}>{show(item)}</li>
      ))}
      {items.length > shown.length && (
        <li>
          <button type="button" class="link" onClick={() => setLimit(limit + 100)}>
            {figure(items.length - shown.length)} more…
          </button>
        </li>
      )}
    </ul>
  );
}
Some.content = <Item,>({ items, show }: SomeProps<Item>): ComponentChildren => items.map((item) => [show(item), ' ']);
