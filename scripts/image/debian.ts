import { existsSync } from 'node:fs';
import { mkdir, readdir, readFile, rm, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';

/** What is needed of the base image: its packages, where it gets more, and the keys that sign those. */
export const aptPaths = [
  'var/lib/dpkg/status',
  'etc/apt/sources.list',
  'usr/share/keyrings/',
  'etc/apt/trusted.gpg.d/',
];

/** Downloads what `base`, a folder with `aptPaths`, lacks of the packages. apt checks the archive's signatures. */
export async function downloadPackages(packages: string[], arch: string, base: string): Promise<string[]> {
  const [sources, archives] = [join(base, 'etc/apt/sources.list.d'), join(base, 'cache/archives')];
  for (const folder of [sources, `${archives}/partial`, `${base}/state/lists/partial`])
    await mkdir(folder, { recursive: true });
  const list = join(base, 'etc/apt/sources.list');
  for (const file of [list, ...(await readdir(sources)).map((name) => join(sources, name))].filter(existsSync)) {
    await writeFile(file, (await readFile(file, 'utf8')).replace(/(signed-by(?:: *|=))\//gi, `$1${base}/`));
  }
  const options = Object.entries({
    'APT::Architecture': arch,
    'APT::Architectures': arch,
    'Acquire::Languages': 'none',
    'Debug::NoLocking': 'true',
    'Dir::Cache': join(base, 'cache'),
    'Dir::State': join(base, 'state'),
    'Dir::State::status': join(base, 'var/lib/dpkg/status'),
    'Dir::Etc::sourcelist': list,
    'Dir::Etc::sourceparts': sources,
    'Dir::Etc::trustedparts': join(base, 'etc/apt/trusted.gpg.d'),
    'Dir::Etc::preferences': '/dev/null',
    'Dir::Etc::preferencesparts': '/dev/null',
  }).flatMap(([name, value]) => ['--option', `${name}=${value}`]);
  await execa('apt-get', [...options, 'update', '--error-on=any']);
  await execa('apt-get', [...options, 'install', '--yes', '--download-only', '--no-install-recommends', ...packages]);
  return (await readdir(archives)).filter((name) => name.endsWith('.deb')).map((name) => join(archives, name));
}

/** In the base these are links into /usr. A layer with a folder of such a name would replace the link. */
const merged = ['bin', 'sbin', 'lib', 'lib64'];

/** Unpacks packages without running their scripts, which may be for another architecture. */
export async function unpackPackages(archives: string[], root: string): Promise<void> {
  const records = join(root, 'var/lib/dpkg/status.d');
  await mkdir(records, { recursive: true });
  for (const name of merged) {
    await mkdir(join(root, 'usr', name), { recursive: true });
    await symlink(`usr/${name}`, join(root, name));
  }
  const unread = ['man', 'info', 'locale'].map((name) => `--exclude=./usr/share/${name}`);
  for (const archive of archives) {
    await execa('dpkg-deb', ['--fsys-tarfile', archive], { buffer: false }).pipe('tar', [
      '-x',
      '--keep-directory-symlink',
      '--no-same-owner',
      ...unread,
      '-C',
      root,
    ]);
    // Scanners look here for the packages of an image that dpkg did not install.
    const { stdout: control } = await execa('dpkg-deb', ['--field', archive]);
    await writeFile(
      join(records, /^Package: (\S+)/m.exec(control)?.[1] as string),
      `${control}\nStatus: install ok installed\n`,
    );
  }
  for (const name of merged) await rm(join(root, name));
  await bundleAuthorities(root);
}

/** What the script of ca-certificates would do. */
async function bundleAuthorities(root: string): Promise<void> {
  const folder = join(root, 'usr/share/ca-certificates/mozilla');
  // A base that has the package has its bundle too, perhaps with private CAs.
  if (!existsSync(folder)) return;
  const certificates = await Promise.all(
    (await readdir(folder)).sort().map((name) => readFile(join(folder, name), 'utf8')),
  );
  await mkdir(join(root, 'etc/ssl/certs'), { recursive: true });
  await writeFile(join(root, 'etc/ssl/certs/ca-certificates.crt'), certificates.join('\n'));
}
