import { groupBy } from '../../../model/group-by.ts';
import { isJsonObject, type JsonObject, sameJson, valueAt } from '../../../model/json.ts';
import { merged } from '../../../model/merge-patch.ts';
import type { KubeObject, ObjectMeta } from '../../../model/object.ts';
import type { Manifest } from '../../../model/repository.ts';
import { matchesSelector } from '../../../model/selector.ts';
import { metadataErrors } from '../../identity.ts';
import { appName, type Context, type Source } from '../context.ts';
import { type Translation, within } from '../outcome.ts';
import { argoNamespace } from './application.ts';
import { parametersOf } from './generators.ts';
import { countGenerated } from './set-limits.ts';
import { type ApplicationSet, fill } from './templates.ts';

export function setAppName(set: { name: string; namespace?: string }): string {
  return `${appName(set, argoNamespace)}.set`;
}

/** An App for the set, which follows its git generator's source and declares its Applications. */
export async function translateApplicationSet(set: ApplicationSet, given: Context): Promise<Translation> {
  const { generators, syncPolicy = {} } = set.spec;
  if (syncPolicy.applicationsSync === 'create-only' || syncPolicy.applicationsSync === 'create-delete') {
    const message = 'This policy is not supported: trimtab always updates the Applications to what git gives.';
    set.refuse(['syncPolicy', 'applicationsSync'], message, 'Commit the differences, and write create-update or sync.');
  }
  const name = setAppName(set);
  let followed: Source | undefined;
  const treeOf: Context['treeOf'] = (source, { user }) => {
    followed ??= source;
    return given.treeOf(source, { user, app: sameJson(source, followed) ? name : undefined });
  };

  const applications: Manifest[] = [];
  for (const [index, generator] of generators.entries()) {
    const all = await parametersOf(generator, { set, path: ['generators', index], context: { ...given, treeOf } });
    countGenerated(set, 'applications', all.length, ['generators', index]);
    const own = (generator.list ?? generator.git ?? generator.matrix)?.template ?? {};
    const whole = {
      template: merged(set.spec.template, withoutEmpty(own)),
      templatePatch: set.spec.templatePatch ?? '',
    };
    for (const { template, templatePatch } of await fill(set, whole, [], all)) {
      const patch = templatePatch.trim() ? (set.parse(templatePatch, ['templatePatch']) ?? {}) : {};
      if (!isJsonObject(patch))
        return set.refuse(['templatePatch'], 'It holds no map.', 'Write a part of an Application.');
      applications.push(applicationOf(set, merged(template, patch), valueAt(template, ['spec', 'project'])));
    }
  }
  const twice = [...groupBy(applications, ({ name }) => name).values()].find(({ length }) => length > 1)?.[0];
  if (twice)
    set.refuse(
      ['template', 'metadata', 'name'],
      `Two Applications are named ${set.quote(twice.name)}.`,
      'Put a parameter that differs into the name.',
    );

  const keeps = syncPolicy.applicationsSync === 'create-update';
  const app = set.declare(
    'App',
    { name },
    { source: followed, prune: keeps ? false : undefined },
    { source: ['generators'] },
  );
  return { documents: [app, ...applications.map((one) => within(name, one))] };
}

/** A generator's template must have the required fields, so people write them empty. */
function withoutEmpty(map: JsonObject): JsonObject {
  const entries = Object.entries(map).map(
    ([key, value]) => [key, isJsonObject(value) ? withoutEmpty(value) : value] as const,
  );
  return Object.fromEntries(
    entries.filter(([, value]) => value && (typeof value !== 'object' || Object.keys(value).length > 0)),
  );
}

function applicationOf(set: ApplicationSet, { metadata: written, spec }: JsonObject, project: unknown): Manifest {
  const metadata = { ...(isJsonObject(written) ? written : {}), namespace: set.namespace } as ObjectMeta;
  if (!metadata.finalizers?.length && !set.spec.syncPolicy?.preserveResourcesOnDeletion)
    metadata.finalizers = ['resources-finalizer.argocd.argoproj.io'];
  // As in Argo CD, a patch cannot change the project.
  const object: KubeObject = {
    apiVersion: 'argoproj.io/v1alpha1',
    kind: 'Application',
    metadata,
    spec: isJsonObject(spec) ? { ...spec, project } : spec,
  };
  const [error] = metadataErrors(object as JsonObject);
  if (error) set.refuse(['template', ...error.path], error.message, error.remedy ?? 'Correct the template.');
  if (!/^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$/.test(metadata.name))
    set.refuse(
      ['template', 'metadata', 'name'],
      `${set.quote(metadata.name)} cannot name an Application.`,
      'Check that the generator gives each parameter.',
    );
  return set.manifest(object, (path) => set.locate(['template', ...path]));
}

/** The step of a `RollingSync` that an Application is in. Undefined if it is in none. */
export function rolloutStepOf(
  { spec: { strategy } }: ApplicationSet,
  labels: ObjectMeta['labels'],
): number | undefined {
  const steps = strategy?.type === 'RollingSync' ? (strategy.rollingSync?.steps ?? []) : [];
  const index = steps.findIndex(({ matchExpressions }) => matchesSelector({ matchExpressions }, labels));
  return index < 0 ? undefined : index;
}
