import { posix } from 'node:path';
import type { FieldPath } from '../../../model/json.ts';
import type { Notice } from '../../../model/problem.ts';
import type { AppSpec, ChartSpec, Source } from '../context.ts';
import type { Foreign } from '../foreign.ts';
import { isOwnBranch, isOwnUrl } from '../this-repository.ts';
import { findArtifact } from './artifacts.ts';
import { type FluxKind, type FluxObject, fluxNamespace } from './catalog.ts';
import type { Estate } from './estate.ts';
import { verifiedBy } from './signatures.ts';

export interface SourceRef {
  kind: string;
  name: string;
  namespace?: string;
}

/** An object that names a source, and where it does. */
export interface Use {
  user: Foreign;
  path: FieldPath;
  ref: SourceRef;
}

/** The files that a source gives, as the fields of an App. Without `source` they are this repository's. */
export interface Content extends Pick<AppSpec, 'source' | 'copy'> {
  /** In the syntax of .gitignore. */
  ignore?: string;
  notices: Notice[];
}

export function find<Kind extends FluxKind>(kind: Kind, use: Use, estate: Estate): FluxObject<Kind> {
  const [{ user, path, ref }, namespace] = [use, namespaceOf(use, estate)];
  return (
    estate.catalog.find(kind, namespace, ref.name) ??
    user.missing(path, `${kind} ${user.quote(`${namespace}/${ref.name}`)}`)
  );
}

export function namespaceOf({ user, path, ref }: Use, { lockdown }: Estate): string {
  const namespace = ref.namespace || user.namespace;
  if (namespace !== user.namespace && lockdown(user).noCrossNamespaceRefs) {
    const message = 'It names a source in another namespace, and Flux runs with --no-cross-namespace-refs.';
    user.refuse([...path, 'namespace'], message, 'Declare the source in this namespace.');
  }
  return namespace;
}

export async function contentOf(use: Use, estate: Estate): Promise<Content> {
  const { user, path, ref } = use;
  const namespace = namespaceOf(use, estate);
  const isBootstrap = ref.name === fluxNamespace && namespace === fluxNamespace;
  if (ref.kind === 'ExternalArtifact') return findArtifact(use, namespace, estate, contentOf);
  if (ref.kind === 'GitRepository' || ref.kind === 'OCIRepository') {
    if (isBootstrap && !estate.catalog.document(ref.kind, namespace, ref.name)) return { notices: [] };
    return ref.kind === 'GitRepository'
      ? gitContent(find(ref.kind, use, estate), isBootstrap, estate)
      : ociContent(find(ref.kind, use, estate), isBootstrap, estate);
  }
  return user.refuse(
    [...path, 'kind'],
    `Files cannot come from a ${ref.kind === 'Bucket' ? 'Bucket' : 'source of this kind'}.`,
    'Publish them with "flux push artifact", or commit them to git.',
  );
}

function gitContent(repository: FluxObject<'GitRepository'>, isBootstrap: boolean, estate: Estate): Content {
  const { url, secretRef, provider, verify, sparseCheckout = [] } = repository.spec;
  const ignore = [...onlyThese(sparseCheckout), repository.spec.ignore ?? ''].join('\n').trim() || undefined;
  const revision = gitRevision(repository);
  const isOwn = isOwnUrl(estate.identity, url) && revision.branch && isOwnBranch(estate.identity, revision.branch);
  const isLocal = isBootstrap || isOwn;
  if (verify && !estate.isUnverified(url) && !(isLocal && estate.installation.spec.sync?.signers?.length)) {
    const remedy = isLocal
      ? "Put its keys in the Installation's sync.signers."
      : "Pin ref.commit, and list the URL in the Installation's unverifiedSources.";
    repository.refuse(['verify'], 'The signatures of its commits would not be checked.', remedy);
  }
  if (isLocal) return { ignore, notices: [] };
  if (provider && provider !== 'generic')
    repository.refuse(
      ['provider'],
      'A cloud identity or a GitHub App cannot log in to git here.',
      'Use a token or an SSH key in secretRef.',
    );
  return { source: { git: url, ...revision, secretRef: secretOf(repository, secretRef) }, ignore, notices: [] };
}

/** In Flux's order of precedence. */
export function gitRevision(
  repository: FluxObject<'GitRepository'>,
): Pick<Source, 'commit' | 'semver' | 'tag' | 'branch' | 'ref'> {
  const { commit, name, semver, tag, branch } = repository.spec.ref ?? {};
  if (commit) return { commit };
  if (!name) return semver ? { semver } : tag ? { tag } : { branch: branch || 'master' };
  const [, type, short] = /^refs\/(heads|tags)\/(.+)/.exec(name) ?? [];
  if (!short) return { ref: name };
  return type === 'tags' ? { tag: short } : { branch: short };
}

/** Patterns that leave out all but these folders. */
function onlyThese(folders: string[]): string[] {
  const steps = folders.flatMap((folder) => {
    const parts = posix.join('/', folder).split('/').filter(Boolean);
    return parts.map((_, depth) => `/${parts.slice(0, depth + 1).join('/')}`);
  });
  return [...new Set([...steps.map((step) => posix.join(step, '../*')), ...steps.map((step) => `!${step}`)])];
}

function ociContent(repository: FluxObject<'OCIRepository'>, isBootstrap: boolean, estate: Estate): Content {
  const { url, ref = {}, layerSelector, insecure, ignore } = repository.spec;
  if (isBootstrap) return { ignore, notices: [] };
  const { secretRef, provider } = loginOf(repository);
  if (provider)
    repository.refuse(
      ['provider'],
      'A cloud identity logs in only for charts.',
      'Use secretRef, or a credential helper.',
    );
  const { digest, semver, tag } = ref;
  const revision = digest ? { digest } : semver ? { semver } : { tag: tag || 'latest' };
  const { verify, notices } = verifiedBy(repository, url, repository.spec.verify, ['verify'], estate);
  const source = {
    oci: url,
    ...revision,
    layer: layerSelector?.mediaType || undefined,
    secretRef: secretOf(repository, secretRef),
    plainHttp: insecure || undefined,
    verify,
  };
  return { source, ignore, notices };
}

export function loginOf({
  spec,
}: FluxObject<'OCIRepository' | 'HelmRepository'>): Pick<ChartSpec, 'secretRef' | 'provider'> {
  const provider = spec.provider === 'generic' ? undefined : spec.provider || undefined;
  return { secretRef: spec.secretRef ?? spec.certSecretRef, provider };
}

function secretOf({ namespace }: Foreign, ref: { name: string } | undefined): Source['secretRef'] {
  return ref && { name: ref.name, namespace };
}
