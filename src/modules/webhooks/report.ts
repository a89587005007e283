import type { Health, HealthReport } from '../../model/health.ts';
import type { Json } from '../../model/json.ts';
import { keyOf } from '../../model/object.ts';
import type { ModulePlan } from '../../planner/module.ts';
import type { Backend } from './backend.ts';
import type { CertificateRequest } from './certificates/request.ts';
import { liveEntry } from './entry.ts';
import type { Observed } from './observe.ts';
import type { Registration } from './registration.ts';

export function healthOf(registration: Registration, { objects, backends, replicas }: Observed): HealthReport {
  const { id, declaration, targets, defaults } = registration;
  const isOn = targets.every(({ ref }) => liveEntry(registration, objects.get(keyOf(ref))));
  const lack = defaults && replicas.length === 0 ? 'no agent serves it' : backends.get(id)?.health.reason;
  const health: Health = isOn
    ? { state: lack ? 'failed' : 'healthy', reason: lack }
    : { state: 'progressing', reason: lack ?? 'it is not registered yet' };
  return { kind: declaration.kind, name: declaration.name, ...health };
}

/** For the policy that keeps a backend in use from being deleted. */
export function factsOf(backend: Backend | undefined): Json[] {
  if (!backend) return [];
  const { service, selector = {}, workloads } = backend;
  return [{ namespace: service.namespace, service: service.name, selector, workloads: workloads.length }];
}

export function gaugesOf(
  { id, namespace, name }: CertificateRequest,
  observed: Observed,
): NonNullable<ModulePlan['gauges']> {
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
