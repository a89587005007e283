import semver from 'semver';

export function isExactVersion(version: string | undefined): version is string {
  return semver.valid(version) !== null;
}

/** Helm also takes commas between the parts, and lets any prerelease in once the range names one. */
function parseRange(range: string): semver.Range | undefined {
  try {
    return new semver.Range(range.replaceAll(',', ' '), { includePrerelease: /\d-[0-9A-Za-z]/.test(range) });
  } catch {
    return undefined;
  }
}

export function isVersionOrRange(text: string | undefined): boolean {
  return !!text?.trim() && parseRange(text) !== undefined;
}

/** The highest of these versions that is in the range. Texts that are no versions are passed over. */
export function highestIn(range: string, versions: string[]): string | undefined {
  const parsed = parseRange(range);
  return versions
    .filter((version) => isExactVersion(version) && parsed?.test(version))
    .sort(semver.compareBuild)
    .at(-1);
}
