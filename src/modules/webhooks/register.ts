import { digestOf } from '../../model/digest.ts';
import { sameJson } from '../../model/json.ts';
import { keyOf } from '../../model/object.ts';
import type { Cause, Need } from '../../model/plan.ts';
import type { DesiredObject, PlanContext, Task } from '../../planner/module.ts';
import type { Backend } from './backend.ts';
import type { Trust } from './certificates/plan.ts';
import { certificateId, termsOf } from './certificates/request.ts';
import { fromBase64 } from './certificates/secret.ts';
import { admissionOf, conversionOf, type Wanted } from './configuration.ts';
import { type Entry, liveEntry, objectHolding, withBundle } from './entry.ts';
import type { Planning } from './observe.ts';
import type { Registration, Target } from './registration.ts';
import { widens } from './rules.ts';
import { applied, taskInput } from './task-input.ts';

interface Write {
  target: Target;
  wanted: Wanted;
  live?: Entry;
}

const injectionPhase = 'await-ca';

/** Whether the write sends the backend requests that it does not get now. Any other must work while it is down. */
function switchesOn({ wanted: { entry }, live }: Write): boolean {
  if (!live) return true;
  const isMoved = !sameJson(withBundle(live, undefined).clientConfig, entry.clientConfig);
  return isMoved || widens(entry.rules ?? [], live.rules ?? []);
}

/** Writes a registration into its targets, once its backend is ready. */
export function register(
  registration: Registration,
  trust: Trust,
  backend: Backend | undefined,
  planning: Planning,
): { objects: DesiredObject[]; tasks: Task[] } {
  const { context, observed } = planning;
  const { spec, declaration, defaults } = registration;
  const writes = registration.targets.map((target): Write => {
    const object = observed.objects.get(keyOf(target.ref));
    const wanted = target.share ? conversionOf(registration) : admissionOf(registration, object, backend, planning);
    return { target, wanted, live: liveEntry(registration, object) };
  });
  const isAccepted = context.isAccepted(declaration);
  // Agents come and go, and a Defaults is registered and moved accordingly.
  const followsAgent = (write: Write): boolean =>
    isAccepted && !!defaults && (!write.live || write.live.clientConfig.url !== spec.url);

  const opening = writes.filter(switchesOn);
  const uninjected = opening.find(
    ({ target, live }) => trust.annotations && !target.share && !live?.clientConfig.caBundle,
  );
  const causeOfOpening = ((): Cause => {
    if (opening.some(followsAgent)) return 'upkeep';
    return isAccepted && opening.every((write) => wasWritten(write, planning)) ? 'drift' : 'repository';
  })();
  const mustWait = (opening.length > 0 && (backend ?? defaults ?? uninjected)) || (defaults && !isAccepted);
  const tasks = mustWait
    ? [awaitTask(registration, { trust, backend, uninjected, cause: causeOfOpening }, context)]
    : [];

  const objects = writes.flatMap((write): DesiredObject[] => {
    const { target, wanted, live } = write;
    const annotations = trust.annotations ? { ...wanted.annotations, ...trust.annotations } : wanted.annotations;
    const holding = (entry: Entry): DesiredObject => ({
      object: objectHolding(entry, target, { labels: wanted.labels, annotations }),
      share: target.share,
      position: declaration.position,
    });
    const differsInCaOnly = live && sameJson(withBundle(live, undefined), wanted.entry);
    const ofCertificate = differsInCaOnly
      ? trust.causeOfChange?.(fromBase64(live.clientConfig.caBundle as string))
      : undefined;
    const last: DesiredObject = {
      ...holding(withBundle(wanted.entry, trust.caBundle)),
      risks: wanted.risks,
      cause: followsAgent(write) ? 'upkeep' : ofCertificate,
      needs: [...(opening.includes(write) ? trust.needs : []), ...tasks.map(({ id }) => applied(id))],
    };
    if (write !== uninjected) return [last];
    // cert-manager can only inject into a configuration that exists. Until it has, no call could succeed.
    const summary = 'register it with no rules, for cert-manager to inject the CA';
    return [
      { ...holding({ ...wanted.entry, rules: [] }), phase: injectionPhase, cause: causeOfOpening, summary },
      last,
    ];
  });
  return { objects, tasks };
}

/** A configuration without rules is one that an earlier apply left half-way. */
function wasWritten({ target, live }: Write, { context }: Planning): boolean {
  return context.inventory.has(target.id) && !(live && !target.share && !live.rules);
}

function awaitTask(
  registration: Registration,
  { trust, backend, uninjected, cause }: { trust: Trust; backend?: Backend; uninjected?: Write; cause: Cause },
  { settings }: PlanContext,
): Task {
  const { id, declaration, service, defaults } = registration;
  const { kind, name, position } = declaration;
  const certificate = certificateId(termsOf(registration, settings));
  const workloads = backend?.workloads.map(({ ref }): Need => ({ step: keyOf(ref), gate: 'healthy' })) ?? [];
  return {
    id: `${id}/backend`,
    action: 'run',
    target: { kind, name },
    position,
    cause: defaults && cause === 'drift' ? 'upkeep' : cause,
    summary: defaults ? 'wait until every replica of the agent serves it' : 'wait until its backend is ready',
    input: taskInput({
      type: 'await',
      service,
      injected: uninjected?.target.ref,
      rule: defaults && { name, digest: digestOf(defaults), certificate },
    }),
    needs: [
      ...trust.needs,
      ...(backend?.isDeclared ? [applied(keyOf(backend.service))] : []),
      ...workloads,
      ...(uninjected ? [applied(`${uninjected.target.id}#${injectionPhase}`)] : []),
    ],
  };
}
