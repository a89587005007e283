import { hash } from 'node:crypto';
import { readFile, stat } from 'node:fs/promises';
import { join, posix } from 'node:path';
import semver from 'semver';
import { parse } from 'yaml';
import { digestOf } from '../../../model/digest.ts';
import { TrimtabError } from '../../../model/problem.ts';
import type { Files } from '../../../model/repository.ts';
import { archiveName, type ChartFiles, refuseOversize, unpack } from '../../../source/remote/helm/archive.ts';
import { highestIn, isExactVersion } from '../../../source/remote/versions.ts';
import { SourceError } from '../../../source/source-error.ts';
import { isRemote, type Release } from '../release.ts';
import type { Pull } from './pull.ts';

/** A chart with all that it depends on, in memory: helm gets a copy, so no link can lead it anywhere else. */
export interface Chart {
  files: ChartFiles;
  digest: string;
  /** Leaves out documentation and what editors leave behind, which are no reason to run hooks. */
  substance: string;
}

/** The fields of Chart.yaml and Chart.lock that say what to load. */
export interface Metadata {
  name?: string;
  version?: string;
  dependencies?: { name: string; version?: string; repository?: string }[];
}

interface Sources {
  files: Files;
  pull: Pull;
}

const maximumDepth = 10;
const incidental = /(^|\/)\.|(\.md|~|Chart\.lock|NOTES\.txt)$/;

export async function loadChart({ spec }: Release, sources: Sources): Promise<Chart> {
  const { chart, repository, version = '', digest } = spec;
  const files = isRemote(spec)
    ? new Map([[archiveName, await sources.pull({ chart, repository, version, digest })]])
    : await readLocal(chart, sources, 0);
  if (version && !isRemote(spec)) {
    const actual = (await describeChart(files)).version;
    if (actual !== version && (isExactVersion(version) || !highestIn(version, [actual ?? ''])))
      throw new TrimtabError(`The chart has version ${actual}, not ${version}.`, 'Change or remove version.');
  }
  const hashes = [...files].map(([path, bytes]) => [path, hash('sha256', bytes)] as const).sort();
  return { files, digest: digestOf(hashes), substance: digestOf(hashes.filter(([path]) => !incidental.test(path))) };
}

export async function describeChart(files: ChartFiles): Promise<Metadata> {
  const archive = files.get(archiveName);
  return metadataOf(archive ? await unpack(archive) : files, 'Chart.yaml');
}

async function readLocal(path: string, sources: Sources, depth: number): Promise<ChartFiles> {
  if (depth > maximumDepth)
    throw new TrimtabError(`Charts depend on each other more than ${maximumDepth} deep.`, 'Look for a cycle.');
  const onDisk = await sources.files.pathOnDisk(path);
  const names = (await sources.files.list(path)).map((file) => posix.relative(path, file));
  const isArchive = names.length === 0 && /\.t(ar\.)?gz$/.test(path);
  if (!isArchive && !names.includes('Chart.yaml')) {
    throw new TrimtabError(`"${path}" has no Chart.yaml.`, "Name the chart's folder, from the repository's root.");
  }
  const files: ChartFiles = new Map();
  let size = 0;
  for (const name of isArchive ? [''] : names) {
    size += (await stat(join(onDisk, name))).size;
    refuseOversize(size);
    files.set(name || archiveName, await readFile(join(onDisk, name)));
  }
  if (!isArchive) await addDependencies(files, path, sources, depth);
  return files;
}

/** What `helm dependency build` would put in charts/, which repositories seldom commit. */
async function addDependencies(files: ChartFiles, path: string, sources: Sources, depth: number): Promise<void> {
  const locked = metadataOf(files, 'Chart.lock').dependencies ?? [];
  for (const { name, version: range = '*', repository } of metadataOf(files, 'Chart.yaml').dependencies ?? []) {
    const refuse = (reason: string, remedy: string): never => {
      throw new SourceError(`The dependency ${name} ${reason}.`, { file: posix.join(path, 'Chart.yaml') }, remedy);
    };
    if (!/^\w[-\w.]*$/.test(name ?? '')) refuse('has no valid name', 'Use letters, digits, "-", "_" and ".".');
    const pinned = locked.find((lock) => lock.name === name && semver.satisfies(lock.version ?? '', range));
    const version = isExactVersion(range) ? range : pinned?.version;
    const archive = `charts/${name}-${version ?? ''}`;
    const isVendored = [...files.keys()].some((file) => file.startsWith(`charts/${name}/`) || file.startsWith(archive));
    if (isVendored || !repository) continue;
    if (repository.startsWith('file://')) {
      const folder = repository.slice('file://'.length);
      const inner = await readLocal(posix.isAbsolute(folder) ? folder : posix.join(path, folder), sources, depth + 1);
      for (const [file, bytes] of inner) files.set(`charts/${name}/${file}`, bytes);
      continue;
    }
    if (!/^(https?|oci):\/\//.test(repository)) refuse('names a repository by alias', "Write the repository's URL.");
    if (!isExactVersion(version))
      refuse('has no exact version', 'Pin it, or commit the Chart.lock of "helm dependency update".');
    files.set(`${archive}.tgz`, await sources.pull({ chart: name, repository, version: version as string }));
  }
}

/** Empty where the file is malformed: helm says what is wrong with it. */
function metadataOf(files: ChartFiles, file: string): Metadata {
  try {
    const { dependencies, ...rest } = parse(String(files.get(file) ?? '{}'), { schema: 'failsafe', uniqueKeys: false });
    return { ...rest, dependencies: Array.isArray(dependencies) ? dependencies.filter(Boolean) : [] };
  } catch {
    return {};
  }
}
