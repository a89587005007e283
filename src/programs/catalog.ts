/** A file that a program's makers publish: the program itself, or a .tar.gz that holds it. */
export interface Release {
  url: string;
  checksumsUrl: string;
}

export interface Platform {
  os: string;
  /** As Go names it: `amd64`, `arm64`. */
  arch: string;
}

export interface Program {
  /** Its package on conda-forge. */
  package: string;
  version: string;
  /** Undefined where the makers publish nothing that can be checked. */
  release?: Release;
  /** conda's name for the platform, where that is not this machine's. */
  subdir?: string;
}

interface Pin extends Program {
  releaseFor(platform: Platform): Release | undefined;
}

export const thisPlatform: Platform = { os: process.platform, arch: process.arch === 'x64' ? 'amd64' : process.arch };

function withChecksum(url: string, ending: string): Release {
  return { url, checksumsUrl: url + ending };
}

function onGitHub(repository: string, tag: string, file: string, checksums: string): Release {
  const folder = `https://github.com/${repository}/releases/download/${encodeURIComponent(tag)}`;
  return { url: `${folder}/${file}`, checksumsUrl: `${folder}/${checksums}` };
}

function pin(
  name: string,
  version: string,
  release?: (version: string, platform: Platform) => Release | undefined,
): Pin {
  const releaseFor = (platform: Platform): Release | undefined => release?.(version, platform);
  return { package: name, version, release: releaseFor(thisPlatform), releaseFor };
}

function kubernetes(name: string, part: 'server' | 'client'): Pin {
  return pin(`kubernetes-${part}`, '1.34.3', (version, { os, arch }) =>
    part === 'client' || os === 'linux'
      ? withChecksum(`https://dl.k8s.io/release/v${version}/bin/${os}/${arch}/${name}`, '.sha256')
      : undefined,
  );
}

const trivyPlatform = ({ os, arch }: Platform): string =>
  `${os === 'darwin' ? 'macOS' : 'Linux'}-${arch === 'amd64' ? '64bit' : 'ARM64'}`;
const cranePlatform = ({ os, arch }: Platform): string =>
  `${os === 'darwin' ? 'Darwin' : 'Linux'}_${arch === 'amd64' ? 'x86_64' : arch}`;

export const catalog = {
  'kube-apiserver': kubernetes('kube-apiserver', 'server'),
  'kube-controller-manager': kubernetes('kube-controller-manager', 'server'),
  'kube-scheduler': kubernetes('kube-scheduler', 'server'),
  'kube-proxy': kubernetes('kube-proxy', 'server'),
  kubelet: kubernetes('kubelet', 'server'),
  kubectl: kubernetes('kubectl', 'client'),
  // conda-forge stops at 3.4, whose own releases are for amd64 only.
  etcd: pin('etcd', '3.4.16', (_, { os, arch }) =>
    os === 'linux' ? onGitHub('etcd-io/etcd', 'v3.5.21', `etcd-v3.5.21-linux-${arch}.tar.gz`, 'SHA256SUMS') : undefined,
  ),
  kustomize: pin('kustomize', '5.8.1', (v, { os, arch }) =>
    onGitHub('kubernetes-sigs/kustomize', `kustomize/v${v}`, `kustomize_v${v}_${os}_${arch}.tar.gz`, 'checksums.txt'),
  ),
  helm: pin('kubernetes-helm', '4.2.0', (v, { os, arch }) =>
    withChecksum(`https://get.helm.sh/helm-v${v}-${os}-${arch}.tar.gz`, '.sha256sum'),
  ),
  sops: pin('go-sops', '3.13.1', (v, { os, arch }) =>
    onGitHub('getsops/sops', `v${v}`, `sops-v${v}.${os}.${arch}`, `sops-v${v}.checksums.txt`),
  ),
  age: pin('age', '1.3.1'),
  'age-keygen': pin('age', '1.3.1'),
  trivy: pin('trivy', '0.70.0', (v, platform) =>
    onGitHub('aquasecurity/trivy', `v${v}`, `trivy_${v}_${trivyPlatform(platform)}.tar.gz`, `trivy_${v}_checksums.txt`),
  ),
  flux: pin('flux', '2.8.8', (v, { os, arch }) =>
    onGitHub('fluxcd/flux2', `v${v}`, `flux_${v}_${os}_${arch}.tar.gz`, `flux_${v}_checksums.txt`),
  ),
  gitea: pin('gitea', '1.25.5', (v, { os, arch }) =>
    withChecksum(
      `https://dl.gitea.com/gitea/${v}/gitea-${v}-${os === 'darwin' ? 'darwin-10.12' : os}-${arch}`,
      '.sha256',
    ),
  ),
  node: pin('nodejs', '24.16.0'),
  crane: pin('crane', '0.21.6', (v, platform) =>
    onGitHub(
      'google/go-containerregistry',
      `v${v}`,
      `go-containerregistry_${cranePlatform(platform)}.tar.gz`,
      'checksums.txt',
    ),
  ),
} satisfies Record<string, Pin>;

export type ProgramName = keyof typeof catalog;
