import type { DoguSpec } from '../../../generated/dogu-set.ts';
import { valueAt } from '../../../model/json.ts';
import { TrimtabError } from '../../../model/problem.ts';
import { parseQuantity } from '../../../model/quantity.ts';
import { requestOf } from '../builtin/claim.ts';
import { isResourceKey } from '../builtin/resources.ts';
import { expectationOf } from '../checks/configuration.ts';
import { certificateKey } from '../config/defaults.ts';
import { documentOf } from '../config/store.ts';
import { type Descriptor, hasDataVolume } from '../descriptor.ts';
import { contentsOf, type Ecosystem, storedDescriptor } from '../ecosystem.ts';
import { configName, registrationName, sharedNames, specName } from '../names.ts';
import { defaultRegistry, type Imported, looksSecret, registrySecret, unlessEmpty } from './imported.ts';

/** No value of a Secret is copied. What the set leaves out stays in the cluster, since trimtab never had it. */
export function fromCluster(live: Ecosystem, namespace: string): Imported {
  const notes: string[] = [];
  const registered = [...live.configMap.values()]
    .filter(({ metadata, data }) => metadata.name.startsWith(specName('')) && data?.current)
    .map(({ metadata }) => metadata.name.slice(specName('').length));
  const names = [...new Set([...live.dogu.keys(), ...registered.filter((name) => live.deployment.has(name))])].sort();
  if (names.length === 0) {
    throw new TrimtabError(`No dogu runs in the namespace "${namespace}".`, 'Choose another with --namespace.');
  }

  const global = [...documentOf(live.configMap.get(sharedNames.globalConfig)).entries()].filter(([key]) => {
    const isSecret = looksSecret(key);
    if (isSecret) notes.push(`${key} of the global configuration may be secret, and stays in the cluster alone.`);
    // The certificate is renewed in the cluster, and maintenance mode is switched there.
    return !isSecret && key !== certificateKey && !/^maintenance(\/|$)/.test(key);
  });
  const authRegistration = names.some((name) => live.registration.has(registrationName(name))) || undefined;
  const required = names
    .flatMap((name) => storedDescriptor(live, name)?.dependencies ?? [])
    .filter(({ type, optional }) => type === 'dogu' && !optional)
    .map(({ name }) => name);
  const provided = [...names, 'nginx', 'registrator', ...(authRegistration ? ['cas'] : [])];
  const settings = contentsOf(live.configMap.get(sharedNames.timezone));
  const spec = {
    namespace,
    registry: registryOf(live),
    globalConfig: unlessEmpty(Object.fromEntries(global)),
    timezone: settings.get('timezone'),
    networkPolicies: settings.get('network_policies_enabled') === 'false' ? false : undefined,
    authRegistration,
    skipDependencies: unlessEmpty([...new Set(required)].filter((name) => !provided.includes(name)).sort()),
    dogus: Object.fromEntries(names.map((name) => [name, doguOf(live, name, notes)])),
  };
  return { spec, notes };
}

function registryOf(live: Ecosystem): Imported['spec']['registry'] {
  const settings = contentsOf(live.secret.get(registrySecret));
  const address = URL.parse(settings.get('endpoint')?.trim() ?? '');
  if (!address) return defaultRegistry;
  return {
    // Without any login that the address has in it.
    url: address.origin + address.pathname,
    urlSchema: settings.get('urlschema')?.trim() === 'index' ? 'index' : undefined,
    secretRef: settings.has('username') ? defaultRegistry.secretRef : undefined,
  };
}

function doguOf(live: Ecosystem, name: string, notes: string[]): DoguSpec {
  const descriptor = storedDescriptor(live, name);
  const resource = live.dogu.get(name)?.spec;
  const { stopped, supportMode, exportMode, pauseReconciliation, resources, security, additionalMounts } =
    (resource ?? { stopped: live.deployment.get(name)?.spec.replicas === 0 }) as Partial<DoguSpec>;
  if (!resource) notes.push(`${name} has no Dogu resource, so its security settings and mounts are not known.`);
  if (unlessEmpty(valueAt(resource, ['additionalIngressAnnotations']) as object))
    notes.push(`The Ingress annotations of ${name} are left out: see routing.ingressAnnotations.`);
  const fullName = resource?.name ?? descriptor?.fullName;
  // The claim may have outgrown what was asked for, and a smaller size would be refused.
  const size = [resources?.minDataVolumeSize, requestOf(live.claim.get(name))]
    .flatMap((one) => (one && parseQuantity(String(one)) > 0 ? String(one) : []))
    .find((one, _, all) => all.every((other) => parseQuantity(one) >= parseQuantity(other)));
  const hasVolume = !descriptor || hasDataVolume(descriptor);
  return {
    name: fullName === `official/${name}` ? undefined : fullName,
    version: resource?.version ?? descriptor?.version ?? '',
    config: unlessEmpty(configOf(live, name, descriptor, notes)),
    stopped: stopped || undefined,
    supportMode: supportMode || undefined,
    exportMode: (hasVolume && exportMode) || undefined,
    pauseReconciliation: pauseReconciliation || undefined,
    resources: hasVolume
      ? unlessEmpty({ minDataVolumeSize: size, storageClassName: resources?.storageClassName })
      : undefined,
    security: unlessEmpty(security && { ...security, capabilities: unlessEmpty(security.capabilities) }),
    additionalMounts: unlessEmpty(additionalMounts),
  };
}

function configOf(
  live: Ecosystem,
  name: string,
  descriptor: Descriptor | undefined,
  notes: string[],
): Record<string, string> {
  const entries = [...documentOf(live.configMap.get(configName(name))).entries()];
  const kept = entries.filter(([key, value]) => {
    const setting = descriptor?.settings.find((one) => one.key === key);
    const isPlain = setting ? !setting.encrypted && !setting.global : isResourceKey(key);
    return isPlain && !looksSecret(key) && !expectationOf(key, value, setting?.validation);
  });
  const others = entries.filter((entry) => !kept.includes(entry)).map(([key]) => key);
  if (others.length > 0) {
    notes.push(
      `These keys of ${name} are unknown, invalid or secret, and stay in the cluster alone: ${others.join(', ')}.`,
    );
  }
  return Object.fromEntries(kept);
}
