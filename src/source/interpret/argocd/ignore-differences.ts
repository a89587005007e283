import type { ChartSpec } from '../context.ts';
import { unlessEmpty } from '../foreign.ts';
import type { Application } from './environment.ts';

const key = String.raw`[A-Za-z_]\w*`;
const quoted = String.raw`"[^"\\\],']+"`;
/** `.a`, `."a.b"`, `["a.b"]`, `[0]`, or `[]` with or without a `select` of one key's value. */
const step = new RegExp(
  String.raw`\s*(?:\|\s*)?(?:\.(${key})|\.(${quoted})|\.?\[(${quoted}|\d+)\]|\.?\[\]\??(?:\s*\|\s*select\(\s*\.(${key})\s*==\s*(${quoted})\s*\))?)\??`,
  'gy',
);

/** A jq expression as a path of `trimtab.dev/ignore`. Undefined if it does more than walk down. */
export function pathOfJq(expression: string): string | undefined {
  const text = expression.trim();
  const steps = [...text.matchAll(step)];
  if (!text || steps.map(([whole]) => whole).join('') !== text) return undefined;
  const parts = steps.map(([, name, dotted, bracketed, field, value]) =>
    name ? `.${name}` : `[${dotted ?? bracketed ?? (field ? `${field}=${value}` : '*')}]`,
  );
  return parts.join('').replace(/^\./, '');
}

/** Argo CD matches a group and a kind as globs, and a name and a namespace exactly. */
function patternOf(text: string | undefined): string | undefined {
  return text
    ? text
        .replace(/[.+^$(){}|[\]\\]/g, '\\$&')
        .replaceAll('*', '.*')
        .replaceAll('?', '.')
    : undefined;
}

export function ignoreOf(application: Application): ChartSpec['ignore'] {
  const rules = (application.spec.ignoreDifferences ?? []).map((rule, index) => {
    const { group, kind, name, namespace, jsonPointers = [], jqPathExpressions = [] } = rule;
    const paths = jqPathExpressions.map(
      (expression, at) =>
        pathOfJq(expression) ??
        application.refuse(
          ['ignoreDifferences', index, 'jqPathExpressions', at],
          'This jq expression is more than a path.',
          'Use only keys, [], indexes and select(.key == "text"), or write jsonPointers.',
        ),
    );
    return {
      target: {
        group: patternOf(group) ?? '^$',
        kind: patternOf(kind),
        name: patternOf(name),
        namespace: patternOf(namespace),
      },
      // The server keeps a status, and the rest of the metadata, to itself.
      fields: [...jsonPointers, ...paths].filter(
        (path) => !/^\/?(status|metadata[./](?!labels|annotations)\w+)([./[]|$)/.test(path),
      ),
    };
  });
  return unlessEmpty(rules.filter(({ fields }) => fields.length > 0));
}
