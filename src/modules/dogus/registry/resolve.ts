import { RegistryUnavailable } from '../../../kube/registry-http.ts';
import { invalid, messageOf, type Problem } from '../../../model/problem.ts';
import { didYouMean } from '../../../model/suggestion.ts';
import type { Descriptor } from '../descriptor.ts';
import type { Dogu, DoguSet, Member } from '../dogu-set.ts';
import { descriptorPath, type Registry } from './registry.ts';

/** Finds each member's descriptor. `stored` stands in when the registry is down or has withdrawn a version. */
export async function resolveMembers(
  set: DoguSet,
  registry: Registry,
  stored: (member: Member) => Descriptor | undefined = () => undefined,
): Promise<{ dogus: Dogu[]; problems: Problem[] }> {
  async function resolve(member: Member): Promise<Dogu | Problem> {
    try {
      const descriptor = (await registry.descriptor(member.fullName, member.spec.version)) ?? stored(member);
      return descriptor ? { ...member, descriptor } : await missing(set, member, registry);
    } catch (error) {
      const position = member.locate('version');
      if (!(error instanceof RegistryUnavailable)) return invalid(messageOf(error), position);
      const descriptor = stored(member);
      return descriptor ? { ...member, descriptor } : { type: 'unknown', message: messageOf(error), position };
    }
  }
  const results = await Promise.all(set.members.map(resolve));
  const problems = results.filter((result) => 'message' in result);
  return {
    dogus: results.filter((result) => 'descriptor' in result),
    // A missing login is the same fault for every member.
    problems: problems.filter((problem) => problems.find(({ message }) => message === problem.message) === problem),
  };
}

async function missing(set: DoguSet, member: Member, registry: Registry): Promise<Problem> {
  const { fullName, spec, locate } = member;
  const versions = await registry.versions(fullName).catch(() => []);
  const hints =
    versions.length > 0
      ? [didYouMean(spec.version, versions), `Its newest are ${versions.slice(-5).join(', ')}.`]
      : [whereToLook(set, member), spec.name ? '' : 'Outside official/, set "name: NAMESPACE/NAME".'];
  return invalid(`The registry has no ${fullName} ${spec.version}.`, locate('version'), hints.join(' ').trim());
}

function whereToLook({ spec: { registry } }: DoguSet, { fullName, spec }: Member): string {
  return registry.path === undefined
    ? 'Check the name, registry.url and registry.urlSchema.'
    : `It belongs in ${descriptorPath(registry.path, fullName, spec.version)}, from the repository's root.`;
}
