import type { V1PodSecurityContext, V1SecurityContext } from '@kubernetes/client-node';
import type { Dogu } from '../dogu-set.ts';

const defaultCapabilities = 'CHOWN DAC_OVERRIDE FOWNER FSETID KILL NET_BIND_SERVICE SETGID SETPCAP SETUID'.split(' ');

export const linuxCapabilities = [
  ...defaultCapabilities,
  ...`AUDIT_CONTROL AUDIT_READ AUDIT_WRITE BLOCK_SUSPEND BPF CHECKPOINT_RESTORE DAC_READ_SEARCH IPC_LOCK IPC_OWNER LEASE
  LINUX_IMMUTABLE MAC_ADMIN MAC_OVERRIDE MKNOD NET_ADMIN NET_BROADCAST NET_RAW PERFMON SETFCAP SYSLOG SYS_ADMIN SYS_BOOT
  SYS_CHROOT SYS_MODULE SYS_NICE SYS_PACCT SYS_PTRACE SYS_RAWIO SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG WAKE_ALARM`.split(
    /\s+/,
  ),
];

/** Sorted, because another order would replace the pod. */
function capabilitiesOf({ descriptor, spec }: Dogu): string[] {
  const expand = (names: string[] = []): string[] => (names.includes('ALL') ? linuxCapabilities : names);
  let granted = defaultCapabilities;
  for (const changes of [descriptor.security, spec.security?.capabilities]) {
    granted = [...granted.filter((name) => !expand(changes?.drop).includes(name)), ...expand(changes?.add)];
  }
  return [...new Set(granted)].sort();
}

function sharedContext({ descriptor, spec: { security = {} } }: Dogu): V1SecurityContext {
  const { runAsNonRoot = descriptor.security.runAsNonRoot, seccompProfile, appArmorProfile, seLinuxOptions } = security;
  return { runAsNonRoot, seccompProfile, appArmorProfile, seLinuxOptions };
}

export function podSecurity(dogu: Dogu): V1PodSecurityContext {
  const group = Number(dogu.descriptor.volumes[0]?.group);
  return { ...sharedContext(dogu), ...(group > 0 && { fsGroup: group, fsGroupChangePolicy: 'OnRootMismatch' }) };
}

export function containerSecurity(dogu: Dogu): V1SecurityContext {
  return {
    ...sharedContext(dogu),
    capabilities: { drop: ['ALL'], add: capabilitiesOf(dogu) },
    readOnlyRootFilesystem:
      dogu.spec.security?.readOnlyRootFileSystem ?? dogu.descriptor.security.readOnlyRootFileSystem,
    privileged: false,
  };
}

/** For the helpers beside a dogu, which are root whatever the pod says. */
export function rootWith(...capabilities: string[]): V1SecurityContext {
  return { runAsUser: 0, runAsNonRoot: false, capabilities: { drop: ['ALL'], add: capabilities } };
}
