import { RE2JS } from 're2js';
import { TrimtabError } from '../../model/problem.ts';
import { formatBytes } from '../limits.ts';

// The dialect of github.com/fluxcd/pkg/envsubst, which differs from a shell's: `$NAME` is text, `:?` and `:+` mean `:-`,
// and the pattern of a replacement is literal.

/** Gives a variable's value. `hasDefault`: the expression provides for its absence. Undefined leaves the expression as written. */
export type Lookup = (name: string, hasDefault: boolean) => string | undefined;

const maximumDepth = 20;
const maximumLength = 4 * 1024 * 1024;

/** Throws if an expression is malformed. The message quotes nothing, since the text may be a Secret's. */
export function envsubst(text: string, lookUp: Lookup): string {
  return new Expansion(text, lookUp).all();
}

class Expansion {
  readonly #text: string;
  readonly #lookUp: Lookup;
  #at = 0;
  #depth = 0;
  #produced = 0;

  constructor(text: string, lookUp: Lookup) {
    this.#text = text;
    this.#lookUp = lookUp;
  }

  all(): string {
    let result = '';
    while (this.#at < this.#text.length) {
      if (this.#take(/\$\$/y)) result += '$';
      else result += this.#take(/\$\{/y) ? this.#expression() : this.#take(/[^$]+|\$/y);
    }
    return result;
  }

  #take(pattern: RegExp): string {
    pattern.lastIndex = this.#at;
    const [found = ''] = pattern.exec(this.#text) ?? [];
    this.#at += found.length;
    return found;
  }

  #expect(pattern: RegExp): string {
    const found = this.#take(pattern);
    if (found) return found;
    throw new TrimtabError('What follows "${" is not a valid variable expression.', 'To keep it as text, write "$${".');
  }

  /** From behind `${` to behind its `}`. */
  #expression(): string {
    if (++this.#depth > maximumDepth) throw tooLong();
    const start = this.#at - 2;
    const isLength = this.#take(/#/y);
    const name = this.#expect(/[\p{L}\p{Nd}_]+/uy);
    const operator = isLength ? '' : this.#take(/:[-=?+]?|=|[,^]{1,2}|\/[/#%]?|##?|%%?/y);
    const operands = this.#operands(operator);
    this.#expect(/\}/y);
    this.#depth--;
    const value = this.#lookUp(name, isDefault(operator));
    if (value === undefined) return this.#text.slice(start, this.#at);
    const result = isLength ? String(Buffer.byteLength(value)) : operate(operator, value, operands);
    this.#produced += result.length;
    if (this.#produced > maximumLength) throw tooLong();
    return result;
  }

  #operands(operator: string): string[] {
    const upToBrace = /(?:(?!\$\{)[^}])+/y;
    const isClosed = (): boolean => this.#text[this.#at] === '}';
    if (isDefault(operator)) {
      const parts: string[] = [];
      while (!isClosed()) parts.push(this.#operand(upToBrace));
      return parts;
    }
    if (operator === ':') {
      const offset = this.#operand(/(?:(?!\$\{)[^:}])+/y);
      return this.#take(/:+/y) ? [offset, this.#operand(upToBrace)] : [offset];
    }
    if (operator.startsWith('/')) {
      const old = this.#operand(/(?:\$\$|\\[/\\]|(?!\$\{)[^/])+/y, true);
      this.#expect(/\/+/y);
      return isClosed() ? [old] : [old, this.#operand(/(?:\$\$|\\[/\\]|(?!\$\{)[^}])+/y, true)];
    }
    return /^[#%]/.test(operator) ? [this.#operand(upToBrace)] : [];
  }

  #operand(text: RegExp, hasEscapes = false): string {
    if (this.#take(/\$\{/y)) return this.#expression();
    const found = this.#expect(text);
    return hasEscapes ? found.replace(/\$(\$)|\\([/\\])/g, '$1$2') : found;
  }
}

function tooLong(): TrimtabError {
  return new TrimtabError(
    `Its variables are past the limit of ${maximumDepth} levels, or of ${formatBytes(maximumLength)} in one string.`,
  );
}

function isDefault(operator: string): boolean {
  return /^(=|:[-=?+])$/.test(operator);
}

function operate(operator: string, value: string, operands: string[]): string {
  const [first = '', second] = operands;
  const [initial = '', ...rest] = /^[,^]$/.test(operator) ? value : [];
  switch (operator) {
    case ',':
      return initial.toLowerCase() + rest.join('');
    case '^':
      return initial.toUpperCase() + rest.join('');
    case ',,':
      return value.toLowerCase();
    case '^^':
      return value.toUpperCase();
    case ':':
      return substring(value, operands);
    case '#':
    case '##':
      return withoutPrefix(value, first, operator.length === 2);
    case '%':
    case '%%':
      return reversed(withoutPrefix(reversed(value), reversed(first), operator.length === 2));
    case '/':
      return value.replace(first, () => second ?? '');
    case '//':
      if ((value.split(first).length - 1) * (second?.length ?? 0) > maximumLength) throw tooLong();
      return value.replaceAll(first, () => second ?? '');
    case '/#':
      return second !== undefined && value.startsWith(first) ? second + value.slice(first.length) : value;
    case '/%':
      return second !== undefined && value.endsWith(first)
        ? value.slice(0, value.length - first.length) + second
        : value;
    default:
      return value || operands.join('');
  }
}

/** By bytes. An operand that is no number leaves the value whole. */
function substring(value: string, operands: string[]): string {
  if (!operands.every((operand) => /^[-+]?\d+$/.test(operand))) return value;
  const [offset = 0, length] = operands.map(Number);
  if (length !== undefined && length < 0) throw new TrimtabError('The length of a substring cannot be negative.');
  const rest = Buffer.from(value).subarray(offset);
  return rest.subarray(0, length).toString();
}

function withoutPrefix(value: string, glob: string, isLongest: boolean): string {
  const matcher = glob ? globPattern(glob, isLongest ? '.*' : '.*?')?.matcher(value) : undefined;
  // Flux never tries the empty prefix, so a lone star takes one character.
  return matcher?.lookingAt() ? value.slice(Math.max(1, matcher.end())) : value;
}

/** Undefined for a malformed glob, which matches nothing. */
function globPattern(glob: string, star: string): RE2JS | undefined {
  let isMalformed = false;
  const source = glob.replace(/\\(.)|\[(?:\\.|[^\]\\])+\]|[^[\\]/gs, (token, escaped?: string) => {
    if (token === '*' || token === '?') return token === '*' ? star : '.';
    if (!token.startsWith('[')) return RE2JS.quote(escaped ?? token);
    // In Go, a dash stands only between two characters, and a backslash makes no letter special.
    const members = token.replace(/\\./gs, 'x').replace(/^\[\^?|\]$/g, '');
    isMalformed ||= /^-|-$|-.?-/s.test(members);
    return token.replace(/\\(.)/gs, (pair, character) => (/\w/.test(character) ? character : pair));
  });
  if (isMalformed) return undefined;
  try {
    return RE2JS.compile(source, RE2JS.DOTALL);
  } catch {
    return undefined;
  }
}

function reversed(text: string): string {
  return [...text].reverse().join('');
}
