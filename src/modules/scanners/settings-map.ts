// The settings reach the agent's service in a ConfigMap. So a change to them, or to a custom check, is a step of the
// plan with a diff, and takes effect when that step runs and not before.
import { parse, stringify } from 'yaml';
import type { KubeObject, ObjectRef, OwnerReference } from '../../model/object.ts';
import { TrimtabError } from '../../model/problem.ts';
import type { Scope } from '../../model/settings.ts';
import { allScanners, ownName, type Scanner, type Source } from './config.ts';

export type SettingsMap = KubeObject<{ data?: Record<string, string> }>;

const formatVersion = '1';

export function asYaml(value: object): string {
  return stringify(value, { sortMapEntries: true, lineWidth: 0 });
}

export function settingsRef(installation: string, { namespace }: Scope): ObjectRef {
  return { apiVersion: 'v1', kind: 'ConfigMap', namespace, name: ownName(installation) };
}

export function settingsMapOf(
  { apiVersion, kind, ...metadata }: ObjectRef,
  { spec, checks, statements }: Source,
): SettingsMap {
  const { enabled = allScanners, ...rest } = spec;
  const switches = allScanners.map((scanner) => [scanner, enabled.includes(scanner) ? 'enabled' : 'disabled']);
  const settings = asYaml(rest);
  const vex = statements && { 'vex.yaml': asYaml(statements) };
  return {
    apiVersion,
    kind,
    metadata,
    data: { formatVersion, ...Object.fromEntries(switches), 'settings.yaml': settings, ...vex, ...checks },
  };
}

export function enabledIn({ data = {} }: SettingsMap): Scanner[] {
  return allScanners.filter((scanner) => data[scanner] === 'enabled');
}

export function sourceIn(map: SettingsMap): Source {
  const { data = {}, metadata } = map;
  if (data.formatVersion !== formatVersion) {
    throw new TrimtabError(`The ConfigMap ${metadata.name} is from another version of trimtab.`, 'Apply again.');
  }
  const checks = Object.entries(data).filter(([key]) => key.endsWith('.rego'));
  return {
    spec: { ...parse(data['settings.yaml'] ?? ''), enabled: enabledIn(map) },
    checks: Object.fromEntries(checks),
    statements: parse(data['vex.yaml'] ?? '[]'),
  };
}

export function asOwner({ apiVersion, kind, metadata: { name, uid = '' } }: KubeObject<unknown>): OwnerReference {
  return { apiVersion, kind, name, uid };
}
