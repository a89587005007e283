import type { Row } from './row.ts';

export const baselineControls: Row[] = [
  ['1', 'HIGH', 'HostProcess', 'KSV-103'],
  ['2', 'HIGH', 'Host Namespaces', 'KSV-8', 'KSV-9', 'KSV-10'],
  ['3', 'HIGH', 'Privileged Containers', 'KSV-17'],
  ['4', 'MEDIUM', 'Capabilities', 'KSV-22'],
  ['5', 'MEDIUM', 'HostPath Volumes', 'KSV-23'],
  ['6', 'HIGH', 'Host Ports', 'KSV-24'],
  ['7', 'HIGH', 'AppArmor', 'KSV-2'],
  ['8', 'MEDIUM', 'SELinux', 'KSV-25'],
  ['9', 'MEDIUM', '/proc Mount Type', 'KSV-27'],
  ['10', 'MEDIUM', 'Seccomp', 'KSV-104'],
  ['11', 'MEDIUM', 'Sysctls', 'KSV-26'],
];

export const restrictedControls: Row[] = [
  ...baselineControls,
  ['12', 'LOW', 'Volume Types', 'KSV-28'],
  ['13', 'MEDIUM', 'Privilege Escalation', 'KSV-1'],
  ['14', 'MEDIUM', 'Running as Non-root', 'KSV-12'],
  ['15', 'LOW', 'Running as Non-root user', 'KSV-105'],
  ['16', 'LOW', 'Seccomp', 'KSV-30'],
  ['17', 'LOW', 'Capabilities', 'KSV-106'],
];
