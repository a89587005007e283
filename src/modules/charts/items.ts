import { isDefinition } from '../../model/defined-kinds.ts';
import { digestText } from '../../model/digest.ts';
import { parseJson } from '../../model/json.ts';
import { annotations } from '../../model/names.ts';
import { type KindRef, type KubeObject, keyOf, type ObjectMeta, refOf } from '../../model/object.ts';
import type { Position } from '../../model/problem.ts';
import { runsToCompletion } from '../../planner/hooks/hook.ts';
import { translateArgoHook } from './argocd-hooks.ts';
import { markGenerated } from './generated/only-copy.ts';
import { fill, patternOf } from './generated/pattern.ts';
import type { LoadedRelease, Rendered } from './render.ts';
import { positionOf } from './run-helm.ts';

/** An object of a release. */
export interface ReleaseObject {
  key: string;
  object: KubeObject;
  again?: KubeObject;
  live?: KubeObject;
  /** For a hook that is due: the object that now has its name. */
  occupant?: ObjectMeta;
  position: Position;
  sensitive: boolean;
  /** Absent, any field of a sensitive object may be secret. */
  secretFields?: string[];
  /** For a CRD: all of it. `object` then lacks the schemas, which can be megabytes. */
  json?: string;
  /** It comes from a crds/ folder. */
  isDefinition: boolean;
  /** The events that it is a hook for. */
  events?: string[];
}

export interface Naming {
  isNamespaced(kind: KindRef): boolean;
  revision: number;
}

export function itemsOf(
  release: LoadedRelease,
  rendered: Rendered[],
  { isNamespaced, revision }: Naming,
): ReleaseObject[] {
  const renames = generatedNames(rendered, release.id, revision);
  const objectOf = (json: string): KubeObject => {
    const object = parseJson<KubeObject>(renames.reduce((text, [from, to]) => text.replaceAll(from, to), json));
    if (isNamespaced(object)) object.metadata.namespace ||= release.namespace;
    else delete object.metadata.namespace;
    release.output?.addMetadata(object);
    if (release.spec.argocdAnnotations) translateArgoHook(object);
    if (!helmList(object, 'hook')) release.output?.markIgnored(object);
    return object;
  };
  const skipped = [...(release.spec.skipHooks ?? []), ...(release.spec.deleteHooks === 'skip' ? ['delete'] : [])];
  const isEnabled = (event: string): boolean => !skipped.some((occasion) => event.endsWith(`-${occasion}`));
  return rendered.map(({ json, again, template, sensitive: hasSecrets, secretFields: fields }) => {
    const object = objectOf(json);
    const isPatched = release.output?.isSecretlyPatched(object) ?? false;
    const [sensitive, secretFields] = [hasSecrets || isPatched, isPatched ? undefined : fields];
    const isDefinition = /^(charts\/[^/]+\/)*crds\//.test(template);
    if (isDefinition || helmList(object, 'resource-policy')?.includes('keep')) {
      object.metadata.annotations = { [annotations.prune]: 'false', ...object.metadata.annotations };
    }
    const position = positionOf(release, template) ?? release.declaration.position;
    const events = isDefinition ? undefined : helmList(object, 'hook')?.filter(isEnabled);
    const second = again ? objectOf(again) : undefined;
    if (second && !events) markGenerated(object, second);
    return {
      key: keyOf(refOf(object)),
      object,
      again: second,
      position,
      sensitive,
      secretFields,
      isDefinition,
      events,
    };
  });
}

export function helmList({ metadata }: KubeObject, annotation: string): string[] | undefined {
  return metadata.annotations?.[`helm.sh/${annotation}`]?.split(',').map((word) => word.trim().toLowerCase());
}

/** An object that outlives its release, or may exist before it, does not show whether the release is installed. */
export function provesInstalled(item: ReleaseObject): boolean {
  return isOwn(item) && item.object.metadata.annotations?.[annotations.prune] !== 'false';
}

/** Neither a hook, nor something that releases share. */
export function isOwn({ object, events }: ReleaseObject): boolean {
  return !events && !isDefinition(object) && object.kind !== 'Namespace';
}

/** A generated name becomes a fixed one, also where others refer to it. A Job gets a new one for each revision. */
function generatedNames(rendered: Rendered[], release: string, revision: number): [from: string, to: string][] {
  return rendered.flatMap(({ json, again, template }) => {
    if (!again) return [];
    const [first, second] = [parseJson<KubeObject>(json), parseJson<KubeObject>(again)];
    const names = [first.metadata.name, second.metadata.name] as const;
    if (names[0] === names[1]) return [];
    const pattern = patternOf(...names);
    const seed = digestText([release, template, ...pattern.fixed, runsToCompletion(first) ? revision : ''].join(' '));
    const name = fill(
      pattern,
      pattern.generated.map(({ length }) => `x${seed}`.slice(0, Math.max(length, 5))),
    );
    return names.map((from): [string, string] => [from, name]);
  });
}
