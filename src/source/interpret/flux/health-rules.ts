import { sameJson } from '../../../model/json.ts';
import { groupOf } from '../../../model/object.ts';
import { formatPosition, type Notice } from '../../../model/problem.ts';
import type { Manifest } from '../../../model/repository.ts';
import type { ValueOf } from '../fields.ts';
import type { Foreign } from '../foreign.ts';
import type { healthCheckExprs } from './fields.ts';

type Check = ValueOf<typeof healthCheckExprs>[number];
export type WithChecks = Foreign<{ healthCheckExprs?: Check[] }>;

/** Flux makes a variable of each field at the top of the object. */
const variables = /(?<![.\w'"])(apiVersion|kind|metadata|spec|status|data)\b/g;

/** A macro over a list of one is the only way that CEL has to give a value a name. */
function overObject(expression: string): string {
  const used = new Set(expression.match(variables));
  return [...used].reduce((inner, name) => `[object.${name}].all(${name}, ${inner})`, `(${expression.trim()}\n)`);
}

export function healthSpec({ apiVersion, kind, current, inProgress, failed }: Check): object {
  const group = groupOf(apiVersion);
  return {
    kinds: [{ apiVersion: group ? `${group}/*` : apiVersion, kind: kind || '*' }],
    // Flux asks `inProgress` first.
    failed: failed && (inProgress ? `!${overObject(inProgress)} && ` : '') + overObject(failed),
    progressing: inProgress && overObject(inProgress),
    healthy: overObject(current),
  };
}

/** One rule for each kind, since a kind is judged alike wherever its objects are. */
export function healthRules(objects: WithChecks[]): { documents: Manifest[]; notices: Notice[] } {
  const rules = new Map<string, { document: Manifest; spec: object }>();
  const notices: Notice[] = [];
  for (const object of objects) {
    for (const [index, check] of (object.spec.healthCheckExprs ?? []).entries()) {
      const at = ['healthCheckExprs', index];
      const name = ['flux', check.kind, groupOf(check.apiVersion)].filter(Boolean).join('.').toLowerCase();
      const [spec, first] = [healthSpec(check), rules.get(name)];
      const origins = {
        kinds: at,
        healthy: [...at, 'current'],
        progressing: [...at, 'inProgress'],
        failed: [...at, 'failed'],
      };
      if (!first) rules.set(name, { spec, document: object.declare('Health', { name }, spec, origins) });
      else if (!sameJson(first.spec, spec)) {
        const where = formatPosition(first.document.locate(['spec', 'kinds']));
        notices.push(
          object.notice(at, `A kind has one health rule, so the expressions at ${where} are used for these.`),
        );
      }
    }
  }
  return { documents: [...rules.values()].map(({ document }) => document), notices };
}
