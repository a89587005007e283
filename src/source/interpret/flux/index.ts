import { groupBy } from '../../../model/group-by.ts';
import { parseJson, sameJson, valueAt } from '../../../model/json.ts';
import { describe, groupOf } from '../../../model/object.ts';
import { invalid, type Notice, type Problem } from '../../../model/problem.ts';
import type { Manifest } from '../../../model/repository.ts';
import { appName, type Context } from '../context.ts';
import { Refusal } from '../foreign.ts';
import { misspeltKinds } from '../misspelt.ts';
import { attempt, declaredTwice, joined, type Translation } from '../outcome.ts';
import { Catalog, fluxKindOf, fluxNamespace, groups, read } from './catalog.ts';
import { isFluxComponent, lockdownOf } from './components.ts';
import type { Estate } from './estate.ts';
import { healthRules, type WithChecks } from './health-rules.ts';
import { installsFlux, translateHelmRelease } from './helm-release.ts';
import { translateKustomization } from './kustomization.ts';
import { gitRevision } from './sources.ts';
import { refuseIfHidden } from './units.ts';

/** They make objects that git does not show. */
const generating = ['ResourceSet'];

/** The documents with Flux's objects replaced by what they stand for. */
export async function interpretFlux(all: Manifest[], context: Context): Promise<Translation> {
  const sorted = groupBy(all, roleOf);
  const [documents = [], components = [], refused = []] = ['manifest', 'component', 'refused'].map((role) =>
    sorted.get(role),
  );
  const catalog = new Catalog();
  const problems: Problem[] = [...refused.map(refusal), ...misspeltKinds(all, groups)];
  for (const document of sorted.get('interpreted') ?? []) {
    const homes = isFluxSource(document) && context.homesOf(document);
    if (homes && !homes.includes(document.namespace ?? '')) {
      const message = `${describe(document)} is outside the namespaces of its App, and others might use it.`;
      problems.push(invalid(message, document.position, `Declare it in ${homes.join(' or ')}.`));
      continue;
    }
    const earlier = catalog.add(document);
    // A Kustomization whose folder holds its own file finds itself again.
    const isEcho = document.kind === 'Kustomization' && document.app === appName(document, fluxNamespace);
    if (earlier && !isEcho && !isSharedSource(earlier, document)) problems.push(declaredTwice(earlier, document));
  }

  const estate = estateOf(catalog, components, context);
  const units = [...catalog.all('Kustomization'), ...catalog.all('HelmRelease')];
  const checked: WithChecks[] = [];
  const leftOut = [...components];
  const translate = async (document: Manifest): Promise<Translation> => {
    const unit = document.kind === 'Kustomization' ? read('Kustomization', document) : read('HelmRelease', document);
    refuseIfHidden(unit);
    if (document.kind === 'Kustomization') return translateKustomization(read('Kustomization', document), estate);
    const release = read('HelmRelease', document);
    if (!(await installsFlux(release, estate))) return translateHelmRelease(release, estate);
    leftOut.push(document);
    return { documents: [] };
  };
  const translations = await Promise.all(
    units.map((document) => {
      const isApp = document.kind === 'Kustomization';
      const where = {
        ...context,
        ...(isApp && { app: appName(document, fluxNamespace), pathField: ['spec', 'path'] }),
      };
      return attempt(document, where, () => translate(document));
    }),
  );

  const notices: Notice[] = [];
  for (const [index, document] of units.entries()) {
    if (
      !document.json.includes('"healthCheckExprs"') ||
      translations[index]?.problems ||
      !translations[index]?.documents.length
    )
      continue;
    const unit = document.kind === 'Kustomization' ? read('Kustomization', document) : read('HelmRelease', document);
    if (!context.homesOf(document)) checked.push(unit);
    else
      notices.push(
        unit.notice(
          ['healthCheckExprs'],
          'A confined App cannot set the health rule of a kind. Declare a Health beside the Installation.',
        ),
      );
  }
  return joined([
    { documents, problems, notices: [...notices, ...leftOutNotice(leftOut)] },
    ...translations,
    healthRules(checked),
  ]);
}

export function isFluxSource(document: Manifest): boolean {
  return !!fluxKindOf(document) && document.kind !== 'Kustomization' && document.kind !== 'HelmRelease';
}

function roleOf(document: Manifest): string {
  if (fluxKindOf(document)) return 'interpreted';
  if (groupOf(document.apiVersion) === 'fluxcd.controlplane.io' && generating.includes(document.kind)) return 'refused';
  // A Bucket or an ExternalArtifact is refused where it is used.
  return isFluxComponent(document) || groupOf(document.apiVersion) === 'source.toolkit.fluxcd.io'
    ? 'component'
    : 'manifest';
}

function refusal(document: Manifest): Problem {
  const message = `${describe(document)}: the objects that the Flux Operator makes from it are not known here.`;
  return invalid(message, document.position, 'Commit those objects in its place.');
}

/** Several Kustomizations often include one source, each with its own labels. */
function isSharedSource(earlier: Manifest, later: Manifest): boolean {
  const specOf = ({ json }: Manifest): unknown => valueAt(parseJson(json), ['spec']);
  return isFluxSource(later) && sameJson(specOf(earlier), specOf(later));
}

function estateOf(catalog: Catalog, components: Manifest[], context: Context): Estate {
  const lockdowns = {
    Kustomization: lockdownOf(components, 'kustomize-controller'),
    HelmRelease: lockdownOf(components, 'helm-controller'),
  };
  return {
    ...context,
    identity: withBootstrap(catalog, context),
    catalog,
    lockdown: ({ document: { kind } }) => (kind === 'Kustomization' || kind === 'HelmRelease' ? lockdowns[kind] : {}),
    isUnverified: (url) =>
      !!context.installation.spec.unverifiedSources?.some((listed) =>
        `${url}/`.startsWith(listed.replace(/\/?$/, '/')),
      ),
  };
}

/** The source that `flux bootstrap` wrote says which repository and branch this is. */
function withBootstrap(catalog: Catalog, { identity }: Context): Context['identity'] {
  try {
    const bootstrap = catalog.find('GitRepository', fluxNamespace, fluxNamespace);
    if (!bootstrap) return identity;
    return { urls: [...identity.urls, bootstrap.spec.url], branch: identity.branch ?? gitRevision(bootstrap).branch };
  } catch (error) {
    // It is reported for each object that uses it.
    if (error instanceof Refusal) return identity;
    throw error;
  }
}

function leftOutNotice(components: Manifest[]): Notice[] {
  const [first] = components;
  if (!first) return [];
  const kinds = [...groupBy(components, ({ kind }) => kind)].map(([kind, { length }]) => `${length} ${kind}`).sort();
  const message = `Flux's own components are left out, and stay as they are in the cluster: ${kinds.join(', ')}.`;
  return [{ message, position: { ...first.position, app: undefined } }];
}
