// A fresh scan and a match of its SBOM give the same findings, or the match does not count.
import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { processRunner } from '../../src/modules/scanners/runners/runner.ts';
import { pinnedProgramPath } from '../../src/programs/index.ts';
import {
  type Advisory,
  packageFiles,
  redHatRepository,
  writeAdvisoryDatabase,
  writeJavaIndex,
} from '../support/advisory-database.ts';
import { jar, type Rpm, rpmDatabase } from '../support/package-formats.ts';
import { type Image, type Registry, startRegistry } from '../support/registry.ts';
import { createFolder } from '../support/repository.ts';

const runner = processRunner(new AbortController().signal);
const engine = { timeout: 60_000, limits: { memory: '2Gi' }, logins: [], database: { path: createFolder({}).path } };
const fields: any = ['Description', 'Links', 'CVSS', 'Target', 'Class', 'PackagePath', 'PackageType'];
let registry: Registry;

/** Each is about every version, and is named after its place. */
const advisories = Object.entries({
  'alpine 3.20': ['libkeel'],
  'alpine edge': ['libkeel'],
  wolfi: ['libkeel'],
  'debian 12': ['keel', 'nginx'],
  'ubuntu 22.04': ['keel'],
  'ubuntu 16.04-ESM': ['keel'],
  'Azure Linux 3.0': ['keel'],
  'alma 9': ['keel', 'nginx', 'boat:2::mast'],
  'Red Hat': ['keel', 'nginx'],
  npm: ['@boat/rudder'],
  pip: ['py-keel'],
  rubygems: ['keel'],
  nuget: ['boat.keel'],
  composer: ['boat/keel'],
  go: ['stdlib'],
  maven: ['org.boat:keel'],
  cargo: ['keel'],
}).flatMap(([ecosystem, names]) =>
  names.map((name): Advisory => {
    const fixedIn = /^(debian|ubuntu|Azure|alma|Red)/.test(ecosystem) ? '9:9.0-1' : '99.0.0';
    return { id: `${ecosystem}/${name}`, ecosystem, package: name, fixedIn, severity: 'CRITICAL', title: '' };
  }),
);

beforeAll(async () => {
  writeAdvisoryDatabase(engine.database.path, advisories);
  writeJavaIndex(engine.database.path);
  registry = await startRegistry();
});
afterAll(() => registry?.stop());

async function scanTwice(files: Image['files'], withVulnerabilities = true) {
  const image = (await registry.push('app:1', { files })).reference;
  const input = { image, logins: [], withVulnerabilities, withSecrets: false, fields };
  const fresh = await runner.run({ name: 'image', engine, input });
  const second = await runner.run({ name: 'sbom', engine, input: { sbom: fresh.sbom, fields } });
  return { fresh, second, ids: fresh.vulnerabilities.map(({ vulnerabilityID }) => vulnerabilityID) };
}

const deb = (name: string, maintainer: string, source = '', version = '1:1.2+dfsg-3~deb12u1') =>
  `Package: ${name}\nStatus: install ok installed\nMaintainer: ${maintainer}\nArchitecture: amd64\n${source}Version: ${version}\n\n`;
const keel = deb('libkeel1', 'Debian Boats <boats@lists.debian.org>', 'Source: keel (1:1.2-3)\n');
const nginx = (version?: string) => deb('nginx', 'NGINX Packaging <nginx-packaging@f5.com>', '', version);
const debian = (status: string) => ({ 'etc/debian_version': '12.5\n', 'var/lib/dpkg/status': status });
const ubuntu = (release: string) => ({
  'etc/lsb-release': `DISTRIB_ID=Ubuntu\nDISTRIB_RELEASE=${release}\n`,
  'var/lib/dpkg/status': keel,
});
const apk = packageFiles({ alpine: { libkeel: '1.2.3-r0' } });
const alpine = (release: string, repository: string) => ({
  ...apk,
  'etc/alpine-release': `${release}\n`,
  'etc/apk/repositories': `https://mirror.test/alpine/${repository}/main\n`,
});
const rpm = (name: string, vendor: string, more?: Rpm): Rpm => ({
  ...{ name, vendor, version: '1.2', release: '3.el9', arch: 'x86_64', source: `${name}-1.2-3.el9.src.rpm` },
  ...more,
});
const rpms = (...all: Rpm[]) => ({ 'var/lib/rpm/Packages.db': rpmDatabase([...all, rpm('nginx', 'NGINX Packaging')]) });
const rudder = (name: string) => JSON.stringify({ name, version: '1.0.0+build.1' });
const embedded = ['pkg:maven/org.boat/keel@1.0.0', 'pkg:cargo/keel@1.0.0'].map((purl) => ({
  'bom-ref': purl,
  type: 'library',
  name: 'keel',
  version: '1.0.0',
  purl,
}));

test.each<[string, Image['files'], string[]]>([
  ['Alpine', alpine('3.20.0', 'v3.20'), ['alpine 3.20/libkeel']],
  [
    'Wolfi',
    { 'etc/os-release': 'ID=wolfi\nVERSION_ID=20230201\n', 'lib/apk/db/installed': apk['lib/apk/db/installed']! },
    ['wolfi/libkeel'],
  ],
  ["Debian with nginx.org's package", debian(keel + nginx()), ['debian 12/keel']],
  ['distroless Debian', { 'etc/debian_version': '12.5\n', 'var/lib/dpkg/status.d/keel': keel }, ['debian 12/keel']],
  ['Ubuntu', ubuntu('22.04'), ['ubuntu 22.04/keel']],
  [
    "AlmaLinux with a module and nginx.org's package",
    {
      'etc/almalinux-release': 'AlmaLinux release 9.4 (Seafoam Ocelot)\n',
      ...rpms(
        rpm('keel', 'AlmaLinux'),
        rpm('mast', 'AlmaLinux', { release: '3.module_el9', module: 'boat:2:9040020240101:rhel9' }),
      ),
    },
    ['alma 9/boat:2::mast', 'alma 9/keel'],
  ],
  [
    "Red Hat with a layered product and nginx.org's package",
    {
      'etc/redhat-release': 'Red Hat Enterprise Linux release 9.4 (Plow)\n',
      'root/buildinfo/content_manifests/boat.json': JSON.stringify({ content_sets: [redHatRepository] }),
      ...rpms(rpm('keel', 'Red Hat, Inc.')),
    },
    ['Red Hat/keel'],
  ],
  [
    'distroless RPMs',
    {
      'etc/os-release': 'ID=azurelinux\nVERSION_ID=3.0\n',
      'var/lib/rpmmanifest/container-manifest-2':
        'keel-libs\t1.2-3.azl3\t1\t1\tMicrosoft Corporation\t(none)\t1\tx86_64\t2\tkeel-1.2-3.azl3.src.rpm\n',
    },
    ['Azure Linux 3.0/keel'],
  ],
  [
    'npm, Python, Ruby, .NET and PHP',
    {
      'a/node_modules/@boat/rudder/package.json': rudder('@boat/rudder'),
      'b/node_modules/@boat/rudder/package.json': rudder('@boat/rudder'),
      'lib/site-packages/Py_Keel-1.0.dist-info/METADATA': 'Metadata-Version: 2.1\nName: Py_Keel\nVersion: 1.0\n',
      'gems/specifications/keel-1.0.0.gemspec':
        'Gem::Specification.new do |s|\n  s.name = "keel".freeze\n  s.version = "1.0.0"\nend\n',
      'app/app.deps.json': JSON.stringify({ libraries: { 'Boat.Keel/1.0.0': { type: 'package' } } }),
      'app/vendor/composer/installed.json': JSON.stringify({ packages: [{ name: 'boat/keel', version: 'v1.0.0' }] }),
    },
    ['composer/boat/keel', 'npm/@boat/rudder', 'npm/@boat/rudder', 'nuget/boat.keel', 'pip/py-keel', 'rubygems/keel'],
  ],
  [
    'JARs, one inside another',
    {
      'lib/keel-1.0.0.jar': jar('org.boat:keel:1.0.0'),
      'app/shop-2.0.jar': jar('org.boat:shop:2.0', { 'BOOT-INF/lib/keel-1.0.0.jar': jar('org.boat:keel:1.0.0') }),
    },
    ['maven/org.boat:keel', 'maven/org.boat:keel'],
  ],
  ['a Go program', { 'bin/etcd': readFileSync(await pinnedProgramPath('etcd')) }, ['go/stdlib']],
  [
    'Maven and Cargo, from an SBOM in the image',
    { 'app/bom.cdx.json': JSON.stringify({ bomFormat: 'CycloneDX', specVersion: '1.5', components: embedded }) },
    ['cargo/keel', 'maven/org.boat:keel'],
  ],
])('%s: the second match agrees', async (_, files, expected) => {
  const { fresh, second, ids } = await scanTwice(files);
  expect(ids).toEqual(expected);
  expect(second.vulnerabilities).toEqual(fresh.vulnerabilities);
  expect(second.inventory).toBe(fresh.inventory);
});

test.each<[string, Image['files'], string[]]>([
  ["Alpine's edge", alpine('3.21.0_alpha20240807', 'edge'), ['alpine edge/libkeel']],
  ['A scoped npm name with capitals', { 'node_modules/a/package.json': rudder('@boat/Rudder') }, ['npm/@boat/rudder']],
  ['Alpine with a newer repository', alpine('3.19.1', 'v3.20'), ['alpine 3.20/libkeel']],
  [
    'Ubuntu with extended support',
    {
      ...ubuntu('16.04'),
      'var/lib/ubuntu-advantage/status.json': JSON.stringify({ services: [{ name: 'esm-infra', status: 'enabled' }] }),
    },
    ['ubuntu 16.04-ESM/keel'],
  ],
])('%s: an SBOM would lose or change the finding, so its match does not count', async (_, files, expected) => {
  const { fresh, second, ids } = await scanTwice(files);
  expect(ids).toEqual(expected);
  expect(second.inventory).not.toBe(fresh.inventory);
});

test('neither does it where a third party selects the advisories, or where the image was read without any', async () => {
  expect((await scanTwice(debian(keel + nginx('1.0-1.root.io.1')))).fresh.inventory).toBeUndefined();
  expect((await scanTwice(debian(keel), false)).fresh.inventory).toBeUndefined();
});
