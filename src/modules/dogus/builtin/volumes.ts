import { posix } from 'node:path';
import type { V1Container, V1Volume, V1VolumeMount } from '@kubernetes/client-node';
import { type Descriptor, hasDataVolume, type Volume } from '../descriptor.ts';
import type { Dogu } from '../dogu-set.ts';
import { configName, sharedNames, specName } from '../names.ts';
import { rootWith } from './security.ts';

export const stateFolder = '/var/ces/state';

type Mounted = { volume: V1Volume; mount: V1VolumeMount };

function readOnly(name: string, mountPath: string, source: Omit<V1Volume, 'name'>, subPath?: string): Mounted {
  return { volume: { name, ...source }, mount: { name, mountPath, readOnly: true, subPath } };
}

const ephemeral = (dogu: string): V1Volume => ({ name: `${dogu}-ephemeral`, emptyDir: {} });
const dataVolume = (dogu: string): V1Volume => ({
  name: `${dogu}-data`,
  persistentVolumeClaim: { claimName: dogu },
});

function mounted(descriptor: Descriptor, { name, path, persistent, configMap }: Volume): Mounted {
  if (configMap) {
    const label = `client-${descriptor.volumes.findIndex((volume) => volume.name === name)}`;
    return { volume: { name: label, configMap: { name: configMap } }, mount: { name: label, mountPath: path } };
  }
  const volume = persistent ? dataVolume(descriptor.name) : ephemeral(descriptor.name);
  return { volume, mount: { name: volume.name, mountPath: path, subPath: name } };
}

/** What the dogu's own container sees. */
export function doguVolumes(descriptor: Descriptor): Mounted[] {
  const { name, dependencies, volumes } = descriptor;
  const known = new Set([name, ...dependencies.filter(({ type }) => type === 'dogu').map((it) => it.name)]);
  const timezone = { name: sharedNames.timezone, items: [{ key: 'timezone', path: 'timezone', mode: 0o444 }] };
  return [
    readOnly('dogu-health', '/etc/ces/health', { configMap: { name: sharedNames.health } }),
    readOnly('global-config', '/etc/ces/config/global', { configMap: { name: sharedNames.globalConfig } }),
    readOnly('normal-config', '/etc/ces/config/normal', { configMap: { name: configName(name) } }),
    readOnly('sensitive-config', '/etc/ces/config/sensitive', { secret: { secretName: configName(name) } }),
    readOnly('timezone-volume', '/etc/timezone', { configMap: timezone }, 'timezone'),
    { volume: ephemeral(name), mount: { name: ephemeral(name).name, mountPath: stateFolder, subPath: 'state' } },
    ...[...known].map((dogu) =>
      readOnly(`${dogu}-dogu-json`, `/etc/ces/dogu_json/${dogu}`, {
        configMap: { name: specName(dogu), optional: true },
      }),
    ),
    ...volumes.map((volume) => mounted(descriptor, volume)),
  ];
}

/** Takes pairs of owner and folder. */
const chownScript = 'while [ $# -gt 0 ]; do mkdir -p "$2" && chown -R "$1" "$2" || exit; shift 2; done';

/** Takes the list of earlier copies, which it removes first, then triples of source, target and owner. */
const copyScript = `set -e
list=$1; shift
if [ -f "$list" ]; then while IFS= read -r file; do rm -f "$file"; done <"$list"; rm "$list"; fi
while [ $# -gt 0 ]; do
  mkdir -p "$2"
  for file in "$1"/* "$1"/.[!.]*; do
    [ -f "$file" ] || continue
    copy="$2/\${file##*/}"
    printf '%s\\n' "$copy" >>"$list"
    rm -f "$copy"; cp -L "$file" "$copy"
  done
  chown -R "$3" "$2"
  shift 3
done`;

const ownerOf = ({ owner, group }: Volume): string => `${owner || 0}:${group || owner || 0}`;

/** The containers that prepare the volumes, and the sources that they read. */
export function initContainers(
  { descriptor, spec }: Dogu,
  image: string,
): { containers: V1Container[]; volumes: V1Volume[] } {
  const writable = descriptor.volumes.filter(({ configMap }) => !configMap);
  const prepare = (name: string, script: string, args: string[], mounts: V1VolumeMount[]): V1Container => ({
    name,
    image,
    command: ['sh', '-c', script, name, ...args],
    securityContext: { ...rootWith('CHOWN', 'DAC_OVERRIDE'), readOnlyRootFilesystem: true },
    volumeMounts: mounts,
  });
  // Away from the dogu's own paths, which could hide the helper's programs.
  const folderOf = ({ name }: Volume): string => `/volumes/${name}`;
  const mounts = writable.map((volume) => ({ ...mounted(descriptor, volume).mount, mountPath: folderOf(volume) }));

  const owned = writable.filter(({ owner }) => owner).flatMap((volume) => [ownerOf(volume), folderOf(volume)]);
  const copies = (spec.additionalMounts ?? []).flatMap(({ sourceType, name, volume, subfolder = '' }, index) => {
    const source = sourceType === 'Secret' ? { secret: { secretName: name } } : { configMap: { name } };
    const from = readOnly(`additional-mount-${index}`, `/sources/${index}`, source);
    const target = writable.find((candidate) => candidate.name === volume);
    return target
      ? { ...from, args: [from.mount.mountPath, posix.join(folderOf(target), subfolder), ownerOf(target)] }
      : [];
  });

  const containers = owned.length > 0 ? [prepare('dogu-volume-chown-init', chownScript, owned, mounts)] : [];
  // It also runs with nothing to copy, to remove the files of a mount that is gone.
  if (writable.some(({ name }) => name === 'localConfig')) {
    const args = ['/volumes/localConfig/.additional-mounts-v1', ...copies.flatMap((copy) => copy.args)];
    containers.push(
      prepare('dogu-additional-mounts-init', copyScript, args, [...mounts, ...copies.map(({ mount }) => mount)]),
    );
  }
  return { containers, volumes: copies.map(({ volume }) => volume) };
}

export function exporterSidecar(
  { name, descriptor, spec }: Dogu,
  image: string,
): { containers: V1Container[]; volumes: V1Volume[] } {
  if (!spec.exportMode || !hasDataVolume(descriptor)) return { containers: [], volumes: [] };
  const source = { configMap: { name: sharedNames.importerKey } };
  const key = readOnly('ces-importer-public-key-volume', '/root/.ssh/authorized_keys', source, 'publicKey');
  const container = {
    name: `${name}-exporter`,
    image,
    env: [{ name: 'DOGU_NAME', value: name }],
    securityContext: rootWith('DAC_OVERRIDE', 'NET_BIND_SERVICE', 'SETGID', 'SETUID', 'SYS_CHROOT'),
    volumeMounts: [key.mount, { name: dataVolume(name).name, mountPath: '/data' }],
  };
  return { containers: [container], volumes: [key.volume] };
}
