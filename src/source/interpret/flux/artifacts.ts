import { type FieldPath, sameJson } from '../../../model/json.ts';
import { foldersMatching } from '../../tree/glob.ts';
import { type FluxObject, read } from './catalog.ts';
import type { Estate } from './estate.ts';
import type { Content, Use } from './sources.ts';

type Generator = FluxObject<'ArtifactGenerator'>;
type Resolve = (use: Use, estate: Estate) => Promise<Content>;

/** What a `pathPattern` has captured for one folder. */
type Captures = Record<string, string>;

const capture = /\{(\w+)\}/g;

/** An ExternalArtifact, as the ArtifactGenerator that makes it describes it. */
export async function findArtifact(use: Use, namespace: string, estate: Estate, resolve: Resolve): Promise<Content> {
  const { user, path, ref } = use;
  const generators = estate.catalog
    .all('ArtifactGenerator')
    .filter((one) => (one.namespace ?? namespace) === namespace);
  for (const generator of generators.map((document) => read('ArtifactGenerator', document))) {
    const sourceOf = (address: string, at: FieldPath): Promise<Content> => {
      const index = generator.spec.sources.findIndex(({ alias }) => address.startsWith(`@${alias}/`));
      const source =
        generator.spec.sources[index] ??
        generator.refuse(at, 'It starts with no alias of sources.', 'Write it like "@ALIAS/path".');
      if (source.kind === 'ExternalArtifact')
        generator.refuse(['sources', index], 'An artifact cannot be made from another.', 'Copy from its sources.');
      return resolve({ user: generator, path: ['sources', index], ref: source }, estate);
    };
    for (const captures of await capturesOf(generator, sourceOf, estate)) {
      const index = generator.spec.artifacts.findIndex(({ name }) => fill(name, captures).toLowerCase() === ref.name);
      if (index >= 0) return contentOf(generator, index, captures, sourceOf);
    }
  }
  const what = `ArtifactGenerator that makes ${user.quote(`${namespace}/${ref.name}`)}`;
  return user.missing(path, what, 'Commit it, or name a GitRepository or an OCIRepository.');
}

function fill(text: string, captures: Captures): string {
  return text.replace(capture, (whole, name) => captures[name] ?? whole);
}

const withoutAlias = (address: string): string => address.replace(/^@[^/]*\//, '');

async function capturesOf(
  generator: Generator,
  sourceOf: (address: string, at: FieldPath) => Promise<Content>,
  { treeOf }: Estate,
): Promise<Captures[]> {
  const { pathPattern } = generator.spec;
  if (!pathPattern) return [{}];
  const tree = await treeOf((await sourceOf(pathPattern, ['pathPattern'])).source, { user: generator.document });
  const pattern = withoutAlias(pathPattern).replace(/\/$/, '');
  const escaped = pattern.replace(/[.+^$()|[\]\\?]/g, '\\$&').replaceAll('*', '[^/]*');
  const names = [...pattern.matchAll(capture)].map(([, name]) => name);
  const expression = new RegExp(`^${escaped.replace(capture, '([^/]+)').replace(/[{}]/g, '\\$&')}$`);
  return foldersMatching(tree, pattern.replace(capture, '*')).map((folder) =>
    Object.fromEntries(names.map((name, index) => [name, expression.exec(folder)?.[index + 1] ?? ''])),
  );
}

async function contentOf(
  generator: Generator,
  index: number,
  captures: Captures,
  sourceOf: (address: string, at: FieldPath) => Promise<Content>,
): Promise<Content> {
  let first: Content | undefined;
  const copy: NonNullable<Content['copy']> = [];
  for (const [step, { from, to, exclude, strategy }] of (generator.spec.artifacts[index]?.copy ?? []).entries()) {
    const at = ['artifacts', index, 'copy', step];
    const content = await sourceOf(from, [...at, 'from']);
    first ??= content;
    if (!sameJson(content.source, first.source))
      generator.refuse(at, 'An artifact cannot copy from two sources.', 'Make one of each, or use a remote base.');
    if (strategy === 'Extract')
      generator.refuse([...at, 'strategy'], 'Archives are not unpacked.', 'Commit the files in it.');
    if (!to.startsWith('@artifact/'))
      generator.refuse([...at, 'to'], 'It does not start with "@artifact/".', 'Write it like "@artifact/base/".');
    copy.push({
      from: withoutAlias(fill(from, captures)),
      to: withoutAlias(fill(to, captures)) || './',
      exclude: exclude?.map((pattern) => fill(pattern, captures)),
      merge: strategy === 'Merge' || undefined,
    });
  }
  if (!first) return generator.refuse(['artifacts', index], 'It copies nothing.', 'Give it an entry in copy.');
  return { source: first.source, notices: first.notices, copy };
}
