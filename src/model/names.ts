/** The names that trimtab puts on, or reads from, objects. */

export const declarationApiVersion = 'trimtab.dev/v1';
export const fieldManager = 'trimtab';

export const labels = {
  /** On every managed object: whose it is. */
  installation: 'trimtab.dev/installation',
  /** On every object that holds state: what it holds. */
  state: 'trimtab.dev/state',
  /** And whose it is. State lacks the installation label, so that lists of managed objects leave it out. */
  stateOf: 'trimtab.dev/state-of',
} as const;

/** Selects an installation's managed objects. */
export function managedBy(installation: string): string {
  return `${labels.installation}=${installation}`;
}

export const annotations = {
  adoptFrom: 'trimtab.dev/adopt-from',
  dependsOn: 'trimtab.dev/depends-on',
  ignore: 'trimtab.dev/ignore',
  prune: 'trimtab.dev/prune',
} as const;

/** ConfigMaps, Secrets and Leases whose names start with this are state, which no manifest may touch. */
export const statePrefix = 'trimtab.';

export function stateObjectName(installation: string, part: string): string {
  return `${statePrefix}${installation}.${part}`;
}
