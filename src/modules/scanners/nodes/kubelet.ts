import { readdirSync, readFileSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { parse } from 'yaml';
import { valueAt } from '../../../model/json.ts';
import { attempt, type Flags } from './processes.ts';

/** The number of Trivy's check, its key, the flag, the configuration field, and the default with and without a file. */
type Setting = [check: number, key: string, flag: string, field: string, byDefault?: string, withoutFile?: string];

const settings: Setting[] = [
  [79, 'kubeletAnonymousAuthArgumentSet', 'anonymous-auth', 'authentication.anonymous.enabled', 'false', 'true'],
  [80, 'kubeletAuthorizationModeArgumentSet', 'authorization-mode', 'authorization.mode', 'Webhook', 'AlwaysAllow'],
  [81, 'kubeletClientCaFileArgumentSet', 'client-ca-file', 'authentication.x509.clientCAFile'],
  [82, 'kubeletReadOnlyPortArgumentSet', 'read-only-port', 'readOnlyPort', '0', '10255'],
  [83, 'kubeletProtectKernelDefaultsArgumentSet', 'protect-kernel-defaults', 'protectKernelDefaults', 'false'],
  [84, 'kubeletMakeIptablesUtilChainsArgumentSet', 'make-iptables-util-chains', 'makeIPTablesUtilChains', 'true'],
  [
    85,
    'kubeletStreamingConnectionIdleTimeoutArgumentSet',
    'streaming-connection-idle-timeout',
    'streamingConnectionIdleTimeout',
    '4h',
  ],
  [86, 'kubeletHostnameOverrideArgumentSet', 'hostname-override', 'hostnameOverride'],
  [87, 'kubeletEventQpsArgumentSet', 'event-qps', 'eventRecordQPS', '50'],
  [88, 'kubeletTlsCertFileTlsArgumentSet', 'tls-cert-file', 'tlsCertFile'],
  [89, 'kubeletTlsPrivateKeyFileArgumentSet', 'tls-private-key-file', 'tlsPrivateKeyFile'],
  [90, 'kubeletRotateCertificatesArgumentSet', 'rotate-certificates', 'rotateCertificates', 'false'],
  [
    91,
    'kubeletRotateKubeletServerCertificateArgumentSet',
    'RotateKubeletServerCertificate',
    'featureGates.RotateKubeletServerCertificate',
    'true',
  ],
  [92, 'kubeletOnlyUseStrongCryptographic', 'tls-cipher-suites', 'tlsCipherSuites'],
];

export interface Observation {
  check: number;
  key: string;
  values: (string | number)[];
}

/** The kubelet's settings: flags first, then drop-in files, then its file. Nothing, if a file cannot be read. */
export function kubeletSettings(host: string, flags: Flags): Observation[] {
  const files = attempt(() => configurationFiles(host, flags));
  if (!files) return [];
  const gates = Object.fromEntries((flags['feature-gates'] ?? '').split(',').map((gate) => gate.trim().split('=')));
  return settings.map(([check, key, flag, field, byDefault, withoutFile = byDefault]) => {
    const inFile = files.map((file) => valueAt(file, field.split('.'))).findLast((value) => value !== undefined);
    // In the file, kubeadm writes a zero duration to mean the default.
    const value = flags[flag] ?? gates[flag] ?? (inFile === '0s' ? undefined : inFile);
    const words = String(value ?? (flags.config ? byDefault : withoutFile) ?? '').split(',');
    // Trivy's checks compare numbers as numbers, and booleans as text.
    return {
      check,
      key,
      values: words.filter(Boolean).map((word) => (/^(\d+|0s)$/.test(word) ? Number.parseInt(word, 10) : word)),
    };
  });
}

function configurationFiles(host: string, { config, 'config-dir': folder }: Flags): unknown[] {
  const dropIns = folder ? readdirSync(join(host, folder)).filter((name) => name.endsWith('.conf')) : [];
  const paths = [...(config ? [config] : []), ...dropIns.sort().map((name) => join(folder as string, name))];
  return paths.map((path) => {
    if (!isAbsolute(path)) throw new Error("The kubelet's working directory is not known.");
    return parse(readFileSync(join(host, path), 'utf8'));
  });
}
