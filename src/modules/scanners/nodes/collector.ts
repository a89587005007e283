import { readFileSync, type Stats, statSync } from 'node:fs';
import { join } from 'node:path';
import picomatch from 'picomatch';
import { globSync } from 'tinyglobby';
import { canonicalId } from '../findings.ts';
import { kubeletSettings, type Observation } from './kubelet.ts';
import { attempt, type Flags, runningPrograms } from './processes.ts';

export interface NodeFacts {
  /** The body of the `NodeInfo` document that Trivy's node checks read. */
  type: 'master' | 'worker';
  info: Record<string, { values: Observation['values'] }>;
  /** The checks for which something was found to look at. */
  examined: string[];
}

/** The check on a file's mode, which the check on its owner follows; the stem of both keys; where the file may be. */
type Files = [check: number, stem: string, places: (string | undefined)[], modeKey?: string];

const rke2 = '/var/lib/rancher/rke2/server';
const inPki = (glob: string): string[] => [`/etc/kubernetes/pki/${glob}`, `${rke2}/tls/${glob}`];

function controlPlaneFiles(etcd: Flags = {}): Files[] {
  const manifest = (check: number, stem: string, name: string): Files => [
    check,
    stem,
    [`/etc/kubernetes/manifests/${name}.{yaml,yml,manifest}`, `/var/lib/rancher/rke2/agent/pod-manifests/${name}.yaml`],
    'Permission',
  ];
  return [
    manifest(48, 'kubeAPIServerSpecFile', 'kube-apiserver'),
    manifest(50, 'kubeControllerManagerSpecFile', 'kube-controller-manager'),
    manifest(52, 'kubeSchedulerSpecFile', 'kube-scheduler'),
    manifest(54, 'kubeEtcdSpecFile', 'etcd'),
    [56, 'containerNetworkInterfaceFile', ['/etc/cni/net.d/*']],
    [58, 'etcdDataDirectory', [etcd['data-dir'] ?? '/var/lib/etcd', `${rke2}/db/etcd`]],
    [60, 'adminConfFile', ['/etc/kubernetes/{admin,super-admin}.conf', `${rke2}/cred/admin.kubeconfig`]],
    [62, 'schedulerConfFile', ['/etc/kubernetes/scheduler.conf', `${rke2}/cred/scheduler.kubeconfig`]],
    [
      64,
      'controllerManagerConfFile',
      ['/etc/kubernetes/controller-manager.conf', `${rke2}/cred/controller.kubeconfig`],
    ],
  ];
}

function nodeFiles(kubelet: Flags = {}, proxy: Flags = {}, clientCa?: string): Files[] {
  const units = ['/etc', '/lib', '/usr/lib'].map((root) => `${root}/systemd/system/kubelet.service`);
  return [
    [69, 'kubeletServiceFile', units.flatMap((unit) => [unit, `${unit}.d/*.conf`])],
    [71, 'kubeconfigFileExists', [proxy.kubeconfig]],
    [73, 'kubeletConfFile', [kubelet.kubeconfig]],
    [75, 'certificateAuthoritiesFile', [clientCa]],
    [77, 'kubeletConfigYamlConfigurationFile', [kubelet.config], 'Permission'],
  ];
}

/** Reads modes, owners and the kubelet's settings from a node whose root is at `host`. No key file is opened. */
export function collectNode(host: string, proc: string): NodeFacts {
  const programs = runningPrograms(proc);
  const kubelet = programs.get('kubelet');
  const settings = kubelet ? kubeletSettings(host, kubelet) : [];
  const clientCa = settings.find(({ key }) => key === 'kubeletClientCaFileArgumentSet')?.values[0] as string;
  const isMaster = programs.has('kube-apiserver') || programs.has('etcd');

  const disk = diskAt(host);
  const files = [
    ...nodeFiles(kubelet, programs.get('kube-proxy'), clientCa),
    ...(isMaster ? controlPlaneFiles(programs.get('etcd')) : []),
  ].flatMap(([check, stem, places, modeKey = 'Permissions']) => [
    { check, key: stem + modeKey, values: disk.modes(places) },
    { check: check + 1, key: `${stem}Ownership`, values: disk.owners(places) },
  ]);
  const pki = [
    { check: 66, key: 'kubePKIDirectoryFileOwnership', values: disk.owners(inPki('**')) },
    { check: 67, key: 'kubePKIKeyFilePermissions', values: disk.modes(inPki('**/*.key')) },
    { check: 68, key: 'kubernetesPKICertificateFilePermissions', values: disk.modes(inPki('**/*.crt')) },
  ];
  const found = [...settings, ...[...files, ...(isMaster ? pki : [])].filter(({ values }) => values.length > 0)];
  return {
    type: isMaster ? 'master' : 'worker',
    info: Object.fromEntries(found.map(({ key, values }) => [key, { values }])),
    examined: found.map(({ check }) => canonicalId(`KCV-${check}`)).sort(),
  };
}

type FileReader = (places: (string | undefined)[]) => Observation['values'];

function diskAt(host: string): { modes: FileReader; owners: FileReader } {
  const namesIn = (file: string): Map<number, string> => {
    const rows = (attempt(() => readFileSync(join(host, file), 'utf8')) ?? '').split('\n').map((row) => row.split(':'));
    return new Map([[0, 'root'], ...rows.map(([name = '', , id]) => [Number(id), name] as const)]);
  };
  const [users, groups] = [namesIn('etc/passwd'), namesIn('etc/group')];
  const pathsAt = (place: string): string[] => {
    // Started any higher, the walk could cover the node's whole disk.
    const { base, glob } = picomatch.scan(place);
    if (!glob) return [place];
    return globSync(glob, { cwd: join(host, base), onlyFiles: false, expandDirectories: false }).map((path) =>
      join(base, path),
    );
  };
  const look =
    (describe: (stats: Stats) => string | number): FileReader =>
    (places) => {
      const paths = places.flatMap((place) => (place?.startsWith('/') ? pathsAt(place) : []));
      return [...new Set(paths.flatMap((path) => attempt(() => describe(statSync(join(host, path)))) ?? []))];
    };
  return {
    modes: look(({ mode }) => Number((mode & 0o777).toString(8))),
    owners: look(({ uid, gid }) => `${users.get(uid) ?? uid}:${groups.get(gid) ?? gid}`),
  };
}
