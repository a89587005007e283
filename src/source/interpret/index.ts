import type { App } from '../../generated/app.ts';
import { canonicalJson, parseJson } from '../../model/json.ts';
import type { Manifest } from '../../model/repository.ts';
import { homesOf } from '../apps/confinement.ts';
import type { AppContext, AppDeclaration, AppStanding, Interpret } from '../apps/context.ts';
import { openAppSource, sourceSecretsOf } from '../apps/open-source.ts';
import { isApp } from '../declarations.ts';
import type { Opened } from '../tree/tree.ts';
import type { Context } from './context.ts';
import { undeclared } from './namespaces.ts';
import { isClaim, joined, type Translation } from './outcome.ts';
import { renderChart } from './render-chart.ts';
import { identityOf } from './this-repository.ts';

/** Gives the function with which the loader replaces Flux's and Argo CD's objects after each round. */
export async function interpreterFor(loading: AppContext, { root, folder }: Opened): Promise<Interpret> {
  const installation = loading.installation.value;
  const tools = installation.spec.interpret ?? [];
  const [identity, flux, argo] = await Promise.all([
    identityOf(installation.spec, root),
    tools.includes('flux') ? import('./flux/index.ts') : undefined,
    tools.includes('argocd') ? import('./argocd/index.ts') : undefined,
  ]);
  const apps = new KnownApps();
  let standings: ReadonlyMap<string, AppStanding> = new Map();
  const translations = new Map<string, Promise<Translation>>();
  const context: Context = {
    installation,
    folder,
    identity,
    isPartial: false,
    parentOf: (document) => apps.parentOf(document),
    homesOf: ({ app }) => homesOf(standings.get(app ?? '')?.confinement ?? {}),
    async treeOf(source, { user, app }) {
      if (!source) return loading.tree;
      const { confinement } = standings.get(user.app ?? '') ?? {};
      const remotes = loading.remotes.sibling(
        loading.options.pinned?.get(app ?? ''),
        !!confinement && !!homesOf(confinement),
      );
      const declaration = {
        value: { spec: { source } },
        sensitive: user.sensitive,
        locate: () => user.locate(['spec']),
      } as unknown as AppDeclaration;
      sourceSecretsOf(declaration, confinement);
      return (await openAppSource(declaration, remotes)).tree;
    },
    renderChart: (chart, tree) => renderChart(chart, tree, loading),
    once(document, inputs, translate) {
      const { json, position, sensitive } = document;
      const key = canonicalJson([json, position, sensitive, context.homesOf(document), inputs]);
      if (!translations.has(key)) translations.set(key, translate());
      return translations.get(key) as Promise<Translation>;
    },
  };
  const chartAtRoot = argo?.rootApplication(loading.installation, loading.tree, context) ?? [];

  return async (given, known) => {
    standings = known;
    const isPartial = [...known.values()].some(({ isLeftOut }) => isLeftOut);
    apps.add(given);
    const round = { ...context, isPartial };
    // An App that could not be translated is built without its settings, and so declares nothing but sources.
    const usable = [...given, ...chartAtRoot].filter((one) => !apps.isClaim(one.app) || flux?.isFluxSource(one));
    const first = (await argo?.interpretArgo(usable, round)) ?? { documents: usable };
    const second = (await flux?.interpretFlux(first.documents, round)) ?? { documents: first.documents };
    const { documents, namespaces, problems, notices } = joined([{ ...first, documents: [] }, second]);
    apps.add(documents);
    return { manifests: [...documents, ...undeclared(namespaces, documents)], problems, notices };
  };
}

/** The Apps that earlier rounds have declared. A document is built only after the App that it is part of. */
class KnownApps {
  readonly #documents = new Map<string, Manifest>();
  readonly #values = new WeakMap<Manifest, App>();

  add(documents: Manifest[]): void {
    // As in the loader, the first of a name counts.
    for (const document of documents.filter(isApp).reverse()) this.#documents.set(document.name, document);
  }

  parentOf({ app }: Manifest): App | undefined {
    const document = this.#documents.get(app ?? '');
    if (document && !this.#values.has(document))
      this.#values.set(document, { spec: {}, ...parseJson<object>(document.json) } as App);
    return document && this.#values.get(document);
  }

  isClaim(name: string | undefined): boolean {
    const document = this.#documents.get(name ?? '');
    return !!document && isClaim(document);
  }
}
