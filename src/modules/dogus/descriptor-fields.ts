import { isJsonObject } from '../../model/json.ts';

/** A JSON object read as Go reads one: keys match in any case, and null or empty text is the same as absent. */
export class Fields {
  readonly #values: Map<string, unknown>;
  readonly #prefix: string;

  constructor(value: unknown, path = '') {
    if (!isJsonObject(value)) throw new Error(`${path || 'the file'} must be an object`);
    this.#values = new Map(Object.entries(value).map(([key, item]) => [key.toLowerCase(), item]));
    this.#prefix = path && `${path}.`;
  }

  text(key: string): string | undefined {
    return this.#read<string>(key, (value) => typeof value === 'string', 'text') || undefined;
  }

  required(key: string, fits: (text: string) => boolean = () => true, expected = 'given'): string {
    const text = this.text(key);
    if (text === undefined || !fits(text)) throw this.#error(key, expected);
    return text;
  }

  flag(key: string): boolean | undefined {
    return this.#read(key, (value) => typeof value === 'boolean', 'true or false');
  }

  port(key: string, fallback?: number): number {
    const isPort = (value: unknown): boolean => Number.isInteger(value) && Number(value) > 0 && Number(value) < 65536;
    const port = this.#read<number>(key, isPort, 'a port number') ?? fallback;
    if (port === undefined) throw this.#error(key, 'given');
    return port;
  }

  texts(key: string): string[] {
    const fits = (value: unknown): boolean => Array.isArray(value) && value.every((item) => typeof item === 'string');
    return this.#read<string[]>(key, fits, 'a list of text') ?? [];
  }

  object(key: string): Fields {
    return new Fields(this.#values.get(key.toLowerCase()) ?? {}, this.#prefix + key);
  }

  /** `expand` gives the object that a bare string stands for. */
  objects(key: string, expand: (text: string) => unknown = (text) => text): Fields[] {
    return (this.#read<unknown[]>(key, Array.isArray, 'a list') ?? []).map(
      (item, index) => new Fields(typeof item === 'string' ? expand(item) : item, `${this.#prefix}${key}[${index}]`),
    );
  }

  #read<T>(key: string, fits: (value: unknown) => boolean, expected: string): T | undefined {
    const value = this.#values.get(key.toLowerCase()) ?? undefined;
    if (value !== undefined && !fits(value)) throw this.#error(key, expected);
    return value as T | undefined;
  }

  #error(key: string, expected: string): Error {
    return new Error(`${this.#prefix}${key} must be ${expected}`);
  }
}
