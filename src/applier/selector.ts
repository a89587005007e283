import picomatch from 'picomatch';
import type { Step } from '../model/plan.ts';
import { TrimtabError } from '../model/problem.ts';

/** A step, or an object with its labels. */
export type Selectable = Pick<Step, 'id' | 'target' | 'source' | 'module' | 'app' | 'operation'> & {
  labels?: Record<string, string>;
};

/**
 * Reads `--only`, and the selector of `trimtab health`. Terms are joined by commas and must all fit: `kind=`, `namespace=`, `name=`, `module=`, `app=`, any other
 * `label=value`, or a bare file, folder, step id, `Kind/name` or name. Values may be globs.
 */
export function parseSelector(selector: string): (subject: Selectable) => boolean {
  const terms = selector.split(',').map((term) => {
    const [, field, pattern = ''] = /^(?:([^=]+)=+)?(.*)$/s.exec(term.trim()) ?? [];
    if (pattern === '')
      throw new TrimtabError(`The selector "${selector}" lacks a value.`, 'Give one, or "*" for any.');
    const glob = pattern.replace(/^\.\/|\/$/g, '');
    const fits = picomatch(glob ? [glob, `${glob}/**`, `**/${glob}`, `**/${glob}/**`] : '**', {
      nocase: true,
      dot: true,
    });
    return (step: Selectable): boolean => valuesOf(step, field).some((value) => value && fits(value));
  });
  return (step) => terms.every((term) => term(step));
}

function valuesOf(
  { id, target, source, module, app, operation, labels }: Selectable,
  field: string | undefined,
): (string | undefined)[] {
  const { kind, namespace, name } = target;
  if (field === undefined)
    return [source?.replace(/:\d+$/, ''), id, `${kind}/${name}`, `${kind}/${namespace}/${name}`, app && `App/${app}`];
  const label = operation?.type === 'apply' ? operation.object.metadata.labels?.[field] : labels?.[field];
  // `app` is also a common label.
  if (field === 'app') return [app, label];
  return [
    new Map(Object.entries({ kind, namespace, name, module, source: source?.replace(/:\d+$/, '') })).get(field) ??
      label,
  ];
}
