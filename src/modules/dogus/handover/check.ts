import { invalid, type Problem } from '../../../model/problem.ts';
import { isMember } from '../dogu-set.ts';
import { isOperator, isScaledUp } from '../ecosystem.ts';
import type { DeclaredNamespace } from '../namespace.ts';

const warning = 'Never delete a Dogu resource: that destroys its volume, its configuration and its databases.';

/** Whether the builtin driver can have the namespace. */
export function* checkHandover({ set, live, namespace }: DeclaredNamespace): Iterable<Problem> {
  for (const { metadata } of [...live.deployment.values()].filter(isOperator).filter(isScaledUp)) {
    yield invalid(
      `Cloudogu's operator runs in ${namespace}, and would fight the builtin driver.`,
      set.locate('driver'),
      `Set "driver: operator", or stop it with "kubectl scale deployment ${metadata.name} -n ${namespace} --replicas=0" and plan the handover. ${warning}`,
    );
  }
  for (const [name, { spec, status }] of live.dogu) {
    const installed = status?.installedVersion;
    if (!isMember(set, name)) {
      const remedy = `Add it, with "stopped: true" if it should not run. ${warning}`;
      yield invalid(
        `Dogu ${namespace}/${name} is not in the set, so nothing would look after it.`,
        set.locate('dogus'),
        remedy,
      );
    } else if (installed && installed !== spec.version) {
      yield invalid(
        `The operator has not finished taking ${name} from ${installed} to ${spec.version}.`,
        set.locate('dogus', name),
        'Let it finish before the handover.',
      );
    }
  }
}
