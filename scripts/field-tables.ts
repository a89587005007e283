// The manual's tables of what trimtab does with each field of Flux's and Argo CD's objects.
import { argoTables, syncOptions } from '../src/source/interpret/argocd/fields.ts';
import type { Field } from '../src/source/interpret/fields.ts';
import { fluxTables } from '../src/source/interpret/flux/fields.ts';

const tables: Record<string, Field> = { ...fluxTables, ...argoTables, syncOptions };

function isPlain({ noEffect, refused, note, each, fields = {} }: Field): boolean {
  return !noEffect && !refused && !note && (!each || isPlain(each)) && Object.values(fields).every(isPlain);
}

/** Each field with its treatment. One that is honoured with all that is in it is not spelt out. */
function treatments(field: Field, path: string, seen: Map<Field, string>): [path: string, treatment: string][] {
  if (field.refused) return [[path, `Refused. ${field.refused}`]];
  if (field.noEffect) return [[path, `No effect. ${field.noEffect}`]];
  if (isPlain(field)) return [[path, 'Honoured.']];
  const same = field.each && seen.get(field.each);
  if (same) return [[path, `Each as \`${same}\`.`]];
  seen.set(field, path);
  const inner = Object.entries((field.each ?? field).fields ?? {}).flatMap(([name, below]) =>
    treatments(below, path ? `${path}.${name}` : name, seen),
  );
  if (!field.note) return inner;
  return [
    [path, field.note.startsWith('See ') ? field.note : `Honoured. ${field.note}`],
    ...inner.filter(([, treatment]) => treatment !== 'Honoured.'),
  ];
}

export function fieldTable(name: string): string {
  const table = tables[name];
  if (!table) throw new Error(`There is no table of fields for ${name}.`);
  const rows = new Map<string, string[]>();
  for (const [path, treatment] of treatments(table, '', new Map()))
    rows.set(treatment, [...(rows.get(treatment) ?? []), `\`${path}\``]);
  const rank = (treatment: string): number =>
    [/^Honoured\.$/, /^(Honoured|Each|See)/, /^No effect/, /^Refused/].findIndex((start) => start.test(treatment));
  const lines = [...rows]
    .sort(([one], [other]) => rank(one) - rank(other))
    .map(([treatment, paths]) => `| ${paths.join(', ')} | ${treatment} |`);
  return ['| Fields | Here |', '|---|---|', ...lines].join('\n');
}
