import { forbidsPruning, hiddenFromFlux, marksOn, mentionsOtherTools } from '../../model/foreign-annotations.ts';
import { cycleProblem, topologicalSort } from '../../model/graph.ts';
import { groupBy } from '../../model/group-by.ts';
import { parseJson } from '../../model/json.ts';
import { annotations, labels } from '../../model/names.ts';
import { describe, groupKindOf, type KubeObject, type ObjectMeta } from '../../model/object.ts';
import { invalid, messageOf, type Problem, type TrimtabError } from '../../model/problem.ts';
import { didYouMean } from '../../model/suggestion.ts';
import { type Phase, phasesOf, waveOf } from '../../model/sync-marks.ts';
import { checkIgnorable } from '../../ssa/ignored-fields.ts';
import { listIn } from '../../ssa/normalize.ts';
import type { FindDeclarations } from './declared-dependencies.ts';
import type { Desired } from './desired.ts';

/** What an object's `trimtab.dev/` annotations ask for. */
export interface Directives {
  /** Object keys. */
  dependsOn?: string[];
  /** The ids of the declarations that it depends on, and of their tasks. */
  follows?: string[];
  adoptFrom?: string;
  keep?: true;
  /** Set on a manifest that is a hook. */
  phases?: Phase[];
  /** Set on a manifest that has any annotation for hooks or waves. */
  wave?: number;
  /** The keys of the hooks that it depends on. */
  afterHooks?: string[];
}

/** By step id. With `partial`, modules may declare more objects than are given, so a missing dependency is no error. */
export function readDirectives(
  all: Desired[],
  partial: boolean,
  findDeclarations: FindDeclarations = () => [],
): { directives: Map<string, Directives>; problems: Problem[] } {
  const directives = new Map<string, Directives>();
  const problems: Problem[] = [];
  let byName: Map<string, Desired[]> | undefined;

  for (const desired of all.filter(
    ({ json, outline = json }) => /"trimtab\.|"controller":true/.test(outline) || mentionsOtherTools.test(outline),
  )) {
    const { metadata } = parseJson<KubeObject>(desired.outline ?? desired.json);
    const given = metadata.annotations ?? {};
    const complain = (annotation: string, message: string, remedy?: string): void => {
      const position = desired.locate?.(['metadata', 'annotations', annotation]) ?? desired.details.position;
      problems.push({ ...invalid(`${describe(desired.ref)}: ${message}`, position, remedy), target: desired.key });
    };
    checkSpelling(given, desired, complain);
    const controller = desired.rights ? undefined : metadata.ownerReferences?.find((owner) => owner.controller);
    if (controller) {
      const message = `${describe(desired.ref)} is made by ${controller.kind} ${controller.name}, and the two would fight over it.`;
      problems.push(invalid(message, desired.details.position, 'Remove it, or remove its ownerReferences.'));
    }
    const unapplied = hiddenFromFlux(marksOn(metadata));
    if (unapplied) {
      const message = `"${unapplied}: ${marksOn(metadata)[unapplied]}" kept it out of ordinary syncs, and trimtab would apply it.`;
      complain(unapplied, message, 'Remove the annotation, or list the file in .trimtabignore.');
    }
    if (!desired.rights && [labels.state, labels.stateOf].some((label) => metadata.labels?.[label] !== undefined)) {
      const position = desired.locate?.(['metadata', 'labels']) ?? desired.details.position;
      problems.push(
        invalid(`${describe(desired.ref)} has a label that is reserved for trimtab's state.`, position, 'Remove it.'),
      );
    }

    const follows: string[] = [];
    const dependsOn = listIn(given[annotations.dependsOn]).flatMap((reference) => {
      byName ??= groupBy(all, ({ ref }) => ref.name);
      const objects = resolve(reference, desired, byName);
      const declarations = objects.length > 0 ? [] : findDeclarations(reference, desired.ref.namespace);
      const [declaration, another] = declarations;
      if (declaration && !another) {
        follows.push(declaration.id, ...declaration.tasks);
        return declaration.objects;
      }
      const found = [...objects, ...declarations.map(({ spelling }) => spelling)];
      if (found.length > 1)
        complain(annotations.dependsOn, `"${reference}" fits ${found.join(' and ')}.`, 'Write one of those.');
      if (found.length === 0 && !partial) {
        const spellings = all.map(({ ref }) => [
          ref.kind,
          ref.namespace === desired.ref.namespace ? '' : ref.namespace,
          ref.name,
        ]);
        const remedy = didYouMean(
          reference,
          spellings.map((parts) => parts.filter(Boolean).join('/')),
        );
        const message = `it depends on "${reference}", which the repository does not declare.`;
        complain(annotations.dependsOn, message, remedy ?? 'Write Kind/name or Kind/namespace/name.');
      }
      return found.length === 1 ? found : [];
    });
    directives.set(desired.id, {
      dependsOn: dependsOn.length > 0 ? dependsOn : undefined,
      follows: follows.length > 0 ? follows : undefined,
      adoptFrom: given[annotations.adoptFrom],
      keep: isKept(metadata) || undefined,
      ...((!desired.module || desired.details.hasWaves) &&
        Object.keys(given).some(isSyncMark) && { phases: phasesOf(given), wave: waveOf(given) }),
    });
  }

  const { cycle } = topologicalSort([...directives.keys()], (id) => directives.get(id)?.dependsOn ?? []);
  if (cycle) {
    const first = all.find(({ id }) => id === cycle[0]);
    problems.push(cycleProblem(cycle, first?.locate?.(['metadata', 'annotations', annotations.dependsOn])));
  }
  // A hook's object may be long gone, so what depends on it waits for its run and not for its health.
  for (const one of directives.values()) {
    const hooks = one.dependsOn?.filter((key) => directives.get(key)?.phases);
    if (!hooks?.length) continue;
    Object.assign(one, { afterHooks: hooks, dependsOn: one.dependsOn?.filter((key) => !hooks.includes(key)) });
  }
  return { directives, problems };
}

const isSyncMark = (name: string): boolean =>
  /^(argocd\.argoproj\.io\/(hook|sync-wave)|helm\.sh\/hook(-weight)?)$/.test(name);

export function isKept(metadata: ObjectMeta): boolean {
  const given = marksOn(metadata);
  // On a live object the value has passed no check, and whoever typed one did not mean "delete".
  return (given[annotations.prune] ?? 'true') !== 'true' || forbidsPruning(given);
}

function checkSpelling(
  given: Record<string, string>,
  desired: Desired,
  complain: (annotation: string, message: string, remedy?: string) => void,
): void {
  const known: string[] = Object.values(annotations);
  // Modules put annotations of their own on what they generate.
  for (const name of desired.rights
    ? []
    : Object.keys(given).filter((key) => /^trimtab\./i.test(key) && !known.includes(key))) {
    const suggestion = didYouMean(
      name.split('/').at(-1) ?? '',
      known.map((one) => one.split('/')[1] ?? ''),
    );
    if (suggestion) complain(name, `trimtab has no annotation "${name}".`, suggestion.replace('"', '"trimtab.dev/'));
  }
  if (!['true', 'false', undefined].includes(given[annotations.prune])) {
    complain(
      annotations.prune,
      `${annotations.prune} must be "true" or "false".`,
      'Write it in quotes and lower case.',
    );
  }
  for (const pattern of listIn(given[annotations.ignore])) {
    try {
      checkIgnorable(pattern);
    } catch (error) {
      complain(annotations.ignore, messageOf(error), (error as TrimtabError).remedy);
    }
  }
}

/** `Kind/name` is in the same namespace or in none. The kind may be in any letter case, and may name its group. */
function resolve(reference: string, from: Desired, byName: Map<string, Desired[]>): string[] {
  const [kind = '', ...rest] = reference.split('/');
  const name = rest.pop() ?? '';
  const namespaces = rest.length > 0 ? [rest.join('/')] : [from.ref.namespace, undefined];
  const fitting = (byName.get(name) ?? []).filter(
    ({ ref }) =>
      namespaces.includes(ref.namespace) &&
      [ref.kind, groupKindOf(ref)].some((one) => one.toLowerCase() === kind.toLowerCase()),
  );
  const exact = fitting.filter(({ ref }) => groupKindOf(ref) === kind);
  return [...new Set((exact.length > 0 ? exact : fitting).map(({ key }) => key))];
}
