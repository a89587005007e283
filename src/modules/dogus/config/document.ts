import { type Document, isCollection, isMap, parseDocument, Scalar, visit } from 'yaml';
import { isJsonObject } from '../../../model/json.ts';
import type { ObjectMeta } from '../../../model/object.ts';
import { TrimtabError } from '../../../model/problem.ts';

/** Configuration by key, such as `logging/root`. */
export type Entries = ReadonlyMap<string, string>;

export const configFile = 'config.yaml';

/** A `config.yaml`: nested maps with text at the leaves. Editing one key leaves the others as they were written. */
export class ConfigDocument {
  readonly #document: Document;
  readonly #origin: string;

  /** `origin` names the object in errors, which never quote it. */
  constructor(text: string | undefined, origin: string) {
    // Dogus read YAML 1.1, where a bare `on` or `0755` is no text.
    this.#document = parseDocument(text?.trim() === '{}' ? '' : (text ?? ''), {
      schema: 'failsafe',
      compat: 'yaml-1.1',
      logLevel: 'error',
    });
    this.#origin = origin;
    // Editing one side of an alias would change the other, and the parser's message for a stray one quotes it.
    visit(this.#document, {
      Pair(_, pair) {
        // A value that is left out, as in `{a, b: c}`, is empty text. As null it could not be written back.
        pair.value ??= new Scalar('');
      },
      Alias() {
        throw new TrimtabError(`${configFile} of ${origin} has a YAML alias.`, 'Quote a value that starts with "*".');
      },
    });
    const { errors, contents } = this.#document;
    if (errors.length > 0 || (contents !== null && !isMap(contents))) {
      const line = errors[0]?.linePos?.[0].line ?? 1;
      throw new TrimtabError(
        `${configFile} of ${origin} is not a YAML map, from line ${line} on.`,
        'Repair it by hand.',
      );
    }
  }

  entries(): Map<string, string> {
    const flatten = (value: unknown, path: string[]): [string, string][] =>
      isJsonObject(value)
        ? Object.entries(value).flatMap(([key, item]) => flatten(item, [...path, key]))
        : [[path.join('/'), String(value ?? '')]];
    return new Map(flatten(this.#document.toJS() ?? {}, []));
  }

  set(key: string, value: string): void {
    const clash = [...this.entries().keys()].find(
      (other) => other.startsWith(`${key}/`) || key.startsWith(`${other}/`),
    );
    if (clash)
      throw new TrimtabError(`${key} cannot be set, because ${this.#origin} has ${clash}.`, 'Remove one of them.');
    this.#document.contents ??= this.#document.createNode({});
    this.#document.setIn(key.split('/'), Object.assign(new Scalar(value), { type: Scalar.QUOTE_DOUBLE }));
  }

  /** Removes a key with all below it, and the maps that this leaves empty. */
  delete(key: string): void {
    const path = key.split('/');
    if (!this.#document.hasIn(path)) return;
    this.#document.deleteIn(path);
    const parent = this.#document.getIn(path.slice(0, -1));
    if (path.length > 1 && isCollection(parent) && parent.items.length === 0) this.delete(path.slice(0, -1).join('/'));
  }

  toString(): string {
    return this.#document.contents ? this.#document.toString({ lineWidth: 0 }) : '{}\n';
  }
}

export const accountFolder = (producer: string): string => `sa-${producer}`;

export function producerOf(key: string): string | undefined {
  return key.match(/^sa-([^/]+)\//)?.[1];
}

/** The credentials that each producer has issued. */
export function accountsIn(entries: Entries): Map<string, Record<string, string>> {
  const accounts = new Map<string, Record<string, string>>();
  for (const [key, value] of entries) {
    const producer = producerOf(key);
    if (producer) accounts.set(producer, { ...accounts.get(producer), [key.slice(key.indexOf('/') + 1)]: value });
  }
  return accounts;
}

/** What trimtab has noted in an annotation of an object that it shares with others. */
export function readMark<T>({ name, annotations }: ObjectMeta, mark: string): Partial<T> {
  const text = annotations?.[mark];
  if (text === undefined) return {};
  try {
    if (text.startsWith('{"formatVersion":1,')) return JSON.parse(text);
  } catch {}
  throw new TrimtabError(`The annotation ${mark} of ${name} has an unknown format.`, 'Upgrade trimtab, or remove it.');
}

export function writeMark(metadata: ObjectMeta, mark: string, value: object): void {
  metadata.annotations = { ...metadata.annotations, [mark]: JSON.stringify({ formatVersion: 1, ...value }) };
}
