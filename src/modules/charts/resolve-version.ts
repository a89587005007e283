import { canonicalJson } from '../../model/json.ts';
import { highestIn, isExactVersion } from '../../source/remote/versions.ts';
import { SourceError } from '../../source/source-error.ts';
import { ChartUnavailable, urlOf } from './chart/origin.ts';
import { type Access, listVersions } from './chart/pull.ts';
import { isRemote, type Release } from './release.ts';

export interface Resolution {
  version: string;
  /** Why the accepted version stands in for the newest one. */
  outage?: string;
}

/** What a plan knows about ranges before it asks a repository. */
export interface KnownVersions {
  /** What the range stood for when the cluster accepted the declaration. */
  accepted(release: Release): string | undefined;
  /** Outlives the plan. A partial plan reads it, so that a repair never waits for a chart repository. */
  memory: Map<string, unknown>;
  isPartial: boolean;
}

/** What a remote chart's range stands for. Undefined for a release that has none. */
export async function resolveVersion(
  release: Release,
  access: Access,
  known?: KnownVersions,
): Promise<Resolution | undefined> {
  const { spec, declaration } = release;
  const { version: range = '' } = spec;
  if (!isRemote(spec) || (isExactVersion(range) as boolean)) return undefined;
  if (declaration.resolved?.version) return { version: declaration.resolved.version };
  if (!access.download)
    throw new ChartUnavailable(`Its version "${range}" is a range, which needs a request to ${urlOf(spec)}.`);

  const accepted = known?.accepted(release);
  const key = canonicalJson(['version', urlOf(spec), range, accepted ?? null]);
  const remembered = known?.isPartial && (known.memory.get(key) as Resolution | undefined);
  if (remembered) return remembered;
  const resolution = await listVersions(release, access)
    .then((versions): Resolution => ({ version: highestIn(range, versions) ?? refuse(release, versions, accepted) }))
    .catch((error): Resolution => {
      if (!accepted || !(error instanceof ChartUnavailable)) throw error;
      return { version: accepted, outage: error.message };
    });
  known?.memory.set(key, resolution);
  known?.memory.set(canonicalJson(['version', urlOf(spec), range, resolution.version]), resolution);
  return resolution;
}

/** A range that was good once has been let down by the repository, and the commit is not at fault. */
function refuse({ spec, declaration }: Release, versions: string[], accepted: string | undefined): never {
  const message = `No version of ${urlOf(spec)} is in the range "${spec.version}".`;
  if (accepted) throw new ChartUnavailable(message);
  const newest = highestIn('*', versions);
  throw new SourceError(message, declaration.locate(['spec', 'version']), newest && `The newest is ${newest}.`);
}
