import type { DoguSpec } from '../../../generated/dogu-set.ts';
import { objectsAt, valueAt } from '../../../model/json.ts';
import type { KubeObject } from '../../../model/object.ts';
import { TrimtabError } from '../../../model/problem.ts';
import { simpleName } from '../descriptor.ts';
import { defaultRegistry, type Imported, unlessEmpty } from './imported.ts';

type Reference = { name: string; key: string };
type Entry = {
  key: string;
  value?: unknown;
  absent?: boolean;
  sensitive?: boolean;
  secretRef?: Reference;
  configRef?: Reference;
};
type Listed = {
  name: string;
  version?: string;
  absent?: boolean;
  platformConfig?: {
    resource?: { minVolumeSize?: string; storageClassName?: string };
    additionalMounts?: DoguSpec['additionalMounts'];
    reverseProxy?: object;
  };
};

/** `masks` are the BlueprintMasks that came with it. */
export function fromBlueprint(blueprint: KubeObject, masks: KubeObject[], namespace: string): Imported {
  const notes: string[] = [];
  const config = valueAt(blueprint, ['spec', 'blueprint', 'config']);
  const overrides = maskOf(blueprint, masks);
  const dogus: Record<string, DoguSpec> = {};
  for (const listed of objectsAt(blueprint, 'spec', 'blueprint', 'dogus') as Listed[]) {
    const name = simpleName(String(listed.name));
    const mask = overrides.find((one) => simpleName(String(one.name)) === name);
    const { resource, additionalMounts, reverseProxy } = listed.platformConfig ?? {};
    if (mask?.absent || listed.absent) {
      notes.push(`${name} is absent, and is left out. Its data is not purged.`);
      continue;
    }
    if (unlessEmpty(reverseProxy))
      notes.push(`The reverseProxy of ${name} is left out: see routing.ingressAnnotations.`);
    const fullName = mask?.name ?? listed.name;
    dogus[name] = {
      name: fullName === `official/${name}` ? undefined : fullName,
      version: mask?.version || listed.version || '',
      ...configOf(objectsAt(config, 'dogus', name) as Entry[], name, notes),
      allowNamespaceSwitch: valueAt(blueprint, ['spec', 'allowDoguNamespaceSwitch']) === true || undefined,
      resources: unlessEmpty({
        minDataVolumeSize: resource?.minVolumeSize || undefined,
        storageClassName: resource?.storageClassName,
      }),
      additionalMounts: unlessEmpty(additionalMounts),
    };
  }
  for (const name of Object.keys(valueAt(config, ['dogus']) ?? {}).filter((one) => !Object.hasOwn(dogus, one))) {
    notes.push(`The configuration of ${name} is left out, since ${name} is not in the set.`);
  }
  const global = configOf(objectsAt(config, 'global') as Entry[], 'the global configuration', notes);
  for (const key of Object.keys(global.sensitiveConfig ?? {})) {
    notes.push(`${key} of the global configuration is left out, since globalConfig cannot refer to a Secret.`);
  }
  return { spec: { namespace, registry: defaultRegistry, globalConfig: global.config, dogus }, notes };
}

function maskOf(blueprint: KubeObject, masks: KubeObject[]): Listed[] {
  const source = valueAt(blueprint, ['spec', 'blueprintMask']);
  const name = valueAt(source, ['crRef', 'name']);
  if (!name) return objectsAt(source, 'manifest', 'dogus') as Listed[];
  const mask = masks.find(({ metadata }) => metadata.name === name);
  if (!mask) throw new TrimtabError(`The Blueprint refers to BlueprintMask ${name}.`, 'Add that to the file.');
  return objectsAt(mask, 'spec', 'dogus') as Listed[];
}

function configOf(entries: Entry[], owner: string, notes: string[]): Pick<DoguSpec, 'config' | 'sensitiveConfig'> {
  const config: NonNullable<DoguSpec['config']> = {};
  const sensitiveConfig: NonNullable<DoguSpec['sensitiveConfig']> = {};
  for (const { key, value, absent, sensitive, secretRef, configRef } of entries) {
    const leaveOut = (reason: string): unknown => notes.push(`${key} of ${owner} is left out: ${reason}.`);
    if (absent) leaveOut('it is absent, and a DoguSet removes only the keys that it has set');
    else if (secretRef) sensitiveConfig[key] = { secretRef: { name: secretRef.name, key: secretRef.key } };
    else if (configRef) leaveOut(`copy it from the key ${configRef.key} of ConfigMap ${configRef.name}`);
    else if (sensitive) leaveOut('put it in a Secret, and name that in sensitiveConfig');
    else config[key] = String(value ?? '');
  }
  return { config: unlessEmpty(config), sensitiveConfig: unlessEmpty(sensitiveConfig) };
}
