import semver from 'semver';

export function isExactVersion(version: string | undefined): version is string {
  return semver.valid(version) !== null;
}

type Fits = (version: string) => boolean;

function parseRange(range: string): Fits | undefined {
  try {
    const alternatives = range.split('||').map(parseAlternative);
    return (version) => alternatives.some((fits) => fits(version));
  } catch {
    return undefined;
  }
}

/** Unlike npm, Helm and Flux take commas, `!=`, `=>` and `=<`, and let any prerelease in once the range names one. */
function parseAlternative(text: string): Fits {
  const [first = '', ...excluding] = text
    .replaceAll(',', ' ')
    .replace(/=([<>])/g, '$1=')
    .split('!=');
  const exclusions = excluding.map((part) => part.trim().split(/\s+/));
  const isWanted = withinBounds([first, ...exclusions.flatMap((words) => words.slice(1))].join(' '));
  const unwanted = exclusions.map(([version]) => withinBounds(`=${version}`, true));
  const takesPrereleases = /\d-[0-9A-Za-z]/.test(text);
  return (version) =>
    (takesPrereleases || !semver.prerelease(version)) && isWanted(version) && !unwanted.some((fits) => fits(version));
}

function withinBounds(range: string, includePrerelease = false): Fits {
  // For Helm, 2.0.0-rc.1 is below 2 and above 1.
  const whole = range.replace(
    /(?<!~)([<>])\s*v?(\d+)(?:\.(\d+))?(?:\.[x*])*(?=\s|$)/gi,
    (bound, sign, major, minor = 0) =>
      sign === '<' ? `<${major}.${minor}.0` : new semver.Range(bound, { includePrerelease: true }).range,
  );
  const bounds = new semver.Range(whole, { includePrerelease }).set.flat();
  return (version) => bounds.every((bound) => bound.test(version));
}

export function isVersionOrRange(text: string | undefined): boolean {
  return !!text?.trim() && parseRange(text) !== undefined;
}

/** The highest of these versions that is in the range. Texts that are no versions are passed over. */
export function highestIn(range: string, versions: string[]): string | undefined {
  const fits = parseRange(range);
  return versions
    .filter((version) => isExactVersion(version) && fits?.(version))
    .sort(semver.compareBuild)
    .at(-1);
}
