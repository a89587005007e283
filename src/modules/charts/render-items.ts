import type { DefinedKind } from '../../model/defined-kinds.ts';
import { parseJson } from '../../model/json.ts';
import { describe, type KubeObject, keyOf, refOf } from '../../model/object.ts';
import { isState, scopeFilter, scopeProblem, stateProblem } from '../../planner/desired/scope.ts';
import type { ObserveContext } from '../../planner/module.ts';
import { SourceError } from '../../source/source-error.ts';
import type { Capabilities } from './capabilities.ts';
import { isReleaseHook } from './hooks.ts';
import { itemsOf, type ReleaseObject } from './items.ts';
import type { Ask } from './lookup/answers.ts';
import type { LoadedRelease, Rendering, RenderOptions } from './render.ts';
import type { Items, RenderStore } from './render-store.ts';
import { helmRevisionOf, type Revision } from './revision.ts';
import { ChartFailed } from './run-helm.ts';

export interface RenderContext extends ObserveContext {
  capabilities: Capabilities;
  store: RenderStore;
}

/** The objects of one revision. Without `ask`, helm sees no cluster. */
export async function renderItems(
  release: LoadedRelease,
  revision: Revision,
  ask: Ask | undefined,
  context: RenderContext,
): Promise<Items> {
  const { capabilities, store } = context;
  const { kubeVersion, apiVersions } = capabilities;
  const { name, namespace, spec, chart, values, traits } = release;
  const { number, asUpgrade } = revision;
  const asked = apiVersions.filter((entry) => traits.asksFor.includes('*') || traits.asksFor.includes(entry)).sort();
  const inputs = [
    name,
    namespace,
    spec,
    chart.digest,
    values,
    kubeVersion,
    asked,
    number,
    asUpgrade,
    ask && helmRevisionOf(revision),
  ];
  const rendered = await store.items(release, inputs, ask, () => renderAfresh(release, revision, ask, context));
  const items = rendered.items.map((item) => placed(item, capabilities));
  refuseOutOfScope(items, context);
  return { ...rendered, items };
}

/** With `extra`, the chart can also look up that kind, for which `wrap` answers. */
export async function renderAfresh(
  release: LoadedRelease,
  revision: Revision,
  ask: Ask | undefined,
  { capabilities, signal }: RenderContext,
  extra?: { kind: DefinedKind; wrap: RenderOptions['wrap'] },
): Promise<Items> {
  const { render } = await import('./render.ts');
  const { kubeVersion, apiVersions } = capabilities;
  const { number, asUpgrade, regenerate } = revision;
  const cluster = (ask ?? extra) && {
    kinds: [...capabilities.kinds, ...(extra ? [extra.kind] : [])],
    revision: helmRevisionOf(revision),
    ask: ask ?? (async () => ({ objects: [] })),
  };
  const renderAs = (asUpgrade: boolean): Promise<Rendering> =>
    render(release, { kubeVersion, apiVersions, asUpgrade, cluster, wrap: extra?.wrap, signal });
  const { objects, lookups } = await renderAs(asUpgrade).catch((error) => {
    // Many charts refuse an upgrade in which they find no password, and these revisions do not show them theirs.
    const findsNone = !ask || Object.keys(regenerate).length > 0;
    if (asUpgrade && findsNone && release.traits.tellsUpgrades && error instanceof ChartFailed) return renderAs(false);
    throw error;
  });
  const definitions = objects.filter(({ json }) => json.includes('"CustomResourceDefinition"'));
  const known = capabilities.with(definitions.map(({ json }) => parseJson<KubeObject>(json)));
  const items = itemsOf(release, objects, { isNamespaced: (kind) => known.isNamespaced(kind), revision: number });
  return { items, lookups };
}

/** A kind that was unknown when the item was rendered may have turned out to have no namespaces. */
function placed(item: ReleaseObject, capabilities: Capabilities): ReleaseObject {
  if (!item.object.metadata.namespace || capabilities.isNamespaced(item.object)) return item;
  const { object, again } = structuredClone(item);
  for (const one of [object, again]) delete one?.metadata.namespace;
  return { ...item, object, again, key: keyOf(refOf(object)) };
}

/** The planner checks the scope of objects but not of hooks, and nothing outside the scope may even be read. */
function refuseOutOfScope(items: ReleaseObject[], { settings }: ObserveContext): void {
  const isInScope = scopeFilter(settings);
  for (const { object, position, isDefinition } of items.filter((item) => !item.events || isReleaseHook(item))) {
    const ref = refOf(object);
    if (isInScope(ref) && !isState(ref)) continue;
    const { message, remedy } = isState(ref) ? stateProblem(ref, position) : scopeProblem(ref, settings, position);
    throw new SourceError(
      message,
      position,
      isDefinition ? `Set "crds: skip", and install ${describe(ref)} by other means.` : remedy,
    );
  }
}
