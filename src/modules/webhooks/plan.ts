import { digestOf } from '../../model/digest.ts';
import type { Health, HealthReport } from '../../model/health.ts';
import type { Json } from '../../model/json.ts';
import { keyOf, refOf } from '../../model/object.ts';
import { inventoryKey } from '../../model/operation.ts';
import type { ModulePlan, PlanContext, Task } from '../../planner/module.ts';
import { type Backend, backendOf } from './backend.ts';
import { trustTaskId } from './certificates/observe.ts';
import { planCertificate, type Trust } from './certificates/plan.ts';
import { type CertificateRequest, certificateRequests, termsOf } from './certificates/request.ts';
import { liveEntry } from './entry.ts';
import { findManifest } from './manifests.ts';
import { coreRef, injectionAnnotation } from './names.ts';
import type { Observed, Planning } from './observe.ts';
import { faultsOf, obstaclesTo } from './obstacles.ts';
import { register } from './register.ts';
import { type Registration, registrationsOf } from './registration.ts';
import { planRemovals } from './removals.ts';
import { taskInput } from './task-input.ts';

export function plan(context: PlanContext, observed: Observed): ModulePlan {
  const planning = { context, observed };
  const registrations = registrationsOf(context, observed.replicas[0]?.origin);
  const requests = certificateRequests(registrations, context.settings);
  const requestOf = (one: Registration): CertificateRequest | undefined =>
    requests.find((request) => request.registrations.includes(one));
  const isUnserved = ({ defaults }: Registration): boolean => !!defaults && observed.replicas.length === 0;

  const obstacles = new Map(registrations.map((one) => [one, obstaclesTo(one, requestOf(one), planning)]));
  const isBlocked = (one: Registration): boolean => obstacles.get(one)?.length !== 0;
  const active = registrations.filter((one) => !isBlocked(one) && !isUnserved(one));
  // A blocked webhook stays as it is, but its certificate must not run out.
  const isLive = (request: CertificateRequest): boolean =>
    request.registrations.some((one) => (request.source === 'trimtab' ? !isUnserved(one) : !isBlocked(one)));
  const certificates = new Map(requests.filter(isLive).map((one) => [one, planCertificate(one, context, observed)]));
  const backends = new Map(registrations.map((one) => [one, userBackendOf(one, planning)]));
  const registered = active.map((one) => {
    const trust = certificates.get(requestOf(one) as CertificateRequest)?.trust ?? outsideTrust(one, context);
    return register(one, trust, backends.get(one), planning);
  });

  const parts = [...certificates.values(), ...registered];
  const objects = parts.flatMap((part) => part.objects);
  const retain = [
    ...registrations
      .filter((one) => isBlocked(one) && !isUnserved(one))
      .flatMap(({ targets }) => targets.map(({ id }) => id)),
    ...requests.filter((request) => !isLive(request)).map((request) => keyOf(coreRef('Secret', request))),
  ].filter((id) => context.inventory.has(id));
  const kept = new Set([...retain, ...objects.map(({ object, share }) => inventoryKey(keyOf(refOf(object)), share))]);
  const { removals, tasks: removing } = planRemovals(registrations, kept, planning);
  // A Secret that is now the user's own stays.
  for (const request of requests.filter(({ source }) => source === 'secret')) {
    removals[keyOf(coreRef('Secret', request))] = { release: true };
  }
  const unwanted = [...context.records.keys()].filter((id) => !requests.some((request) => request.id === id));
  return {
    objects,
    tasks: [
      ...registrations.flatMap((one) => ruleChanges(one, observed)),
      ...parts.flatMap((part) => part.tasks),
      ...removing,
    ],
    retain,
    removals,
    forget: unwanted.map(trustTaskId),
    dropRecords: unwanted,
    problems: registrations.flatMap((one) => [...(obstacles.get(one) ?? []), ...faultsOf(one, planning)]),
    notices: registrations.filter(isUnserved).map(({ declaration: { name, position } }) => ({
      message: `Defaults ${name} is not registered, because no agent serves it yet. A running agent registers it by itself.`,
      position,
    })),
    health: registrations.map((one) => healthOf(one, observed)),
    facts: { backends: [...backends.values()].flatMap(factsOf) },
    gauges: requests.flatMap((request) => gaugesOf(request, observed)),
  };
}

function userBackendOf({ id, service, defaults }: Registration, { context, observed }: Planning): Backend | undefined {
  return service && !defaults ? backendOf(context, service, observed.backends.get(id)?.service) : undefined;
}

/** For certificates that are not trimtab's business. */
function outsideTrust(registration: Registration, context: PlanContext): Trust {
  const { source, namespace, name } = termsOf(registration, context.settings);
  if (source !== 'cert-manager') return { needs: [] };
  const certificate = { apiVersion: 'cert-manager.io/v1', kind: 'Certificate', namespace, name };
  return {
    annotations: { [injectionAnnotation]: `${namespace}/${name}` },
    needs: findManifest(context, certificate) ? [{ step: keyOf(certificate), gate: 'healthy' }] : [],
  };
}

function ruleChanges({ id, declaration, defaults }: Registration, { previews }: Observed): Task[] {
  const { before, after, summary } = previews.get(id) ?? {};
  if (!after) return [];
  const { kind, name, position } = declaration;
  const input = taskInput({ type: 'change-rules', digest: digestOf(defaults) });
  const action = before ? 'update' : 'create';
  return [{ id: `${id}/rules`, action, target: { kind, name }, position, before, after, summary, input }];
}

function healthOf(registration: Registration, { objects, backends, replicas }: Observed): HealthReport {
  const { id, declaration, targets, defaults } = registration;
  const isOn = targets.every(({ ref }) => liveEntry(registration, objects.get(keyOf(ref))));
  const lack = defaults && replicas.length === 0 ? 'no agent serves it' : backends.get(id)?.health.reason;
  const health: Health = isOn
    ? { state: lack ? 'failed' : 'healthy', reason: lack }
    : { state: 'progressing', reason: lack ?? 'it is not registered yet' };
  return { kind: declaration.kind, name: declaration.name, ...health };
}

function factsOf(backend: Backend | undefined): Json[] {
  if (!backend) return [];
  const { service, selector = {}, workloads } = backend;
  return [{ namespace: service.namespace, service: service.name, selector, workloads: workloads.length }];
}

function gaugesOf({ id, namespace, name }: CertificateRequest, observed: Observed): NonNullable<ModulePlan['gauges']> {
  const notAfter = observed.certificates.get(id)?.trusted?.notAfter;
  if (!notAfter) return [];
  return [
    {
      name: 'trimtab_webhook_certificate_expiry_timestamp_seconds',
      help: "When a webhook's certificate expires.",
      labels: { namespace, secret: name },
      value: Date.parse(notAfter) / 1000,
    },
  ];
}
