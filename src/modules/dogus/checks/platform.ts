import { invalid, type Problem } from '../../../model/problem.ts';
import { didYouMean } from '../../../model/suggestion.ts';
import { linuxCapabilities } from '../builtin/security.ts';
import { hasDataVolume } from '../descriptor.ts';
import type { Dogu } from '../dogu-set.ts';

export function* checkPorts(dogus: Dogu[]): Iterable<Problem> {
  const users = new Map<string, string>();
  for (const { name, descriptor, locate } of dogus) {
    for (const { protocol, host } of descriptor.ports) {
      const port = `${protocol} port ${host}`;
      const other = users.get(port) ?? name;
      if (other !== name) yield invalid(`${other} and ${name} both expose ${port}.`, locate(), 'Remove one of them.');
      users.set(port, other);
    }
  }
}

/** Whether Kubernetes can give the dogu what it and its entry ask for. */
export function* checkPlatform(dogu: Dogu): Iterable<Problem> {
  const { name, spec, descriptor, locate } = dogu;
  for (const { name: volume, owner, group, configMap } of descriptor.volumes) {
    if (!configMap && ![owner, group].every((id) => /^([1-9]\d*)?$/.test(id))) {
      const message = `The volume ${volume} of ${name} ${descriptor.version} belongs to ${owner}:${group}.`;
      yield invalid(message, locate('version'), 'On Kubernetes, owner and group must be numbers above 0.');
    }
  }
  if (!hasDataVolume(descriptor)) {
    for (const field of ['resources', 'exportMode'] as const) {
      if (spec[field]) yield invalid(`${name} has no data volume.`, locate(field), `Remove ${field}.`);
    }
  }
  yield* checkCapabilities(dogu);
  yield* checkMounts(dogu);
}

function* checkCapabilities({ name, spec, descriptor, locate }: Dogu): Iterable<Problem> {
  for (const list of ['add', 'drop'] as const) {
    for (const capability of [...descriptor.security[list], ...(spec.security?.capabilities?.[list] ?? [])]) {
      if (capability === 'ALL' || linuxCapabilities.includes(capability)) continue;
      const remedy = didYouMean(capability.replace(/^cap_/i, ''), linuxCapabilities) ?? 'Write it like NET_RAW.';
      yield invalid(
        `${name} names the unknown capability "${capability}".`,
        locate('security', 'capabilities', list),
        remedy,
      );
    }
  }
}

function* checkMounts({ name, spec, descriptor, locate }: Dogu): Iterable<Problem> {
  const mounts = spec.additionalMounts ?? [];
  const volumes = descriptor.volumes.filter(({ configMap }) => !configMap).map((volume) => volume.name);
  if (mounts.length > 0 && !volumes.includes('localConfig')) {
    const message = `${name} ${descriptor.version} has no localConfig volume, where copied files are tracked.`;
    yield invalid(message, locate('additionalMounts'), 'Upgrade it, or remove additionalMounts.');
  }
  const seen = new Set<string>();
  for (const [index, { sourceType, name: source, volume, subfolder = '' }] of mounts.entries()) {
    const identity = JSON.stringify([sourceType, source, volume, subfolder]);
    if (!volumes.includes(volume)) {
      const remedy = volumes.length > 0 ? `It has ${volumes.join(', ')}.` : undefined;
      yield invalid(`${name} has no writable volume "${volume}".`, locate('additionalMounts', index, 'volume'), remedy);
    }
    if (/^\/|(^|\/)\.\.(\/|$)|\p{Cc}/u.test(subfolder)) {
      const position = locate('additionalMounts', index, 'subfolder');
      yield invalid('The subfolder is not inside the volume.', position, 'Write a relative path without "..".');
    }
    if (seen.has(identity))
      yield invalid('This mount is listed twice.', locate('additionalMounts', index), 'Remove one.');
    seen.add(identity);
  }
}
