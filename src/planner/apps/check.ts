import type { Problem } from '../../model/problem.ts';
import type { Repository } from '../../model/repository.ts';
import type { Desired } from '../desired/desired.ts';
import { outsideNamespaces } from './confinement.ts';
import { dependenciesOf } from './dependencies.ts';

/** What a plan would say of the Apps, and that needs no cluster. Only the cluster knows which custom kinds have namespaces. */
export function checkApps(repository: Repository, desired: Desired[]): Problem[] {
  return [
    ...(repository.problems ?? []).filter(({ type }) => type === 'invalid'),
    ...dependenciesOf(repository).problems,
    ...outsideNamespaces(
      repository,
      desired.map(({ ref, details }) => ({ ...details, target: ref })),
    ),
  ];
}
