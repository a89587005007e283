import { canonicalJson, type FieldPath, parseJson } from '../../model/json.ts';
import { annotations } from '../../model/names.ts';
import type { KubeObject } from '../../model/object.ts';
import type { Position } from '../../model/problem.ts';
import type { Manifest } from '../../model/repository.ts';
import { isDeclaration } from '../declarations.ts';
import { problemOf, SourceError } from '../source-error.ts';
import type { AppDeclaration } from './context.ts';

/** Writes onto each document what the App says of all of them, and that it is the App's. */
export async function markDocuments(app: AppDeclaration, manifests: Manifest[]): Promise<Manifest[]> {
  const { commonLabels, commonAnnotations, defaultNamespace, ignore } = app.value.spec;
  const ignoredIn = ignore?.length ? await ignoredFields(app) : undefined;
  const edited = (manifest: Manifest): string => {
    const declares = isDeclaration(manifest);
    const fillsIn = declares && defaultNamespace && !manifest.namespace;
    if (!commonLabels && !commonAnnotations && !ignoredIn && !fillsIn) return manifest.json;
    const object = parseJson<KubeObject>(manifest.json);
    const { metadata } = object;
    if (fillsIn) metadata.namespace = defaultNamespace;
    if (commonLabels) metadata.labels = { ...metadata.labels, ...commonLabels } as Record<string, string>;
    if (commonAnnotations)
      metadata.annotations = { ...metadata.annotations, ...commonAnnotations } as Record<string, string>;
    const fields = (!declares && ignoredIn?.(object)) || [];
    if (fields.length > 0) {
      const all = [metadata.annotations?.[annotations.ignore] ?? [], fields].flat();
      metadata.annotations = { ...metadata.annotations, [annotations.ignore]: all.join(', ') };
    }
    return canonicalJson(object);
  };
  const isSecretlyMarked = app.sensitive && (commonLabels || commonAnnotations);
  // With a spread, V8 would give each of these objects a hidden class of its own.
  const inApp = ({ file, line, column }: Position): Position => ({ file, line, column, app: app.name });
  return manifests.map((manifest) =>
    Object.assign({}, manifest, isSecretlyMarked && { sensitive: true, secretFields: undefined }, {
      app: app.name,
      // Only the cluster knows whether the kind has namespaces, and the planner drops this where it has none.
      namespace: manifest.namespace ?? defaultNamespace,
      json: edited(manifest),
      position: inApp(manifest.position),
      locate: (path: FieldPath) => inApp(manifest.locate(path)),
    }),
  );
}

async function ignoredFields({ value: { spec }, locate }: AppDeclaration): Promise<(object: KubeObject) => string[]> {
  const { selectorOf } = await import('../../model/patch-target.ts');
  const rules = (spec.ignore ?? []).map(({ target, fields }, index) => {
    try {
      return { selects: selectorOf(target, spec.defaultNamespace), fields };
    } catch (error) {
      const { message, remedy } = problemOf(error);
      throw new SourceError(`ignore[${index}]: ${message}`, locate(['spec', 'ignore', index]), remedy);
    }
  });
  return (object) => rules.flatMap(({ selects, fields }) => (selects(object) ? fields : []));
}
