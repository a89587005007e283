import { digestOf } from '../../model/digest.ts';
import { sameJson } from '../../model/json.ts';
import { applied } from '../../model/need.ts';
import { type KubeObject, keyOf } from '../../model/object.ts';
import type { Cause, Need } from '../../model/plan.ts';
import { withPhase } from '../../model/step-id.ts';
import type { DesiredObject } from '../../planner/module.ts';
import type { Backend } from './backend.ts';
import type { Trust } from './certificates/plan.ts';
import { certificateId, termsOf } from './certificates/request.ts';
import { fromBase64 } from './certificates/secret.ts';
import { admissionOf, conversionOf, type DesiredWebhook } from './configuration.ts';
import { digestAnnotation } from './names.ts';
import type { PlanInput } from './observe.ts';
import type { Registration, Target } from './registration.ts';
import { widens } from './rules.ts';
import type { WebhookTask } from './task-input.ts';
import { type Entry, liveEntry, objectHolding, withBundle } from './webhook-entry.ts';

/** A registration with all that it depends on. */
export interface RegistrationInput extends PlanInput {
  registration: Registration;
  trust: Trust;
  backend?: Backend;
}

interface TargetWrite {
  target: Target;
  desired: DesiredWebhook;
  object?: KubeObject;
  live?: Entry;
}

const injectionPhase = 'await-ca';
const conversionPhase = 'switch-on';

/** Writes a registration into its targets, once its backend is ready. */
export function register(input: RegistrationInput): { objects: DesiredObject[]; tasks: WebhookTask[] } {
  const { registration, backend, context, observed } = input;
  const writes = registration.targets.map((target): TargetWrite => {
    const object = observed.objects.get(keyOf(target.ref));
    const desired = target.share ? conversionOf(registration) : admissionOf(registration, object, backend, input);
    return { target, desired, object, live: liveEntry(registration, object) };
  });
  const mustWait = (write: TargetWrite): boolean =>
    registration.defaults
      ? switchesOn(write) || !context.isAccepted(registration.declaration)
      : (switchesOn(write) && backend !== undefined) || awaitsInjection(write, input);
  const waiting = writes.find(mustWait);
  const tasks = waiting ? [awaitTask(waiting, input)] : [];
  const settling = writes.filter(startsConversion).map((write) => settleTask(write, input));
  return { objects: writes.flatMap((write) => objectsOf(write, tasks, input)), tasks: [...tasks, ...settling] };
}

/**
 * An API server that has not yet learned of the conversion would store an object unconverted, and drop its fields. The
 * repository's objects wait for the CRD's last write, so it is written again after a pause.
 */
function startsConversion({ target, live }: TargetWrite): boolean {
  return target.share !== undefined && !live;
}

const settleId = ({ target }: TargetWrite): string => `Conversion/${target.ref.name}/settle`;

function settleTask(write: TargetWrite, input: RegistrationInput): WebhookTask {
  return {
    id: settleId(write),
    action: 'run',
    target: { kind: 'Conversion', name: write.target.ref.name },
    position: input.registration.declaration.position,
    cause: causeOf(write, input),
    summary: 'let every API server learn of the conversion',
    input: { type: 'settle' },
    needs: [applied(withPhase(write.target.id, conversionPhase))],
  };
}

/** Whether the write sends the backend requests that it does not get now. Any other must work while it is down. */
function switchesOn({ desired: { entry }, live }: TargetWrite): boolean {
  if (!live) return true;
  const isMoved = !sameJson(withBundle(live, undefined).clientConfig, entry.clientConfig);
  return isMoved || widens(entry.rules ?? [], live.rules ?? []);
}

/** cert-manager can only inject into a configuration that exists. Until it has, no call could succeed. */
function awaitsInjection(write: TargetWrite, { trust }: RegistrationInput): boolean {
  return !!trust.annotations && !write.target.share && switchesOn(write) && !write.live?.clientConfig.caBundle;
}

/** The planner compares whole objects, and would take a renewal or others' selectors for a change in the repository. */
function causeOf(
  { desired, object, live, target }: TargetWrite,
  { registration, trust, context }: RegistrationInput,
): Cause | undefined {
  const { id, declaration, defaults, spec } = registration;
  const isAccepted = context.isAccepted(declaration);
  // A Defaults is registered, and pointed at another address, whenever agents start or move.
  if (defaults && isAccepted && (!live || live.clientConfig.url !== spec.url)) return 'upkeep';
  if (!live) return isAccepted && context.records.has(id) && context.inventory.has(target.id) ? 'drift' : undefined;

  const differsInCaOnly = sameJson(withBundle(live, undefined), desired.entry);
  const ofCertificate = differsInCaOnly && trust.causeOfChange?.(fromBase64(live.clientConfig.caBundle as string));
  const isAsWritten =
    !target.share && object?.metadata.annotations?.[digestAnnotation] === desired.annotations?.[digestAnnotation];
  return ofCertificate || (isAccepted && isAsWritten ? 'drift' : undefined);
}

function objectsOf(write: TargetWrite, tasks: WebhookTask[], input: RegistrationInput): DesiredObject[] {
  const { target, desired } = write;
  const { registration, trust, backend } = input;
  const cause = causeOf(write, input);
  const holding = (entry: Entry, annotations?: Record<string, string>): DesiredObject => ({
    object: objectHolding(entry, target, {
      labels: desired.labels,
      annotations: trust.annotations ? { ...annotations, ...trust.annotations } : annotations,
    }),
    share: target.share,
    position: registration.declaration.position,
    cause,
    sensitive: false,
  });
  // A renewal must not wait for the backend, which may be down for want of it.
  const outlasting =
    target.share && backend && cause !== 'upkeep' ? partsOf(backend).map(({ step }) => applied(step)) : [];
  const last: DesiredObject = {
    ...holding(withBundle(desired.entry, trust.caBundle), desired.annotations),
    risks: desired.risks,
    needs: [...(switchesOn(write) ? trust.needs : []), ...tasks.map(({ id }) => applied(id)), ...outlasting],
  };
  if (startsConversion(write)) {
    const settled = {
      needs: [...(last.needs ?? []), applied(settleId(write))],
      summary: 'its objects may be written now',
    };
    return [
      { ...last, phase: conversionPhase, summary: 'switch conversion on' },
      { ...last, ...settled },
    ];
  }
  if (!awaitsInjection(write, input)) return [last];
  const summary = 'register it with no rules, for cert-manager to inject the CA';
  const annotations = { ...desired.annotations, [digestAnnotation]: injectionPhase };
  return [{ ...holding({ ...desired.entry, rules: [] }, annotations), phase: injectionPhase, summary }, last];
}

/** What the repository declares of a backend. */
function partsOf({ service, isDeclared, workloads }: Backend): Need[] {
  return [
    ...(isDeclared ? [applied(keyOf(service))] : []),
    ...workloads.map(({ ref }): Need => ({ step: keyOf(ref), gate: 'healthy' })),
  ];
}

export const awaitTaskId = ({ id }: Registration): string => `${id}/backend`;

function awaitTask(write: TargetWrite, input: RegistrationInput): WebhookTask {
  const { registration, trust, backend, context } = input;
  const { id, declaration, service, defaults } = registration;
  const { kind, name, position } = declaration;
  const certificate = certificateId(termsOf(registration, context.settings));
  const isInjected = awaitsInjection(write, input);
  return {
    id: awaitTaskId(registration),
    action: 'run',
    target: { kind, name },
    position,
    cause: causeOf(write, input),
    summary: defaults ? 'wait until every replica of the agent serves it' : 'wait until its backend is ready',
    input: {
      type: 'await',
      id,
      service,
      injected: isInjected ? write.target.ref : undefined,
      rule: defaults && { name, digest: digestOf(defaults), certificate },
    },
    needs: [
      ...trust.needs,
      ...(defaults ? [applied(id)] : []),
      ...(backend ? partsOf(backend) : []),
      ...(isInjected ? [applied(withPhase(write.target.id, injectionPhase))] : []),
    ],
  };
}
