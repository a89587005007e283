import { parseJson } from '../model/json.ts';
import { type KubeObject, keyOf, refOf } from '../model/object.ts';
import type { Step } from '../model/plan.ts';
import { formatPosition } from '../model/problem.ts';
import type { Manifest, Repository } from '../model/repository.ts';
import { settingsOf } from '../model/settings.ts';
import { fromManifest } from './desired/desired.ts';
import { Definitions } from './desired/kinds.ts';
import { shown } from './diff/display.ts';
import type { ManifestOptions } from './module.ts';
import type { ModuleEntry } from './module-entry.ts';
import type { Diagnostics } from './planning.ts';
import { declaredFor } from './validate.ts';

/** A manifest that is fit to be shown, with what a selector can ask about it. */
export interface Rendered extends Pick<Step, 'id' | 'target' | 'source' | 'module' | 'app'> {
  labels?: Record<string, string>;
  object: KubeObject;
}

const makeNothing = ['App', 'Health'];

/** The repository's manifests and those that its declarations stand for, with every secret value masked. */
export async function renderRepository(
  repository: Repository,
  modules: ModuleEntry[],
  options: ManifestOptions,
): Promise<{ objects: Rendered[] } & Required<Diagnostics>> {
  const settings = settingsOf(repository.installation.value);
  const inUse = modules.filter(({ kinds }) => repository.declarations.some(({ kind }) => kinds.includes(kind)));
  const ofModules = await Promise.all(
    inUse.map(async (entry) => {
      const [module, declared] = [await entry.load(), declaredFor(entry, repository, settings)];
      const problems = (await module.validate?.(declared)) ?? [];
      const rendered = problems.length === 0 ? await module.manifests?.(declared, options) : undefined;
      const leftOut = (
        rendered || problems.length > 0 || entry.kinds.some((kind) => makeNothing.includes(kind))
          ? []
          : declared.declarations
      ).map(({ kind, name, position }) => ({
        message: `${kind} ${name} is left out: only a plan shows what it makes.`,
        position,
      }));
      return { module: entry.name, ...(rendered ?? { manifests: [], problems, notices: leftOut }) };
    }),
  );
  const all = [{ module: undefined, manifests: repository.manifests }, ...ofModules];
  const definitions = new Definitions(all.flatMap(({ manifests }) => manifests.map(fromManifest)));
  const placed = (manifest: Manifest): string | undefined => {
    const isNamespaced = definitions.isNamespaced(manifest);
    return isNamespaced === false
      ? undefined
      : (manifest.namespace ?? (isNamespaced ? settings.defaultNamespace : undefined));
  };
  return {
    objects: all.flatMap(({ module, manifests }) =>
      manifests.map((one) => ({ ...renderedOf(one, placed(one)), module })),
    ),
    problems: [...(repository.problems ?? []), ...ofModules.flatMap(({ problems }) => problems)],
    notices: [...repository.notices, ...ofModules.flatMap(({ notices }) => notices)],
  };
}

function renderedOf(manifest: Manifest, namespace: string | undefined): Rendered {
  const { secrecy, secretFields } = fromManifest(manifest);
  const written = parseJson<KubeObject>(manifest.json);
  const only = secretFields && { secretFields, annotations: written.metadata.annotations };
  const visible = secrecy === 'none' ? written : (shown('new', written, undefined, secrecy, only) as KubeObject);
  const { apiVersion, kind, name, position } = manifest;
  const metadata = { ...visible.metadata, name, namespace };
  const object = Object.assign({ apiVersion, kind, metadata }, visible, { metadata });
  const target = refOf(object);
  const source = formatPosition({ ...position, column: undefined });
  return { id: keyOf(target), target, source, app: manifest.app, labels: metadata.labels, object };
}
