import type { RegistryLogin } from '../../../kube/pull-secrets.ts';
import { messageOf } from '../../../model/problem.ts';
import type { Config } from '../config.ts';
import type { ExposedSecret, Vulnerability } from '../findings.ts';
import { insecureFlag, loginEnvironment, readJson, trivy, type Workspace, writeInto } from './command.ts';
import { trivyWithDatabase } from './database.ts';
import { type Output, secretsIn, vulnerabilitiesIn } from './output.ts';

export type Fields = Config['reports']['vulnerabilityFields'];

export interface Component {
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
}

export interface ImageScan {
  digest: string;
  trivyVersion: string;
  os: { family?: string; name?: string; eosl?: boolean };
  vulnerabilities: Vulnerability[];
  secrets: ExposedSecret[];
  sbom: Sbom;
}

const isRefusal = /UNAUTHORIZED|DENIED|NAME_UNKNOWN|status code 40[13]/i;

/** Pulls the image once, for all three image scanners. */
export async function scanImage(workspace: Workspace, request: ImageRequest): Promise<ImageScan> {
  await pull(workspace, request, request.logins);
  const convert = ['convert', '--cache-dir', 'cache', '--format', 'cyclonedx', '--output', 'sbom.json', 'scan.json'];
  await trivy(workspace, convert);
  const output = await readJson<Output>(workspace, 'scan.json');
  const { vulnerabilities: _, ...sbom } = await readJson<Sbom & { vulnerabilities?: unknown }>(workspace, 'sbom.json');
  // Builds leave tokens in image labels.
  const { component } = sbom.metadata;
  component.properties = component.properties?.filter(({ name }) => !name.startsWith('aquasecurity:trivy:Labels:'));
  const { OS, RepoDigests = [], ImageID = '' } = output.Metadata ?? {};
  return {
    digest: request.image.split('@')[1] ?? RepoDigests[0]?.split('@')[1] ?? ImageID,
    trivyVersion: output.Trivy?.Version ?? 'unknown',
    os: { family: OS?.Family, name: OS?.Name, eosl: OS?.EOSL },
    vulnerabilities: vulnerabilitiesIn(output, request.fields),
    secrets: secretsIn(output),
    sbom,
  };
}

async function pull(workspace: Workspace, request: ImageRequest, [login, ...others]: RegistryLogin[]): Promise<void> {
  const { image, withVulnerabilities, withSecrets } = request;
  const { engine } = workspace;
  // Trivy wants some scanner even for a bare list of packages, and `license` is the cheapest.
  const scanners = [withVulnerabilities && 'vuln', withSecrets && 'secret'].filter(Boolean).join() || 'license';
  const flags = [
    ...['image', '--image-src', 'remote', '--skip-check-update', '--scanners', scanners, '--list-all-pkgs'],
    // Layers are unpacked side by side, so memory grows with this number.
    ...['--parallel', '2', '--format', 'json', '--output', 'scan.json', ...insecureFlag(engine, image)],
    ...(engine.platform ? ['--platform', engine.platform] : []),
    ...['--', image],
  ];
  const environment = await loginEnvironment(workspace, image, login);
  await trivyWithDatabase(workspace, flags, { withAdvisories: withVulnerabilities, environment }).catch((error) => {
    if (!login || !isRefusal.test(messageOf(error))) throw error;
    return pull(workspace, request, others);
  });
}

/** Matches a kept list of packages against the database, without the image. */
export async function scanSbom(
  workspace: Workspace,
  { sbom, fields }: { sbom: Sbom; fields: Fields },
): Promise<{ vulnerabilities: Vulnerability[]; trivyVersion: string }> {
  await writeInto(workspace, 'sbom.json', JSON.stringify(sbom));
  const flags = ['sbom', '--list-all-pkgs=false', '--format', 'json', '--output', 'scan.json', 'sbom.json'];
  await trivyWithDatabase(workspace, flags, { withAdvisories: true });
  const output = await readJson<Output>(workspace, 'scan.json');
  return { vulnerabilities: vulnerabilitiesIn(output, fields), trivyVersion: output.Trivy?.Version ?? 'unknown' };
}
