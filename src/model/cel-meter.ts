import { LRUCache } from 'lru-cache';
import { RE2JS } from 're2js';

/** The same figure as Kubernetes allows one of its own expressions. */
const celCostLimit = 1_000_000;

export class CelCostExceeded extends Error {
  constructor() {
    super('its cost is past the limit of 1,000,000');
  }
}

/**
 * Private parts of cel-js, which has no cost limit and no public hook into evaluation. package.json pins its exact
 * version, because a release that evaluated nodes in another way would escape the meter.
 */
export interface CelNode {
  op: string;
  args: unknown;
  evaluate(evaluator: Evaluator, node: CelNode, context: unknown): unknown;
}
export interface Evaluator {
  run(node: CelNode, context: unknown): unknown;
}

/** They can make a large value of small parts, so their results are measured whole. */
const builders = new Set(['list', 'map', '+', 'call', 'rcall']);

const patterns = new LRUCache<string, RE2JS>({ max: 100, memoMethod: (pattern) => RE2JS.compile(pattern) });
const maximumPatternLength = 2000;
const errorCost = 100;
// One for all, since a loop that outlives the budget meets it at every turn.
// Its stack would keep whatever first loaded this file alive.
const exceeded = Object.assign(new CelCostExceeded(), { stack: '' });

/** Evaluates each node at a cost, which is the same on every machine: 1, and more for the size of what it handles. */
export class Meter {
  #spent = 0;
  readonly #compiled = new Set<string>();
  #parent: CelNode | undefined;
  #lastError: unknown;

  run(evaluator: Evaluator, node: CelNode, context: unknown): unknown {
    this.#spend(1);
    const parent = this.#parent;
    this.#parent = node;
    try {
      const result = this.#intercept(evaluator, node, context) ?? node.evaluate(evaluator, node, context);
      if (builders.has(node.op) || isTraversed(node, parent)) this.#measure(result);
      else if (typeof result === 'string') this.#spend(result.length / 20);
      return result;
    } catch (error) {
      // `||` and `exists` go on after an error, and making one is slow.
      if (this.#spent <= celCostLimit && error !== this.#lastError) this.#spent += errorCost;
      this.#lastError = error;
      throw error;
    } finally {
      this.#parent = parent;
    }
  }

  /** Two methods must be paid for before they run. */
  #intercept(evaluator: Evaluator, node: CelNode, context: unknown): boolean | undefined {
    if (node.op !== 'rcall') return undefined;
    const [method, receiver, [argument]] = node.args as [string, CelNode, CelNode[]];
    if (!argument || (method !== 'matches' && method !== 'join')) return undefined;
    const [subject, text] = [evaluator.run(receiver, context), evaluator.run(argument, context)];
    if (typeof text !== 'string') return undefined;
    if (Array.isArray(subject)) this.#spend((subject.length * text.length) / 10);
    return method === 'matches' && typeof subject === 'string' ? this.#matches(subject, text) : undefined;
  }

  /** CEL's patterns are RE2, which knows `(?i)` and never backtracks. The library would use JavaScript's. */
  #matches(subject: string, source: string): boolean {
    if (source.length > maximumPatternLength) throw exceeded;
    const pattern = patterns.memo(source);
    // Compiling is paid for once in each evaluation, whatever the cache holds.
    if (!this.#compiled.has(source)) this.#spend(200 + 10 * pattern.programSize());
    this.#compiled.add(source);
    this.#spend(((subject.length + 10) * pattern.programSize()) / 50);
    return pattern.matcher(subject).find();
  }

  #measure(value: unknown): void {
    if (typeof value === 'string' || value instanceof Uint8Array) this.#spend(value.length / 10);
    else if (typeof value === 'object' && value !== null) {
      this.#spend(1);
      for (const item of Array.isArray(value) ? value : Object.values(value)) {
        this.#spend(0.1);
        this.#measure(item);
      }
    }
  }

  #spend(cost: number): void {
    this.#spent += cost;
    if (this.#spent > celCostLimit) throw exceeded;
  }
}

/** `a == null` looks at none of `a`, but `a == b` and `x in a` may look at all of it. */
function isTraversed(node: CelNode, parent: CelNode | undefined): boolean {
  if (parent?.op !== '==' && parent?.op !== '!=') return parent?.op === 'in';
  return (parent.args as CelNode[]).every((operand) => operand === node || operand.op !== 'value');
}
