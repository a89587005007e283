import type { Document } from 'yaml';
import type { Json } from '../../model/json.ts';
import { limits } from '../limits.ts';
import { SourceError } from '../source-error.ts';
import { lineFinder } from '../text.ts';
import { Fault, syntaxFault } from './fault.ts';
import { syntaxTrees } from './syntax.ts';
import { type RepeatedKey, ValueReader } from './values.ts';

export interface YamlDocument {
  value: Json;
  /** Where the document starts, and where its first key does. */
  start: number;
  offset: number;
  repeatedKeys: RepeatedKey[];
}

/** Each document of a YAML or JSON text with `\n` line ends, or what is wrong with it. Empty ones are left out. */
export function* parseYaml(text: string): Generator<YamlDocument | Fault> {
  const reader = new ValueReader();
  try {
    for (const tree of syntaxTrees(text)) {
      const document = documentOf(tree, text, reader);
      if (document instanceof Fault || document.value !== null) yield document;
    }
  } catch (error) {
    yield asFault(error);
  }
}

function documentOf(
  { errors, contents, range }: Document.Parsed,
  text: string,
  reader: ValueReader,
): YamlDocument | Fault {
  if (errors[0]) return syntaxFault(errors[0], text, range[0], range[2]);
  try {
    const value = reader.read(contents);
    const start = range[0] && text.lastIndexOf('\n', range[0] - 1) + 1;
    return { value, start, offset: contents?.range[0] ?? start, repeatedKeys: reader.repeatedKeys };
  } catch (error) {
    return asFault(error);
  }
}

function asFault(error: unknown): Fault {
  if (error instanceof Fault) return error;
  throw error;
}

/** The documents of a text that must have no fault. */
export function soundDocuments(text: string, file: string): YamlDocument[] {
  const documents: YamlDocument[] = [];
  for (const document of parseYaml(text)) {
    if (!(document instanceof Fault)) documents.push(document);
    else throw new SourceError(document.message, { file, ...lineFinder(text)(document.offset) }, document.remedy);
  }
  return documents;
}

export function allValues(text: string, file: string): Json[] {
  return soundDocuments(text, file).map(({ value }) => value);
}

/** The document of a file that may hold no more than one. */
export function onlyDocument(text: string, file: string): YamlDocument | undefined {
  const [first, second] = soundDocuments(text, file);
  if (second) throw new SourceError('The file must hold one document.', { file, ...lineFinder(text)(second.offset) });
  return first;
}

const deepLine = new RegExp(`^[ ?-]{${limits.nesting}}`, 'm');

/** For a text that goes to a program with no limits of its own. It is parsed only if it could be past ours. */
export function checkLimits(text: string, file: string): void {
  const hasAliases = /(^|[\s[{,:])&\S/.test(text) && /(^|[\s[{,:])\*\S/.test(text);
  const hasManyBrackets = text.split(/[[{]/, limits.nesting).length === limits.nesting;
  if (hasAliases || hasManyBrackets || deepLine.test(text)) soundDocuments(text, file);
}
