import { objectsAt, parseJson, valueAt } from '../../../model/json.ts';
import { groupOf } from '../../../model/object.ts';
import type { Manifest } from '../../../model/repository.ts';

/** What only Flux's controllers act on: alerts, receivers, image automation and the operator's settings. */
const groups = ['notification.toolkit.fluxcd.io', 'image.toolkit.fluxcd.io', 'fluxcd.controlplane.io'];

/** The charts that install Flux. */
const charts =
  /(controlplaneio-fluxcd\/charts\/flux-(operator|instance)|fluxcd-community\b.*\/flux2(-sync|-notification)?)\/?$/;

/** Its Namespace is not among them, since repositories keep their own Secrets and ConfigMaps there. */
export function isFluxComponent({ apiVersion, kind, json }: Manifest): boolean {
  if (groups.includes(groupOf(apiVersion))) return true;
  return (
    kind !== 'Namespace' &&
    json.includes('"app.kubernetes.io/part-of":"flux"') &&
    valueAt(parseJson(json), ['metadata', 'labels', 'app.kubernetes.io/instance']) !== undefined &&
    valueAt(parseJson(json), ['metadata', 'labels', 'app.kubernetes.io/part-of']) === 'flux'
  );
}

export function isFluxChart(url: string): boolean {
  return charts.test(url);
}

/** The controllers' flags that lock tenants in. They hold here too. */
export interface Lockdown {
  defaultServiceAccount?: string;
  noCrossNamespaceRefs?: boolean;
}

export function lockdownOf(components: Manifest[], controller: string): Lockdown {
  const deployment = components.find(({ kind, name }) => kind === 'Deployment' && name === controller);
  const [container] = objectsAt(deployment && parseJson(deployment.json), 'spec', 'template', 'spec', 'containers');
  const args = Array.isArray(container?.args) ? container.args.map(String) : [];
  return {
    defaultServiceAccount: args.map((arg) => /^--default-service-account=(.+)/.exec(arg)?.[1]).findLast(Boolean),
    noCrossNamespaceRefs: args.some((arg) => /^--no-cross-namespace-refs(=true)?$/.test(arg)),
  };
}
