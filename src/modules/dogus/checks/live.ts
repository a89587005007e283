import { valueAt } from '../../../model/json.ts';
import { describe, refOf } from '../../../model/object.ts';
import { invalid, type Problem } from '../../../model/problem.ts';
import { bytesOf, requestOf } from '../builtin/claim.ts';
import { installedVersion } from '../builtin/course.ts';
import { simpleName } from '../descriptor.ts';
import type { Dogu } from '../dogu-set.ts';
import { operatorOf, storedDescriptor } from '../ecosystem.ts';
import { leavingDogus } from '../leaving.ts';
import { operatorChange } from '../operator/plan.ts';
import { recall } from '../records.ts';
import type { Site } from '../site.ts';
import { compareVersions } from '../version.ts';

/** Whether the set can be reached from what is installed. */
export function* checkAgainstLive(site: Site): Iterable<Problem> {
  const { set, driver, owned } = site;
  const foreign = [...owned].filter(([, installer]) => installer !== driver).map(([name]) => name);
  if (foreign.length > 0) {
    const remedy = 'Go back to that driver: a driver can change only when all its dogus have been purged.';
    yield invalid(`The other driver installed ${foreign.join(', ')}.`, set.locate('driver'), remedy);
    return;
  }
  yield* driver === 'builtin' ? checkNoOperator(site) : checkNoBlueprint(site);
  for (const dogu of site.dogus) yield* checkTransition(site, dogu);
}

function* checkNoOperator({ set, live, namespace }: Site): Iterable<Problem> {
  const operator = operatorOf(live) ?? [...live.dogu.values()][0];
  if (!operator) return;
  const message = `Cloudogu's operator looks after ${namespace}, as ${describe(refOf(operator))} shows, and would fight the builtin driver.`;
  yield invalid(message, set.locate('driver'), 'Set "driver: operator".');
}

function* checkNoBlueprint(site: Site): Iterable<Problem> {
  const { set, live } = site;
  const ours = [...set.members.map(({ name }) => name), ...leavingDogus(site)];
  for (const [blueprint, object] of live.blueprint) {
    const listed = (valueAt(object, ['spec', 'blueprint', 'dogus']) ?? []) as { name: string }[];
    const configured = Object.keys(valueAt(object, ['spec', 'blueprint', 'config', 'dogus']) ?? {});
    const managed = new Set([...listed.map(({ name }) => simpleName(name)), ...configured]);
    for (const name of ours.filter((candidate) => managed.has(candidate))) {
      yield invalid(
        `Blueprint ${blueprint} manages ${name}, and would undo every change.`,
        set.locate('dogus', name),
        'Take it out of one of the two.',
      );
    }
  }
}

function installedOf(site: Site, dogu: Dogu): { fullName?: string; from?: string } {
  const resource = site.live.dogu.get(dogu.name);
  if (site.driver === 'operator') return { fullName: resource?.spec.name, from: operatorChange(resource, dogu) };
  const from = installedVersion(site, dogu.name);
  // An upgrade that has begun was checked then.
  if (!from || recall(site.context.records, dogu, 'upgrade')?.to === dogu.spec.version) return {};
  return { fullName: storedDescriptor(site.live, dogu.name, from)?.fullName, from };
}

function* checkTransition(site: Site, dogu: Dogu): Iterable<Problem> {
  const { name, spec, locate } = dogu;
  const { fullName = dogu.fullName, from } = installedOf(site, dogu);
  if (from && compareVersions(spec.version, from) < 0 && !spec.allowDowngrade) {
    const remedy = `Its data may not work with the older version. Keep ${from}, or set allowDowngrade.`;
    yield invalid(`${name} would be downgraded from ${from} to ${spec.version}.`, locate('version'), remedy);
  }
  if (fullName !== dogu.fullName && !spec.allowNamespaceSwitch) {
    const remedy = `Write "name: ${fullName}", or set allowNamespaceSwitch.`;
    yield invalid(`${name} would switch from ${fullName} to ${dogu.fullName}.`, locate('name'), remedy);
  }
  const wanted = spec.resources?.minDataVolumeSize;
  const given = valueAt(site.live.dogu.get(name), ['spec', 'resources', 'minDataVolumeSize']);
  const size = requestOf(site.live.claim.get(name)) ?? (given ? String(given) : undefined);
  if (wanted && size && bytesOf(wanted) < bytesOf(size)) {
    const position = locate('resources', 'minDataVolumeSize');
    yield invalid(
      `The volume of ${name} has ${size}, and cannot shrink to ${wanted}.`,
      position,
      `Write ${size} or more.`,
    );
  }
}
