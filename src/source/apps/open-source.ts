import type { ObjectRef } from '../../model/object.ts';
import type { Position } from '../../model/problem.ts';
import type { Reference } from '../remote/references.ts';
import type { Remotes } from '../remotes.ts';
import { SourceError } from '../source-error.ts';
import type { Tree } from '../tree/tree.ts';
import { type Confinement, homesOf } from './confinement.ts';
import type { AppDeclaration } from './context.ts';

type Source = NonNullable<AppDeclaration['value']['spec']['source']>;

/** The files that an App's `source` names. */
export interface AppSource {
  tree: Tree;
}

const choices = {
  git: ['branch', 'tag', 'commit', 'semver', 'ref'],
  oci: ['tag', 'digest', 'semver'],
} as const;

export async function openAppSource(app: AppDeclaration, remotes: Remotes): Promise<AppSource> {
  const { verify, ...source } = app.value.spec.source as Source;
  const at = (...path: string[]): Position => app.locate(['spec', 'source', ...path]);
  await check({ ...source, verify }, at);
  try {
    const keys = verify && (await keysOf(verify, remotes));
    return { tree: await remotes.open('source', { ...source, keys } as Reference) };
  } catch (error) {
    if (!(error instanceof SourceError)) throw error;
    const hidden = 'The source could not be read. The App holds secret values, so the reason is left out.';
    // Apps that share a source share its error.
    throw new (error.constructor as typeof SourceError)(app.sensitive ? hidden : error.message, at(), error.remedy);
  }
}

async function check(source: Source, at: (...path: string[]) => Position): Promise<void> {
  const type = source.git ? 'git' : 'oci';
  if (!source.git === !source.oci)
    throw new SourceError('A source is either git or oci.', at(), 'Give one of the two.');
  const allowed: string[] = [
    type,
    'secretRef',
    ...choices[type],
    ...(source.oci ? ['verify', 'layer', 'plainHttp'] : []),
  ];
  const stray = Object.entries(source).find(([field, value]) => value !== undefined && !allowed.includes(field))?.[0];
  if (stray) throw new SourceError(`${stray} has no meaning for ${type}.`, at(stray), 'Remove it.');
  const [first, second] = choices[type].filter((field) => source[field]);
  if (second) throw new SourceError(`${first} and ${second} both choose the revision.`, at(second), 'Remove one.');
  if (source.git?.startsWith('oci:'))
    throw new SourceError('This is no git repository.', at('git'), 'Write oci in place of git.');
  if (source.semver && !(await import('../remote/versions.ts')).isVersionOrRange(source.semver)) {
    throw new SourceError(`"${source.semver}" is no range of versions.`, at('semver'), 'Write one such as ">=1.2 <2".');
  }
  if (source.verify && !source.verify.key === !source.verify.secretRef) {
    throw new SourceError('verify takes either key or secretRef.', at('verify'), 'Give one of the two.');
  }
}

/**
 * Those outside the installation's own namespace. `parent` is the confinement of the App that declares this one: it throws
 * where a confined App would use another team's credentials that way.
 */
export function sourceSecretsOf({ value: { spec }, locate }: AppDeclaration, parent?: Confinement): ObjectRef[] {
  const homes = parent && homesOf(parent);
  return [spec.source?.secretRef, spec.source?.verify?.secretRef].flatMap((ref) => {
    if (ref && homes && !homes.includes(ref.namespace ?? '')) {
      const message = `The App that declares this one is confined, so this one may not use the Secret ${ref.name}.`;
      throw new SourceError(message, locate(['spec', 'source']), `Name one with the namespace ${homes.join(' or ')}.`);
    }
    return ref?.namespace ? { apiVersion: 'v1', kind: 'Secret', ...ref } : [];
  });
}

/** As in Flux, each key of the Secret that ends in `.pub` is a public key. */
async function keysOf({ key, secretRef }: NonNullable<Source['verify']>, { reach }: Remotes): Promise<string[]> {
  if (!secretRef) return [key as string];
  const { readSecret, secretAt } = await import('../remote/access.ts');
  const data = await readSecret(secretAt(secretRef, reach), reach);
  const keys = Object.entries(data).flatMap(([name, value]) => (name.endsWith('.pub') && value) || []);
  if (keys.length === 0) throw new SourceError(`The Secret ${secretRef.name} has no key that ends in .pub.`);
  return keys;
}
