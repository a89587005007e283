import type { Problem } from '../../../model/problem.ts';
import type { Dogu } from '../dogu-set.ts';
import { checkConfiguration } from './configuration.ts';
import { checkDependencies, type Lineup } from './dependencies.ts';
import { checkPlatform, checkPorts } from './platform.ts';

/** Everything that needs descriptors but no cluster. */
export async function checkTargetSet(dogus: Dogu[], lineup: Lineup): Promise<Problem[]> {
  return [
    ...(await checkDependencies(lineup)),
    ...checkPorts(dogus),
    ...dogus.flatMap((dogu) => [...checkConfiguration(lineup.set, dogu), ...checkPlatform(dogu)]),
  ];
}
