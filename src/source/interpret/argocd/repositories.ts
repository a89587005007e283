import semver from 'semver';
import type { Context, Source } from '../context.ts';
import { isOwnBranch, isOwnUrl } from '../this-repository.ts';

/** Undefined for the repository and branch that are being planned. */
export function sourceOf(url: string, revision: string | undefined, { identity }: Context): Source | undefined {
  const name = revision === 'HEAD' ? '' : (revision ?? '');
  const isRange = /[*^~<>=|]|\.x$/i.test(name) && semver.validRange(name) !== null;
  if (url.startsWith('oci://'))
    return {
      oci: url,
      ...(name.startsWith('sha256:') ? { digest: name } : isRange ? { semver: name } : { tag: name || 'latest' }),
    };

  const [, type, short = name] = /^refs\/(heads|tags)\/(.+)/.exec(name) ?? [];
  if (isOwnUrl(identity, url) && (!name || (type !== 'tags' && isOwnBranch(identity, short)))) return undefined;
  if (!name) return { git: url };
  if (type) return { git: url, [type === 'tags' ? 'tag' : 'branch']: short };
  if (/^[0-9a-f]{40}$/.test(name)) return { git: url, commit: name };
  return isRange ? { git: url, semver: name } : { git: url, ref: name };
}
