import type { Reference } from '../remote/references.ts';
import { SourceError } from '../source-error.ts';

/**
 * Splits a remote base into its repository, its ref and the path in it, as Kustomize does:
 * https://github.com/kubernetes-sigs/kustomize/blob/master/examples/remoteBuild.md
 */
export function parseRemoteAddress(address: string, mayBeFolder: boolean): { reference: Reference; path?: string } {
  const [location = '', query = ''] = address.replace(/^git::/i, '').split(/\?(.*)/s);
  const parameters = new URLSearchParams(query);
  const ref = parameters.get('ref') || parameters.get('version') || undefined;
  const spelt = location.replace(/^(github|gitlab)\.com[/:]/i, 'https://$1.com/');
  const [, server, rest = ''] = /^([a-z]+:\/\/[^/]*\/|[\w.-]+@[\w.-]+[:/])(.+)$/is.exec(spelt) ?? [];
  if (!server) throw new SourceError('This remote address has no path.', undefined, 'Name a repository or a file.');

  const marked =
    /^(.*?_git\/[^/]+)\/*(.*)$/.exec(rest) ?? /^(.+?)\/\/+(.*)$/.exec(rest) ?? /^(.+?\.git)(?:\/(.*))?$/.exec(rest);
  const isGit = !!marked || !!ref || /^git::/i.test(address) || !/^https?:/i.test(address);
  // Kustomize tries any other URL as a file first. Only on these hosts is one with no ending known to be a repository.
  const isOnForge =
    /^https:\/\/(github\.com|gitlab\.com|bitbucket\.org)\/$/i.test(server) && !/\/(releases|raw)\//.test(rest);
  if (!isGit && (!mayBeFolder || !isOnForge || /\.(ya?ml|json)$/i.test(rest))) return { reference: { file: address } };

  const [, repository = rest, path = ''] =
    marked ?? (/^file:/i.test(server) ? [] : (/^([^/]+\/[^/]+)\/?(.*)$/.exec(rest) ?? []));
  return { reference: { git: server.replace(/^([\w.-]+@[\w.-]+)\/$/, '$1:') + repository, ref }, path: path || '.' };
}
