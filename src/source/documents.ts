import type { FieldPath } from '../model/json.ts';
import { invalid, type Notice, type Position, type Problem } from '../model/problem.ts';
import type { Manifest } from '../model/repository.ts';
import { type Entry, parseFile } from './parsed-file.ts';
import { type Lines, lineFinder, normalizeLines } from './text.ts';
import { offsetOf } from './yaml/locate.ts';

export interface Documents {
  manifests: Manifest[];
  problems: Problem[];
  notices: Notice[];
}

/** An object of a file. It keeps the file's bytes, and no syntax tree, to say later where a field is. */
export function manifestOf(entry: Entry, file: string, lines: () => Lines): Manifest {
  const { apiVersion, kind, namespace, name, json, line, column, start, within = [], sensitive } = entry;
  const locate = (path: FieldPath): Position => {
    const { text, lineAt } = lines();
    return { file, ...lineAt(offsetOf(text, start, [...within, ...path])) };
  };
  return { apiVersion, kind, namespace, name, json, position: { file, line, column }, locate, sensitive };
}

/**
 * The objects in a renderer's output, read as those of a file are. Positions are lines of the output, under the
 * name `file`.
 */
export async function readDocuments(output: string, file: string, sensitive?: boolean): Promise<Documents> {
  const text = normalizeLines(output);
  const lines = { text, lineAt: lineFinder(text) };
  const { entries, problems, notices, encrypted } = await parseFile(text, file);
  if (encrypted) problems.push(invalid('The output holds a document that is still encrypted.', { file }));
  return {
    manifests: entries.map((entry) => ({ ...manifestOf(entry, file, () => lines), sensitive })),
    problems,
    notices,
  };
}
