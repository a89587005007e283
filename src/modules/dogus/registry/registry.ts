import { posix } from 'node:path';
import { TrimtabError } from '../../../model/problem.ts';
import type { Files } from '../../../model/repository.ts';
import { type Descriptor, parseDescriptor } from '../descriptor.ts';
import { compareVersions, isVersion } from '../version.ts';

export interface Registry {
  /** Undefined when the registry certainly lacks it. */
  descriptor(fullName: string, version: string): Promise<Descriptor | undefined>;
  /** Oldest first. */
  versions(fullName: string): Promise<string[]>;
}

export function sortedVersions(candidates: unknown[]): string[] {
  return candidates.filter((text): text is string => typeof text === 'string' && isVersion(text)).sort(compareVersions);
}

/** A descriptor filed under the wrong name would install something else than the plan says. */
export function parseExpected(text: string, origin: string, fullName: string, version: string): Descriptor {
  const descriptor = parseDescriptor(text, origin);
  if (descriptor.fullName === fullName && descriptor.version === version) return descriptor;
  throw new TrimtabError(
    `${origin} describes ${descriptor.fullName} ${descriptor.version}, not ${fullName} ${version}.`,
  );
}

export function descriptorPath(folder: string, fullName: string, version: string): string {
  return posix.join(folder, fullName, `${version}.json`);
}

export function folderRegistry(files: Files, folder: string): Registry {
  return {
    async descriptor(fullName, version): Promise<Descriptor | undefined> {
      const path = descriptorPath(folder, fullName, version);
      const text = await files.readText(path);
      return text === undefined ? undefined : parseExpected(text, path, fullName, version);
    },
    async versions(fullName): Promise<string[]> {
      const paths = await files.list(posix.join(folder, fullName));
      return sortedVersions(paths.map((path) => posix.basename(path, '.json')));
    },
  };
}
