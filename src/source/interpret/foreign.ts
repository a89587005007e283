import { canonicalJson, type FieldPath, type Json, parseJson } from '../../model/json.ts';
import { declarationApiVersion } from '../../model/names.ts';
import { describe, type KubeObject, type ObjectMeta, refOf } from '../../model/object.ts';
import { invalid, type Notice, type Position, type Problem } from '../../model/problem.ts';
import type { Manifest } from '../../model/repository.ts';
import { type FieldError, visible } from '../identity.ts';
import { problemOf, SourceError } from '../source-error.ts';
import { normalizeLines } from '../text.ts';
import { onlyDocument } from '../yaml/parse.ts';
import { type Field, fieldErrors, required, withoutNulls } from './fields.ts';

/** One of Flux's or Argo CD's objects cannot be translated. */
export class Refusal extends Error {
  readonly problems: Problem[];
  /** It names an object that no document declares, and that an App which is not read may yet declare. */
  readonly isUnresolved: boolean;

  constructor(problems: Problem[], isUnresolved = false) {
    super(problems[0]?.message);
    this.problems = problems;
    this.isUnresolved = isUnresolved;
  }
}

export function problemsOf(error: unknown, fallback: Position): Problem[] {
  return error instanceof Refusal ? error.problems : [problemOf(error, fallback)];
}

/** By a field of the declaration's `spec`: the path in the user's `spec` that it comes from, where that is another. */
export type Origins = Record<string, FieldPath>;

/** An object of another tool whose `spec` has passed its table. Paths start at that `spec`. */
export class Foreign<Spec = unknown> {
  readonly document: Manifest;
  readonly name: string;
  readonly namespace: string;
  readonly metadata: ObjectMeta;
  readonly spec: Spec;

  /** Throws a `Refusal` with all that is wrong with its fields. */
  constructor(document: Manifest, table: Field<Spec>, defaultNamespace: string) {
    const { metadata, spec } = parseJson<KubeObject<{ spec?: Json }>>(document.json);
    this.document = document;
    this.name = document.name;
    this.namespace = document.namespace || defaultNamespace;
    this.metadata = metadata;
    this.spec = this.checked(spec, table, []);
  }

  /** For a part that can be checked only after something has been put into it. */
  checked<T>(value: Json | undefined, table: Field<T>, path: FieldPath): T {
    const errors = fieldErrors(value, required(table), ['spec', ...path]);
    if (errors.length > 0) throw new Refusal(errors.map((error) => this.#problem(error)));
    return withoutNulls(value, table) as T;
  }

  /** The YAML that a field holds as text. */
  parse(text: string, path: FieldPath): Json | undefined {
    try {
      return onlyDocument(normalizeLines(text), 'text')?.value;
    } catch (error) {
      if (!(error instanceof SourceError)) throw error;
      return this.refuse(
        path,
        `Its line ${error.position?.line ?? 1} is not valid YAML: ${error.message}`,
        error.remedy ?? 'Correct it.',
      );
    }
  }

  locate(path: FieldPath): Position {
    return this.document.locate(['spec', ...path]);
  }

  /** A value for a message, unless it may be secret. */
  quote(value: string): string {
    return this.document.sensitive ? 'its value' : visible(value);
  }

  refuse(path: FieldPath, message: string, remedy: string): never {
    throw new Refusal([this.#problem({ path: ['spec', ...path], message, remedy })]);
  }

  missing(path: FieldPath, what: string, remedy = 'Commit it, or correct the name.'): never {
    const message = `The repository declares no ${what}.`;
    throw new Refusal([this.#problem({ path: ['spec', ...path], message, remedy })], true);
  }

  notice(path: FieldPath, message: string): Notice {
    return { message: `${this.#subject}: ${message}`, position: this.locate(path) };
  }

  /** A declaration whose problems will point at this object. */
  declare(kind: string, metadata: ObjectMeta, spec: object, origins: Origins = {}): Manifest {
    const locate = ([top, field, ...rest]: FieldPath): Position =>
      top === 'spec' && field !== undefined
        ? this.locate([...(origins[field] ?? [field]), ...rest])
        : this.document.position;
    return this.manifest({ apiVersion: declarationApiVersion, kind, metadata, spec }, locate);
  }

  manifest(object: KubeObject, locate: Manifest['locate']): Manifest {
    // Only `values` has the same place in a HelmRelease and in its HelmChart.
    const { secretFields: own } = this.document;
    const secretFields = own?.every((field) => /^\/(spec\/values|metadata\/(labels|annotations))(\/|$)/.test(field))
      ? own
      : undefined;
    return {
      ...this.document,
      ...refOf(object),
      json: canonicalJson(object),
      overlays: undefined,
      secretFields,
      locate,
    };
  }

  get #subject(): string {
    return describe({ kind: this.document.kind, namespace: this.namespace, name: this.name });
  }

  #problem({ path, message, remedy }: FieldError): Problem {
    return invalid(`${this.#subject}: ${message}`, this.document.locate(path), remedy);
  }
}

/** Leaves out an empty list or map, so that a declaration shows only what its object says. */
export function unlessEmpty<T extends object>(value: T | undefined): T | undefined {
  return value && Object.keys(value).length > 0 ? value : undefined;
}
