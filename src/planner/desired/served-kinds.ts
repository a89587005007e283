import type { Discovery } from '../../kube/discovery.ts';
import { annotations } from '../../model/names.ts';
import { describe, groupKindOf, groupOf, isBuiltIn, type KindRef } from '../../model/object.ts';
import { invalid, messageOf, type Problem } from '../../model/problem.ts';
import type { Settings } from '../../model/settings.ts';
import { didYouMean, isSlipFor } from '../../model/suggestion.ts';
import type { KindLookup, Unplaced } from './desired.ts';
import type { Definitions } from './kinds.ts';
import { Templates } from './templates.ts';

/** Looks a kind up in the cluster, and failing that among the CRDs and templates that the same plan brings. */
export class ServedKinds {
  readonly #discovery: Discovery;
  readonly #definitions: Definitions;
  readonly #templates: Templates<Unplaced>;
  readonly #settings: Settings;
  #allKnown: KindRef[] | undefined;

  constructor(discovery: Discovery, definitions: Definitions, declared: Unplaced[], settings: Settings) {
    this.#discovery = discovery;
    this.#definitions = definitions;
    this.#templates = new Templates(declared);
    this.#settings = settings;
  }

  /** A kind that may yet come has no problem here, and no resource. The caller finds out whether anything brings it. */
  readonly lookUp: KindLookup = (declared) => {
    const { ref, details } = declared;
    try {
      const resource = this.#discovery.find(ref);
      if (resource && !resource.verbs.includes('patch')) {
        const message = `A ${ref.kind} is a request, not an object that can be kept in sync.`;
        return { problem: invalid(message, details.position, 'Remove it.') };
      }
      if (resource) return { namespaced: resource.namespaced, resource };
    } catch (error) {
      return {
        problem: { type: 'unknown', message: `${describe(ref)}: ${messageOf(error)}`, position: details.position },
      };
    }
    const definition = this.#definitions.of(ref);
    if (definition?.apiVersions.includes(ref.apiVersion)) return { namespaced: definition.namespaced };
    const mayCome = !definition && !isBuiltIn(ref) && !declared.rights && !this.#isMisspelt(ref);
    return mayCome ? { namespaced: this.#guessScope(declared) } : { problem: this.problemOf(declared) };
  };

  /** Whether the cluster or the repository knows the kind's group, or the kind itself in a group spelt almost alike. */
  hasNeighbours(ref: KindRef): boolean {
    const group = groupOf(ref.apiVersion);
    return (
      this.#kindsBeside(ref).length > 0 ||
      this.#known().some(({ kind, apiVersion }) => kind === ref.kind && isSlipFor(group, groupOf(apiVersion)))
    );
  }

  /** For an object whose kind nothing serves or brings. `isPartial`: some chart or App could not be read. */
  problemOf({ ref, details, locate }: Unplaced, isPartial = false): Problem {
    const namesakes = this.#known().filter(({ kind }) => kind === ref.kind);
    const ofGroup =
      this.#definitions.of(ref)?.apiVersions ??
      namesakes.filter((one) => groupKindOf(one) === groupKindOf(ref)).map(({ apiVersion }) => apiVersion);
    const versions = [...new Set(ofGroup.length > 0 ? ofGroup : namesakes.map(({ apiVersion }) => apiVersion))];
    const others = this.#kindsBeside(ref).filter((kind) => kind !== ref.kind);
    const remedy =
      versions.length > 0
        ? `It is served as ${versions.join(', ')}.`
        : (didYouMean(ref.kind, others) ??
          `${isPartial ? 'If it comes from a chart or App that has an error, fix that first. Otherwise add' : 'Add'} its CustomResourceDefinition, or name what installs that in the annotation trimtab.dev/depends-on.`);
    const position = locate?.([versions.length > 0 ? 'apiVersion' : 'kind']) ?? details.position;
    return invalid(`The cluster does not serve ${ref.kind} in ${ref.apiVersion}.`, position, remedy);
  }

  #isMisspelt(ref: KindRef): boolean {
    const template = this.#templates.of(ref);
    if (template) return template.versions?.every((version) => !ref.apiVersion.endsWith(`/${version}`)) ?? false;
    const kinds = this.#kindsBeside(ref);
    return !kinds.includes(ref.kind) && kinds.some((kind) => isSlipFor(ref.kind, kind));
  }

  /** The step's id depends on this. If the guess turns out wrong, the applier has the plan made again. */
  #guessScope({ ref, json }: Unplaced): boolean {
    const template = this.#templates.of(ref);
    const stated = this.#scopeOf(ref) ?? template?.namespaced;
    if (stated !== undefined) return stated;
    if (this.#settings.mode !== 'AllNamespaces') return true;
    const source = template?.source.ref;
    const ofSource = source && this.#scopeOf(source);
    // Kustomize gives a namespace to every kind that it does not know, to a cluster-scoped template too.
    if (ref.namespace) return !(ofSource === false && source?.namespace);
    // A dependency such as `Deployment/operator` is found only from within a namespace.
    const reliesOnDefault = this.#settings.defaultNamespace !== undefined || json.includes(annotations.dependsOn);
    return ofSource ?? (reliesOnDefault && !ref.kind.startsWith('Cluster'));
  }

  #scopeOf(ref: KindRef): boolean | undefined {
    return this.#definitions.of(ref)?.namespaced ?? this.#discovery.versionsOf(groupKindOf(ref))[0]?.namespaced;
  }

  #kindsBeside(ref: KindRef): string[] {
    const group = groupOf(ref.apiVersion);
    const known = this.#known().filter(({ apiVersion }) => groupOf(apiVersion) === group);
    return [...known, ...this.#templates.inGroupOf(ref)].map(({ kind }) => kind);
  }

  #known(): KindRef[] {
    this.#allKnown ??= [
      ...this.#discovery.all(),
      ...this.#definitions.kinds(),
      ...this.#templates.all.flatMap(({ kind, group, versions = [] }) =>
        group ? versions.map((version) => ({ kind, apiVersion: `${group}/${version}` })) : [],
      ),
    ];
    return this.#allKnown;
  }
}
