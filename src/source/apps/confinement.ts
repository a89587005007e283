import { declaredNamespace } from '../../model/declaration-names.ts';
import { objectsAt } from '../../model/json.ts';
import { invalid, type Problem } from '../../model/problem.ts';
import type { Declaration, LoadedApp, Manifest } from '../../model/repository.ts';
import { isDeclaration } from '../declarations.ts';
import { SourceError } from '../source-error.ts';
import type { AppDeclaration } from './context.ts';

export type Confinement = Pick<LoadedApp, 'namespaces' | 'serviceAccount'>;

/** An App cannot declare its way out: it inherits what it does not narrow. Throws if it asks for more. */
export function confinementOf({ value: { spec }, locate, app }: AppDeclaration, parent: Confinement = {}): Confinement {
  const { namespaces = parent.namespaces, serviceAccountName: serviceAccount = parent.serviceAccount } = spec;
  const outside = parent.namespaces && namespaces?.find((namespace) => !parent.namespaces?.includes(namespace));
  if (outside) {
    const message = `The App ${app}, which declares this one, may not use the namespace ${outside}.`;
    throw new SourceError(message, locate(['spec', 'namespaces']), 'Remove it here.');
  }
  // As in Flux, whoever may declare a unit in a namespace may choose among the accounts of that namespace.
  const homes = parent.serviceAccount ? parent.serviceAccount.split('/', 1) : parent.namespaces;
  if (serviceAccount && homes && !homes.includes(serviceAccount.split('/')[0] as string)) {
    const message = `The App ${app}, which declares this one, is confined, so this one may not use the ServiceAccount ${serviceAccount}.`;
    throw new SourceError(
      message,
      locate(['spec', 'serviceAccountName']),
      `Name a ServiceAccount in ${homes.join(' or ')}.`,
    );
  }
  return { namespaces, serviceAccount };
}

/** The other declarations act on the whole installation. */
export function misplacedDeclarations(manifests: Manifest[], { namespaces, serviceAccount }: Confinement): Problem[] {
  return manifests.filter(isDeclaration).flatMap(({ kind, name, position }) => {
    const isSafeguard = kind === 'Installation' || kind === 'Policy';
    if (!isSafeguard && (kind === 'App' || kind === 'HelmChart' || !(namespaces || serviceAccount))) return [];
    const message = `${kind} ${name} cannot be part of ${isSafeguard ? 'an' : 'a confined'} App.`;
    return invalid(message, position, 'Move it beside the Installation.');
  });
}

/** The namespaces whose Secrets and ConfigMaps it may read. Undefined for all. */
export function homesOf({ namespaces, serviceAccount }: Confinement): string[] | undefined {
  return namespaces ?? serviceAccount?.split('/', 1);
}

/** A chart could copy another team's Secret into its own objects. */
export function foreignValues({ kind, name, value, locate }: Declaration, confinement: Confinement): Problem[] {
  const homes = kind === 'HelmChart' && homesOf(confinement);
  if (!homes) return [];
  return objectsAt(value, 'spec', 'valuesFrom').flatMap(({ namespace = declaredNamespace(value) }, index) => {
    if (homes.includes(String(namespace))) return [];
    const message = `HelmChart ${name} takes values from the namespace ${namespace ?? 'of the installation'}, and its App is confined.`;
    return invalid(message, locate(['spec', 'valuesFrom', index]), `Keep them in ${homes.join(' or ')}.`);
  });
}
