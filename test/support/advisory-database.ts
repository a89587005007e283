// A Trivy database of made-up advisories about made-up packages, so that nothing has to be downloaded.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Bucket, boltFileOf } from './bolt-file.ts';

export interface Advisory {
  id: string;
  /** A release of a system, such as `debian 12`, or a language's packages, such as `pip`. `alpine` is 3.20. */
  ecosystem: string;
  package: string;
  /** Absent while there is no fix. */
  fixedIn?: string;
  severity: 'LOW' | 'MEDIUM' | 'HIGH' | 'CRITICAL';
  title: string;
  score?: number;
}

export const madeUpAdvisories: Advisory[] = [
  {
    id: 'CVE-2099-0001',
    ecosystem: 'alpine',
    package: 'libkeel',
    fixedIn: '1.2.4-r0',
    severity: 'CRITICAL',
    title: 'libkeel: made-up remote code execution',
    score: 9.8,
  },
  {
    id: 'CVE-2099-0002',
    ecosystem: 'npm',
    package: 'left-rudder',
    fixedIn: '2.1.0',
    severity: 'HIGH',
    title: 'left-rudder: made-up prototype pollution',
    score: 7.5,
  },
  {
    id: 'CVE-2099-0003',
    ecosystem: 'npm',
    package: 'left-rudder',
    severity: 'LOW',
    title: 'left-rudder: made-up leak',
  },
];

/** The files that tell Trivy which packages an Alpine image holds. Both maps go from name to version. */
export function packageFiles({ alpine = {}, npm = {} }: Partial<Record<'alpine' | 'npm', Record<string, string>>>) {
  const installed = Object.entries(alpine).map(([name, version]) => `P:${name}\nV:${version}\nA:x86_64\no:${name}\n\n`);
  const modules = Object.entries(npm).map(([name, version]) => [
    `app/node_modules/${name}/package.json`,
    JSON.stringify({ name, version }),
  ]);
  return {
    'etc/alpine-release': '3.20.0\n',
    'lib/apk/db/installed': installed.join(''),
    ...Object.fromEntries(modules),
  } as Record<string, string>;
}

/** An image with these has every one of `madeUpAdvisories`. */
export const vulnerableFiles = packageFiles({ alpine: { libkeel: '1.2.3-r0' }, npm: { 'left-rudder': '2.0.0' } });
/** An image with these has none. */
export const patchedFiles = packageFiles({ alpine: { libkeel: '1.2.4-r0' } });

/** The one repository that advisories of the ecosystem `Red Hat` are about. */
export const redHatRepository = 'boat-for-rhel-9-x86_64-rpms';

/** An index that knows no JAR. It serves those that say what they are. */
export function writeJavaIndex(folder: string): void {
  mkdirSync(join(folder, 'java-db'), { recursive: true });
  writeFileSync(join(folder, 'java-db/trivy-java.db'), '');
  writeFileSync(
    join(folder, 'java-db/metadata.json'),
    JSON.stringify({ Version: 1, NextUpdate: '2099-01-01T00:00:00Z' }),
  );
}

/** Writes trivy.db and metadata.json into the folder. */
export function writeAdvisoryDatabase(folder: string, advisories = madeUpAdvisories, updatedAt = new Date()): void {
  const root: Record<string, Bucket> = { vulnerability: {}, 'data-source': {} };
  for (const { id, ecosystem, package: name, fixedIn, severity, title, score } of advisories) {
    const isSystem = /^(alpine|wolfi)$| /.test(ecosystem);
    const source = isSystem ? ecosystem.replace(/^alpine$/, 'alpine 3.20') : `${ecosystem}::Made-up advisories`;
    const affected = isSystem
      ? { FixedVersion: fixedIn }
      : { VulnerableVersions: [fixedIn ? `< ${fixedIn}` : '>= 0'], PatchedVersions: fixedIn && [fixedIn] };
    // Red Hat's advisories name the products that they are about, and an image tells its repositories.
    const ofRedHat = ecosystem === 'Red Hat' && {
      Entries: [{ ...affected, Affected: [0], Cves: [{ ID: id, Severity: 4 }] }],
    };
    if (ofRedHat) root['Red Hat CPE'] = { repository: { [redHatRepository]: '[0]' }, cpe: { 0: '"cpe:/a:boat"' } };
    root[source] ??= {};
    root[source][name] ??= {};
    (root[source][name] as Bucket)[id] = JSON.stringify(ofRedHat || affected);
    root['data-source']![source] = JSON.stringify({ ID: ecosystem === 'npm' ? 'ghsa' : ecosystem, Name: 'Made up' });
    root.vulnerability![id] = JSON.stringify({
      Title: title,
      Severity: severity,
      CVSS: score && { nvd: { V3Score: score } },
      PublishedDate: '2099-01-01T00:00:00Z',
    });
  }
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, 'trivy.db'), boltFileOf(root));
  const metadata = { Version: 2, NextUpdate: '2099-01-01T00:00:00Z', UpdatedAt: updatedAt, DownloadedAt: updatedAt };
  writeFileSync(join(folder, 'metadata.json'), JSON.stringify(metadata));
}
