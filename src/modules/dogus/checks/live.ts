import { valueAt } from '../../../model/json.ts';
import { invalid, type Problem } from '../../../model/problem.ts';
import { parseQuantity } from '../../../model/quantity.ts';
import { requestOf } from '../builtin/claim.ts';
import { installedVersion } from '../builtin/target-version.ts';
import { simpleName } from '../descriptor.ts';
import type { Dogu } from '../dogu-set.ts';
import { storedDescriptor } from '../ecosystem.ts';
import { checkHandover } from '../handover/check.ts';
import { leavingDogus } from '../leaving.ts';
import type { DeclaredNamespace } from '../namespace.ts';
import { operatorChange } from '../operator/plan.ts';
import { recall } from '../records.ts';
import { compareVersions } from '../version.ts';

/** Whether the set can be reached from what is installed. */
export function* checkAgainstLive(ns: DeclaredNamespace): Iterable<Problem> {
  const { set, driver, owned } = ns;
  const foreign = [...owned].filter(([, installer]) => driver === 'operator' && installer !== driver);
  if (foreign.length > 0) {
    const remedy = 'Go back to it: the operator can take over only when all of them have been purged.';
    const message = `The builtin driver installed ${foreign.map(([name]) => name).join(', ')}.`;
    yield invalid(message, set.locate('driver'), remedy);
    return;
  }
  if (driver === 'builtin' && set.spec.routing?.mode === 'exposition' && !ns.served.exposition) {
    const remedy = 'Install k8s-exposition-crd and k8s-service-discovery 6.1 or later first, or choose another mode.';
    yield invalid('The cluster serves no Expositions.', set.locate('routing', 'mode'), remedy);
  }
  if (driver === 'builtin') yield* checkHandover(ns);
  if (driver === 'operator' || ns.live.dogu.size > 0) yield* checkNoBlueprint(ns);
  for (const dogu of ns.dogus) yield* checkTransition(ns, dogu);
}

function* checkNoBlueprint(ns: DeclaredNamespace): Iterable<Problem> {
  const { set, live } = ns;
  const ours = [...set.members.map(({ name }) => name), ...leavingDogus(ns)];
  for (const [blueprint, object] of live.blueprint) {
    // A stopped one only reports what it would do.
    if (valueAt(object, ['spec', 'stopped']) === true) continue;
    const listed = (valueAt(object, ['spec', 'blueprint', 'dogus']) ?? []) as { name: string }[];
    const configured = Object.keys(valueAt(object, ['spec', 'blueprint', 'config', 'dogus']) ?? {});
    const managed = new Set([...listed.map(({ name }) => simpleName(name)), ...configured]);
    for (const name of ours.filter((candidate) => managed.has(candidate))) {
      yield invalid(
        `Blueprint ${blueprint} manages ${name}, and would undo every change.`,
        set.locate('dogus', name),
        `Set "stopped: true" in the Blueprint, or take ${name} out of it. Do not mark it absent, which destroys its data.`,
      );
    }
  }
}

function installedOf(ns: DeclaredNamespace, dogu: Dogu): { fullName?: string; from?: string } {
  const resource = ns.live.dogu.get(dogu.name);
  if (ns.driver === 'operator') return { fullName: resource?.spec.name, from: operatorChange(resource, dogu) };
  const from = installedVersion(ns, dogu.name);
  // An upgrade that has begun was checked then.
  if (!from || recall(ns.context.records, dogu, 'upgrade')?.to === dogu.spec.version) return {};
  return { fullName: storedDescriptor(ns.live, dogu.name, from)?.fullName, from };
}

function* checkTransition(ns: DeclaredNamespace, dogu: Dogu): Iterable<Problem> {
  const { name, spec, locate } = dogu;
  const { fullName = dogu.fullName, from } = installedOf(ns, dogu);
  if (from && compareVersions(spec.version, from) < 0 && !spec.allowDowngrade) {
    const remedy = `Its data may not work with the older version. Keep ${from}, or set allowDowngrade.`;
    yield invalid(`${name} would be downgraded from ${from} to ${spec.version}.`, locate('version'), remedy);
  }
  if (fullName !== dogu.fullName && !spec.allowNamespaceSwitch) {
    const remedy = `Write "name: ${fullName}", or set allowNamespaceSwitch.`;
    yield invalid(`${name} would switch from ${fullName} to ${dogu.fullName}.`, locate('name'), remedy);
  }
  const wanted = spec.resources?.minDataVolumeSize;
  const given = valueAt(ns.live.dogu.get(name), ['spec', 'resources', 'minDataVolumeSize']);
  const size = requestOf(ns.live.claim.get(name)) ?? (given ? String(given) : undefined);
  if (wanted && size && parseQuantity(wanted) < parseQuantity(size)) {
    const position = locate('resources', 'minDataVolumeSize');
    yield invalid(
      `The volume of ${name} has ${size}, and cannot shrink to ${wanted}.`,
      position,
      `Write ${size} or more.`,
    );
  }
}
