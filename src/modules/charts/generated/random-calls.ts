import type { DefinedKind } from '../../../model/defined-kinds.ts';
import { type ChartFiles, everyFile } from '../../../source/remote/helm/archive.ts';
import type { Template } from '../chart/template.ts';

/*
 * helm's random functions take no seed. So in a copy of the chart each call hands its result to trimtab by a `lookup`,
 * and goes on with the answer: that result, or the value that the release already has in its place.
 */

export const randomValueKind: DefinedKind = {
  apiVersion: 'trimtab.dev/v1',
  kind: 'RandomValue',
  plural: 'randomvalues',
  namespaced: false,
};

const withLength = ['randAlphaNum', 'randAlpha', 'randAscii', 'randNumeric', 'randBytes'];
const action = /\{\{.*?\}\}/gs;
const textOrCall = new RegExp(
  String.raw`"(?:\\.|[^"\\])*"|\x60[^\x60]*\x60|(?<![.$\w])(${withLength.join('|')}|uuidv4)\b`,
  'g',
);

const { apiVersion, kind } = randomValueKind;
const helpers = [...withLength.map((name) => [name, `${name} .`]), ['uuidv4', 'uuidv4']]
  .map(
    ([name, call]) =>
      `{{ define "trimtab.${name}" }}{{ (lookup "${apiVersion}" "${kind}" "" (printf "x%x" (${call}))).value }}{{ end }}`,
  )
  .join('\n');

/** `include` takes one argument, as those functions do, so it fits wherever they stood, also in a pipeline. */
export function redirectCalls(template: string): string {
  return template.replace(action, (text) =>
    text.replace(textOrCall, (found, name?: string) => {
      if (!name) return found;
      return name === 'uuidv4' ? `(include "trimtab.${name}" 0)` : `include "trimtab.${name}"`;
    }),
  );
}

/** The chart, unpacked, with its calls redirected. Undefined if it makes none. */
export async function withCallsRedirected(chart: ChartFiles): Promise<ChartFiles | undefined> {
  const files: ChartFiles = new Map([['templates/_trimtab.tpl', Buffer.from(helpers)]]);
  let hasCalls = false;
  for await (const [path, bytes] of everyFile(chart)) {
    // These files are written to disk, and an archive can name any path.
    if (path.split('/').includes('..')) return undefined;
    const text = /(^|\/)templates\//.test(path) ? bytes.toString('latin1') : '';
    const redirected = redirectCalls(text);
    hasCalls ||= redirected !== text;
    files.set(path, redirected === text ? bytes : Buffer.from(redirected, 'latin1'));
  }
  return hasCalls ? files : undefined;
}

/** Answers the nth call of each run with `given.get(n)`, and notes in `calls` which call made each value. */
export function answeringCalls(
  template: Template,
  given: ReadonlyMap<number, string>,
  calls: Map<string, number>,
): Template {
  return (values, options) => {
    let count = 0;
    return template(values, {
      ...options,
      async ask(query) {
        if (query.kind !== kind) return options?.ask?.(query) ?? [];
        const [name = '', call] = [query.name, count++];
        const made = Buffer.from(name.slice(1), 'hex').toString();
        calls.set(made, call);
        return [{ apiVersion, kind, metadata: { name }, value: given.get(call) ?? made }];
      },
    });
  };
}
