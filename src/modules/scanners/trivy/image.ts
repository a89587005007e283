import { join } from 'node:path';
import type { RegistryLogin } from '../../../kube/pull-secrets.ts';
import { messageOf, TrimtabError } from '../../../model/problem.ts';
import type { Config } from '../config.ts';
import type { ExposedSecret, Vulnerability } from '../findings.ts';
import { type Engine, insecureFlag, loginEnvironment, readJson, trivy, type Workspace, writeInto } from './command.ts';
import { trivyWithDatabase } from './database.ts';
import { imageRoot, mountedFolders } from './image-container.ts';
import { inventoryOf, markThirdParty, needsImage, withoutThirdParty } from './inventory.ts';
import { type Output, secretsIn, vulnerabilitiesIn } from './output.ts';

export type Fields = Config['reports']['vulnerabilityFields'];

export interface Component {
  'bom-ref'?: string;
  purl?: string;
  properties?: { name: string; value: string }[];
  [field: string]: unknown;
}

/** CycloneDX. */
export interface Sbom {
  bomFormat: string;
  specVersion: string;
  serialNumber?: string;
  version?: number;
  metadata: { component: Component; timestamp?: string; tools?: { components?: Component[] } };
  components?: Component[];
  dependencies?: { ref: string; dependsOn?: string[] }[];
}

export interface ImageRequest {
  image: string;
  /** Tried in turn, and then the ambient identity. */
  logins: RegistryLogin[];
  withVulnerabilities: boolean;
  withSecrets: boolean;
  fields: Fields;
  /** The image is not pulled: it runs beside the worker, on a node that has it. */
  isInPod?: boolean;
}

export interface ImageScan {
  digest: string;
  trivyVersion: string;
  os: { family?: string; name?: string; eosl?: boolean };
  vulnerabilities: Vulnerability[];
  secrets: ExposedSecret[];
  sbom: Sbom;
  /** What a match of the SBOM must find in it. Absent where only the image gives the right findings. */
  inventory?: string;
}

const isRefusal = /UNAUTHORIZED|DENIED|NAME_UNKNOWN|status code 40[13]/i;

/** Pulls the image once, for all three image scanners. */
export async function scanImage(workspace: Workspace, request: ImageRequest): Promise<ImageScan> {
  const { image, isInPod, withVulnerabilities } = request;
  const log = await (isInPod ? readInPod(workspace, request) : pull(workspace, request, request.logins));
  const convert = ['convert', '--cache-dir', 'cache', '--format', 'cyclonedx', '--output', 'sbom.json', 'scan.json'];
  await trivy(workspace, convert);
  const output = await readJson<Output>(workspace, 'scan.json');
  const { vulnerabilities: _, ...sbom } = await readJson<Sbom & { vulnerabilities?: unknown }>(workspace, 'sbom.json');
  // Builds leave tokens in image labels.
  const { component } = sbom.metadata;
  component.properties = component.properties?.filter(({ name }) => !name.startsWith('aquasecurity:trivy:Labels:'));
  if (isInPod) Object.assign(component, { type: 'container', name: image });
  markThirdParty(sbom, output);
  const { OS, RepoDigests = [], ImageID } = output.Metadata ?? {};
  const digest = image.split('@')[1] ?? RepoDigests[0]?.split('@')[1] ?? ImageID;
  if (!digest) throw new TrimtabError(`Trivy tells no digest for ${image}.`, 'Name the image by its digest.');
  return {
    digest,
    trivyVersion: output.Trivy?.Version ?? 'unknown',
    os: { family: OS?.Family, name: OS?.Name, eosl: OS?.EOSL },
    vulnerabilities: vulnerabilitiesIn(output, request.fields),
    secrets: secretsIn(output).map((secret) => (isInPod ? { ...secret, target: `/${secret.target}` } : secret)),
    sbom,
    // Without advisories, Trivy does not open JAR files.
    inventory: withVulnerabilities && !needsImage(output, log) ? inventoryOf(output) : undefined,
  };
}

/** Trivy reads the value of a list's flag as CSV, and a glob may hold a comma. */
function listFlag(name: string, values: string[] = []): string[] {
  return values.flatMap((value) => [name, `"${value.replaceAll('"', '""')}"`]);
}

function scanFlags({ engine, folder }: Workspace, { withVulnerabilities, withSecrets }: ImageRequest): string[] {
  // Trivy wants some scanner even for a bare list of packages, and `license` is the cheapest.
  const scanners = [withVulnerabilities && 'vuln', withSecrets && 'secret'].filter(Boolean).join() || 'license';
  return [
    ...['--quiet=false', '--no-progress', '--skip-check-update', '--scanners', scanners, '--list-all-pkgs'],
    // Layers are unpacked side by side, so memory grows with this number.
    ...['--parallel', '2', '--format', 'json', '--output', join(folder, 'scan.json')],
    ...listFlag('--skip-files', engine.skipFiles),
    ...listFlag('--skip-dirs', engine.skipDirs),
    ...listFlag('--pkg-types', engine.vulnType),
  ];
}

function registryFlags(engine: Engine, image: string): string[] {
  return [
    ...['--image-src', 'remote', ...insecureFlag(engine, image), ...listFlag('--sbom-sources', engine.sbomSources)],
    ...(engine.rekorUrl ? ['--rekor-url', engine.rekorUrl] : []),
    ...(engine.platform ? ['--platform', engine.platform] : []),
  ];
}

async function pull(workspace: Workspace, request: ImageRequest, [login, ...others]: RegistryLogin[]): Promise<string> {
  const { image, withVulnerabilities } = request;
  const flags = ['image', ...scanFlags(workspace, request), ...registryFlags(workspace.engine, image), '--', image];
  const environment = await loginEnvironment(workspace, image, login);
  return trivyWithDatabase(workspace, flags, { withAdvisories: withVulnerabilities, environment }).catch((error) => {
    if (!login || !isRefusal.test(messageOf(error))) throw error;
    return pull(workspace, request, others);
  });
}

/** Trivy does not follow a link to the root, so it runs in it. Settings that the image keeps there must not count. */
async function readInPod(workspace: Workspace, request: ImageRequest): Promise<string> {
  await writeInto(workspace, 'empty.yaml', '{}');
  const settings = ['--config', '--ignorefile', '--secret-config'].flatMap((flag) => [
    flag,
    join(workspace.folder, 'empty.yaml'),
  ]);
  const skipped = listFlag('--skip-dirs', mountedFolders);
  const flags = ['rootfs', ...scanFlags(workspace, request), ...settings, ...skipped, '.'];
  const cwd = imageRoot();
  const options = { withAdvisories: request.withVulnerabilities, cwd, environment: { PWD: cwd } };
  return trivyWithDatabase(workspace, flags, options);
}

export type SbomScan = Pick<ImageScan, 'vulnerabilities' | 'trivyVersion' | 'inventory'> & { eosl?: boolean };

/** Matches a kept list of packages against the database, without the image. */
export async function scanSbom(
  workspace: Workspace,
  { sbom, fields }: { sbom: Sbom; fields: Fields },
): Promise<SbomScan> {
  await writeInto(workspace, 'sbom.json', JSON.stringify(withoutThirdParty(sbom)));
  const flags = ['sbom', '--list-all-pkgs', '--format', 'json', '--output', 'scan.json', 'sbom.json'];
  await trivyWithDatabase(workspace, flags, { withAdvisories: true });
  const output = await readJson<Output>(workspace, 'scan.json');
  return {
    vulnerabilities: vulnerabilitiesIn(output, fields),
    trivyVersion: output.Trivy?.Version ?? 'unknown',
    inventory: inventoryOf(output),
    eosl: output.Metadata?.OS?.EOSL,
  };
}
