import type { Defaults } from '../../../generated/defaults.ts';
import { toCel } from '../../../model/cel.ts';
import { canonicalJson, type FieldPath, formatPath, type JsonObject } from '../../../model/json.ts';
import type { Schema } from '../../../model/unknown-fields.ts';
import { recordAuthor, sameSpec } from './authors.ts';
import type { Variables } from './expression.ts';
import { celView, PatchBuilder } from './patch-builder.ts';
import { applyRule, compileRule, type Review, type Rule } from './rule.ts';
import { overlap } from './template.ts';
import { newUnknownFields } from './unknown-fields.ts';

type Spec = Defaults['spec'];

/** Beyond one round for each rule, which is enough for a chain of conditions. */
const spareRounds = 5;
/** No review is larger, and a value that doubles in every round must not take all memory. */
const mostCharacters = 7 * 2 ** 20;

/** What defaulting needs of an AdmissionRequest. Both objects are changed in place. */
export interface AdmittedWrite {
  operation: 'CREATE' | 'UPDATE';
  object: JsonObject;
  oldObject?: JsonObject;
  userInfo: { username?: string; groups?: string[] };
  namespace?: string;
  name?: string;
  subResource?: string;
}

export type Decision = { builder: PatchBuilder; denial?: undefined } | { denial: string };

/** Spelled out: with a spread, V8 would make a hidden class for each request. */
function reviewOf({ oldObject, subResource }: AdmittedWrite, builder: PatchBuilder, variables: Variables): Review {
  return { builder, variables, oldObject, subResource, removed: new Set() };
}

/** Converting an object costs more than most expressions do, so it waits until one reads it. */
function variablesOf(builder: PatchBuilder, write: AdmittedWrite): Variables {
  const { operation, namespace = '', name = '', userInfo, oldObject } = write;
  let oldView: unknown;
  return {
    get object() {
      return builder.view;
    },
    get oldObject() {
      oldView ??= oldObject ? celView(oldObject) : null;
      return oldView;
    },
    user: toCel({ username: '', groups: [], ...userInfo }),
    request: { operation, namespace, name },
  };
}

/** One Defaults declaration, compiled. */
export class Defaulter {
  readonly #spec: Spec;
  readonly #rules: Rule[];

  constructor(spec: Spec) {
    this.#spec = spec;
    const rules = (spec.rules ?? []).map((rule, index) => compileRule(rule, ['spec', 'rules', index]));
    const plain = compileRule({ defaults: spec.defaults }, ['spec']);
    const claimed = rules.flatMap(({ fills }) => fills.map(({ pattern }) => pattern));
    const fallbacks = plain.fills.filter(({ pattern }) => claimed.some((other) => overlap(pattern, other)));
    // Plain defaults come first, so that expressions see them. Where a rule fills the same field, the rule wins.
    const first = plain.fills.filter((fill) => !fallbacks.includes(fill));
    this.#rules = [{ ...plain, fills: first }, ...rules, { ...plain, fills: fallbacks }];
  }

  /** Throws when an expression fails. With `schema`, unknown fields are denied. */
  decide(write: AdmittedWrite, schema?: Schema): Decision {
    const { object, oldObject, userInfo, subResource } = write;
    const { trackAuthors } = this.#spec;
    const unknown = schema ? newUnknownFields(schema, object, oldObject) : [];
    if (unknown.length > 0) return { denial: `unknown field ${unknown.slice(0, 10).map(formatPath).join(', ')}` };

    const builder = new PatchBuilder(object);
    const variables = variablesOf(builder, write);
    // This comes first, so that no expression reads a forged creator.
    if (trackAuthors) recordAuthor(builder, 'creator', oldObject, oldObject ? undefined : userInfo.username);
    this.#fill(builder, write, variables);
    const denial = subResource ? undefined : this.#denial(write, variables);
    if (denial !== undefined) return { denial };
    if (trackAuthors) {
      recordAuthor(builder, 'lastModifier', oldObject, this.#changesSpec(write) ? userInfo.username : undefined);
    }
    return { builder };
  }

  /** One default can make the condition of another true. Stopping early would leave work for a second review. */
  #fill(builder: PatchBuilder, write: AdmittedWrite, variables: Variables): void {
    const rules = this.#rules.filter(({ operations }) => operations.includes(write.operation));
    if (rules.some(({ overwrites, removals }) => overwrites || removals.length > 0)) {
      builder.adopt(settle(rules, write, structuredClone(builder.object)));
      return;
    }
    const review = reviewOf(write, builder, variables);
    for (let count = -1; count < builder.changed.length; ) {
      count = builder.changed.length;
      for (const rule of rules) applyRule(rule, review);
    }
  }

  #denial({ operation }: AdmittedWrite, variables: Variables): string | undefined {
    const denying = this.#rules.find(
      ({ denial, operations, when }) => denial && operations.includes(operation) && (when?.(variables) ?? true),
    );
    return denying?.denial?.(variables);
  }

  /** An object stored before a default existed gains it on any update, which is no change by that user. */
  #changesSpec(write: AdmittedWrite): boolean {
    const { object, oldObject, subResource } = write;
    if (!oldObject) return true;
    if (subResource || sameSpec(object, oldObject)) return false;
    const baseline = new PatchBuilder(oldObject);
    try {
      this.#fill(baseline, write, variablesOf(baseline, write));
    } catch {
      // The update may be what mends the object that an expression fails on.
      return true;
    }
    return !sameSpec(object, oldObject);
  }
}

/**
 * Rules that change values may undo each other, or never end. They run until a whole round leaves the object as it
 * was: the API server may call a webhook again, and every update does, so anything less would change it each time.
 */
function settle(rules: Rule[], write: AdmittedWrite, object: JsonObject): PatchBuilder {
  const builder = new PatchBuilder(object);
  const review = reviewOf(write, builder, variablesOf(builder, write));
  for (let round = 0, before = canonicalJson(object); round < rules.length + spareRounds; round++) {
    for (const rule of rules) applyRule(rule, review);
    const after = canonicalJson(object);
    if (after === before) return builder;
    if (after.length > mostCharacters) break;
    before = after;
  }
  const field = formatPath(builder.changed.at(-1) as FieldPath);
  throw new Error(
    `the rules keep changing ${field}. Give the rule that overwrites it a condition that its result does not meet.`,
  );
}
