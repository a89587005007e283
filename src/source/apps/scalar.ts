import { type Json, valueAt } from '../../model/json.ts';
import { TrimtabError } from '../../model/problem.ts';
import { Fault } from '../yaml/fault.ts';
import { parseYaml } from '../yaml/parse.ts';
import { resolvePlain } from '../yaml/scalars.ts';
import { envsubst, type Lookup } from './envsubst.ts';

// Flux prints each built object as YAML, substitutes in that text, and parses it again. So the quotes that the author
// wrote are gone, and those that go-yaml adds decide whether `${REPLICAS}` becomes a number. A value has no line end, so
// doing this for each string by itself gives the same.

const needsEscapes = /[^\n\x20-\x7e\x85\xa0-\ud7ff\ue000-\ufefe\uff00-\ufffd]| \n/;
const needsQuotes = /^([ #,[\]{}&*!|>'"%@`]|[-?:]( |$)|---|\.\.\.)|:( |$)| #| $/;

/** What a string of a manifest is after substitution. `isItem`: it stands in a list. */
export function substituteScalar(text: string, lookUp: Lookup, isItem: boolean): Json {
  const isBlock = text.includes('\n');
  const isDoubleQuoted = needsEscapes.test(text) || (isBlock && text.endsWith(' '));
  if (isBlock && !isDoubleQuoted) return envsubst(text, lookUp);
  const singleQuoted = (): string => `'${text.replaceAll("'", "''")}'`;
  const printed = isDoubleQuoted ? JSON.stringify(text) : needsQuotes.test(text) ? singleQuoted() : text;
  const result = envsubst(printed, lookUp);
  if (result === printed) return text;
  if (/^\w[\w./-]*$/.test(result)) return resolvePlain(result);
  const [document, another] = parseYaml(`${isItem ? '-' : 'key:'} ${result}`);
  if (document && !(document instanceof Fault) && !another)
    return valueAt(document.value, [isItem ? 0 : 'key']) ?? null;
  throw new TrimtabError(
    'After substitution the value is no valid YAML.',
    'Put quotes into the variable\'s value, or write the field as a block with "|".',
  );
}
