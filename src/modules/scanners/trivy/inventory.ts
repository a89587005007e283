// CycloneDX does not carry all that Trivy matches advisories by. So a match of a kept SBOM counts only if Trivy has
// read from it the very packages that it read from the image.
import { digestOf } from '../../../model/digest.ts';
import { canonicalJson } from '../../../model/json.ts';
import type { Sbom } from './image.ts';
import type { Output, Package } from './output.ts';

/** No advisory depends on these fields of a package. Any other counts, also one that a later Trivy adds. */
const incidental = new Set([
  ...['ID', 'Licenses', 'Maintainer', 'Repository', 'Relationship', 'Indirect', 'DependsOn'],
  ...['Layer', 'Digest', 'Locations', 'InstalledFiles', 'AnalyzedBy'],
]);
const thirdPartyMark = { name: 'trimtab:RepositoryClass', value: 'third-party' };

/** A distribution's advisories say nothing about another vendor's build, so Trivy matches none to it. */
const isThirdParty = ({ Repository }: Package): boolean => Repository?.Class === thirdPartyMark.value;

/** One package of Seal's or of Root's makes Trivy use that vendor's advisories for the whole system. */
function selectsAdvisories({ Name, SrcName, Version, Release }: Package): boolean {
  return [Name, SrcName].some((name) => /^seal-/i.test(name ?? '')) || `${Version}-${Release}`.includes('.root.io');
}

function thirdPartyPackages({ Results = [] }: Output): Package[] {
  return Results.flatMap(({ Packages = [] }) => Packages.filter(isThirdParty));
}

/** A digest of all that Trivy matches advisories by. */
export function inventoryOf({ Trivy, Metadata, Results = [] }: Output): string {
  const packages = Results.flatMap(({ Class, Type, Target, Packages = [] }) => {
    const place = Class === 'os-pkgs' ? { ...Metadata?.OS, EOSL: undefined } : Target;
    return Packages.filter((its) => its.Name && its.Version && !isThirdParty(its)).map(
      ({ Identifier, Version, Release, ...rest }) => {
        const fields = Object.fromEntries(Object.entries(rest).filter(([field]) => !incidental.has(field)));
        // From an SBOM, a Debian package has its revision in its version.
        return canonicalJson([Type, place, Identifier?.PURL, [Version, Release].filter(Boolean).join('-'), fields]);
      },
    );
  });
  return digestOf([Trivy?.Version, packages.sort()]);
}

/** Whether the scan used something that is in neither its list of packages nor its SBOM. */
export function needsImage(output: Output, log: string): boolean {
  if (thirdPartyPackages(output).some(selectsAdvisories)) return true;
  if (!output.Results?.some(({ Class, Type }) => Class === 'os-pkgs' && Type === 'alpine')) return false;
  // Alpine's advisories are those of the release in /etc/apk/repositories, which only the log tells.
  const [, release, repository] = log.match(/\[alpine\] Detecting .*os_version="(.*?)" repository="(.*?)"/) ?? [];
  return release === undefined || (repository !== '' && repository !== release);
}

export function markThirdParty({ components = [] }: Sbom, output: Output): void {
  const purls = new Set(thirdPartyPackages(output).flatMap(({ Identifier }) => Identifier?.PURL ?? []));
  for (const component of components.filter(({ purl = '' }) => purls.has(purl))) {
    component.properties = [...(component.properties ?? []), thirdPartyMark];
  }
}

export function withoutThirdParty(sbom: Sbom): Sbom {
  const components = sbom.components?.filter(
    ({ properties }) => !properties?.some(({ name }) => name === thirdPartyMark.name),
  );
  return { ...sbom, components };
}
