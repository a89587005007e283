import { tolerate } from '../kube/api-error.ts';
import type { LiveReader } from '../kube/client.ts';
import { isDefinition, kindsDefinedBy } from '../model/defined-kinds.ts';
import { type Health, type HealthRules, healthRulesOf } from '../model/health.ts';
import { groupKindOf, groupOf, isBuiltIn, type KindRef, type KubeObject } from '../model/object.ts';
import { builtInRule } from './built-in.ts';
import { declarationFor, type HealthDeclaration } from './declared.ts';
import { Evidence } from './evidence.ts';
import { generalReading } from './general/general.ts';
import { type StatusShape, shapeOf, unknownShape } from './general/status-shape.ts';
import { readWith, withDoubts } from './health.ts';
import { assumed, plain, progressing, quietTime, type Reading, type Rule } from './states.ts';

export interface HealthSources {
  modules?: { health?: HealthRules }[];
  /** A repository's or the accepted ones, of any kind. Those of kind `Health` count. */
  declarations?: { kind: string; value?: KubeObject }[];
  /** Where CRDs, pods and other objects of a kind are read. Without it, only an object's own status counts. */
  live?: LiveReader;
  /** Without a cluster: objects among which there may be CRDs. */
  definitions?: KubeObject[];
}

export function healthDeclarationsIn(declarations: HealthSources['declarations'] = []): HealthDeclaration[] {
  return declarations.flatMap(({ kind, value }) => (kind === 'Health' && value ? (value as never) : []));
}

/** The health of any object, by every rule that is in force. It prepares each kind once, so keep one for many objects. */
export class HealthChecker {
  readonly #sources: HealthSources;
  readonly #evidence: Evidence | undefined;
  readonly #rules = new Map<string, Promise<Rule>>();

  constructor(sources: HealthSources = {}) {
    this.#sources = sources;
    this.#evidence = sources.live && new Evidence(sources.live);
  }

  /** At one look. A `HealthTracker` follows an object over time. */
  async healthOf(object: KubeObject): Promise<Health> {
    const own = await this.read(object);
    const reading = (await this.#evidence?.weigh(own, object)) ?? own;
    const age = Date.now() - Date.parse(`${object.metadata.creationTimestamp}`);
    const isAssumed =
      age > quietTime &&
      ((await this.#evidence?.allowsAssumption(reading, object)) ?? (reading.assumption && !reading.isUnanswered));
    return isAssumed ? assumed(`${reading.assumption}`) : plain(reading);
  }

  /** By the object's own status. */
  async read(object: KubeObject): Promise<Reading> {
    return (await this.ruleFor(object))(object);
  }

  ruleFor({ apiVersion, kind }: KindRef): Promise<Rule> {
    const id = `${apiVersion} ${kind}`;
    let rule = this.#rules.get(id);
    if (!rule) {
      rule = this.#prepare({ apiVersion, kind });
      this.#rules.set(id, rule);
      rule.catch(() => this.#rules.delete(id));
    }
    return rule;
  }

  async #prepare(kind: KindRef): Promise<Rule> {
    const { modules = [], declarations } = this.#sources;
    const own = declarationFor(healthDeclarationsIn(declarations), kind);
    if (isBuiltIn(kind)) return ruleOf(own, builtInRule);

    const ofModule = healthRulesOf(modules)[groupKindOf(kind)] as Rule | undefined;
    const declaration = own ?? (ofModule ? undefined : await builtInDeclarationFor(kind));
    const shape = await this.#shapeOf(kind);
    const rule = await ruleOf(declaration, ofModule ?? ((object) => generalReading(object, shape)));
    // Whoever has written down what healthy means does not want it assumed.
    const mayAssume = own?.spec.healthy === undefined && !ofModule;
    return (object) => {
      try {
        return withDoubts(rule(object), object, mayAssume);
      } catch (error) {
        // A CRD may let anything into a status, and one such object must not end the reading of the others.
        if (!(error instanceof TypeError)) throw error;
        return progressing('its status has a field of an unexpected type');
      }
    };
  }

  async #shapeOf(kind: KindRef): Promise<StatusShape> {
    const { live, definitions = [] } = this.#sources;
    if (!live) {
      const defines = (one: KubeObject): boolean =>
        isDefinition(one) && kindsDefinedBy(one).some((defined) => groupKindOf(defined) === groupKindOf(kind));
      const definition = definitions.find(defines);
      return definition ? shapeOf(definition, kind) : unknownShape(true);
    }
    const resource = (await live.discovery()).findAnyVersion(kind);
    if (!resource) return unknownShape(true);
    const name = `${resource.plural}.${groupOf(kind.apiVersion)}`;
    const definition = await live
      .get({ apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition', name })
      .catch(tolerate(403));
    return definition ? shapeOf(definition, kind) : unknownShape(!!resource.hasStatus);
  }
}

async function builtInDeclarationFor(kind: KindRef): Promise<HealthDeclaration | undefined> {
  return declarationFor((await import('../generated/built-in-health.ts')).builtInHealth, kind);
}

/** CEL is loaded only for a kind that has a declaration. */
async function ruleOf(declaration: HealthDeclaration | undefined, otherwise: Rule): Promise<Rule> {
  const rule = declaration ? (await import('./cel-rule.ts')).compileRule(declaration, otherwise) : otherwise;
  return (object) => readWith(rule, object, declaration?.spec.awaitObservedGeneration);
}
