import { diffArrays } from 'diff';

/** Text with gaps where a chart generates something: `fixed[0]`, `generated[0]`, `fixed[1]` and so on. */
export interface Pattern {
  fixed: string[];
  generated: string[];
}

const pem = /-----BEGIN [A-Z ]+-----[^-]+-----END [A-Z ]+-----/;
export const bcryptHash = /\$2[aby]\$\d\d\$[./A-Za-z0-9]{53}/;
export const timestamp = /\d{4}-\d\d-\d\d(?:[T _-]\d\d[:-]?\d\d(?:[:-]?\d\d)?(?:\.\d+)?(?:Z| ?[+-]\d\d:?\d\d)?)?/;
const token = new RegExp(
  [pem, bcryptHash, timestamp, /[A-Za-z0-9]+/, /[\s\S]/].map(({ source }) => source).join('|'),
  'g',
);

/** Two random texts may share this many characters by chance. */
const coincidence = 3;
const maxEditLength = 3000;

function tokensOf(text: string): string[] {
  return text.match(token) ?? [];
}

/** Whether two texts hold the same words, as they do when a chart lists a map's keys in Go's random order. */
export function isReordering(one: string, other: string): boolean {
  return one.length === other.length && tokensOf(one).sort().join() === tokensOf(other).sort().join();
}

/** What two renders of one field have in common, with the first one's text in the gaps. */
export function patternOf(first: string, second: string): Pattern {
  const whole = { fixed: ['', ''], generated: [first] };
  const [fixed, generated]: [string[], string[]] = [[''], []];
  for (const { value, added, removed } of diffArrays(tokensOf(first), tokensOf(second), { maxEditLength }) ?? []) {
    const text = added ? '' : value.join('');
    const since = fixed.pop() as string;
    if (!added && !removed) fixed.push(since + text);
    else if (generated.length > 0 && since.length <= coincidence && !since.includes('\n')) {
      generated.push(generated.pop() + since + text);
      fixed.push('');
    } else {
      generated.push(text);
      fixed.push(since, '');
    }
  }
  // Base64 padding belongs to the value before it.
  for (const index of generated.keys()) {
    const [, padding = '', rest = ''] = /^(={1,2}(?![\w=]))?(.*)$/s.exec(fixed[index + 1] as string) ?? [];
    generated[index] += padding;
    fixed[index + 1] = rest;
  }
  return fixed.join('').length <= coincidence ? whole : { fixed, generated };
}

export function fill({ fixed }: Pattern, values: string[]): string {
  return fixed.map((text, index) => text + (values[index] ?? '')).join('');
}

/** What `text` has in the gaps, if it is otherwise just as the pattern. */
export function match({ fixed: [head = '', ...rest], generated }: Pattern, text: string): string[] | undefined {
  const tail = rest.at(-1) as string;
  if (!text.startsWith(head) || !text.endsWith(tail)) return undefined;
  if (head === '' && tail === '' && generated.length === 1) return [text];
  const values: string[] = [];
  let at = head.length;
  for (const [index, next] of rest.entries()) {
    const end = index === rest.length - 1 ? text.length - tail.length : text.indexOf(next, at);
    const value = text.slice(at, end);
    if (end < at || !resembles(value, generated[index] as string)) return undefined;
    values.push(value);
    at = end + next.length;
  }
  return values;
}

/**
 * A list of generated words, such as a password for each user, is one gap. This gives the kept list as many words as
 * the fresh one has. Anything else comes back as it is.
 */
export function resized(kept: string, fresh: string): string {
  const separator = /^[A-Za-z0-9]{4,}([,;|] ?| )/.exec(kept.length > fresh.length ? kept : fresh)?.[1];
  if (!separator) return kept;
  const [keptWords, freshWords] = [kept.split(separator), fresh.split(separator)];
  const isList = [...keptWords, ...freshWords].every((word) => word.length === freshWords[0]?.length);
  return isList ? freshWords.map((word, index) => keptWords[index] ?? word).join(separator) : kept;
}

/** Whether `text` has all the words of `earlier`, in their order. */
export function onlyAddsTo(earlier: string, text: string): boolean {
  const words = tokensOf(text);
  let at = 0;
  return tokensOf(earlier).every((word) => {
    at = words.indexOf(word, at) + 1;
    return at > 0;
  });
}

/** What `text` has in each gap that can still be found, after the text around the gaps has changed. */
export function search({ fixed, generated }: Pattern, text: string): (string | undefined)[] {
  const marked = fixed.flatMap((part, gap) => [...tokensOf(part), ...(gap < generated.length ? [gap] : [])]);
  const changes = diffArrays<string | number>(marked, tokensOf(text), { maxEditLength }) ?? [];
  return generated.map((fresh, gap) => {
    const index = changes.findIndex(({ removed, value }) => removed && value.includes(gap));
    const [ours, theirs] = [changes[index], changes[index + 1]];
    const value = ours?.value.length === 1 && theirs?.added ? theirs.value.join('') : '';
    // A generator's length is constant, so a value of another length is a wrong guess.
    return value.length === fresh.length || (pem.test(fresh) && resembles(value, fresh)) ? value : undefined;
  });
}

/** A gap must not swallow the words or lines beside it that have left the chart. */
function resembles(value: string, fresh: string): boolean {
  return value.length === fresh.length || tokensOf(value).length === 1 || (!/\s/.test(value) && /\W/.test(fresh));
}
