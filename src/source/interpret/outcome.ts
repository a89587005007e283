import { parseJson, valueAt } from '../../model/json.ts';
import { declarationApiVersion } from '../../model/names.ts';
import { describe } from '../../model/object.ts';
import { formatPosition, invalid, type Notice, type Problem } from '../../model/problem.ts';
import type { Manifest } from '../../model/repository.ts';
import { NotDownloaded } from '../source-error.ts';
import { pathFromRoot } from '../tree/paths.ts';
import { isInside } from '../tree/tree.ts';
import { problemsOf, Refusal } from './foreign.ts';

/** What one of another tool's objects stands for. */
export interface Translation {
  documents: Manifest[];
  /** To be made unless something else declares them. */
  namespaces?: Manifest[];
  notices?: Notice[];
  problems?: Problem[];
}

/** The same document as a part of an App that has not built it. */
export function within(app: string, document: Manifest): Manifest {
  const locate: Manifest['locate'] = (path) => ({ ...document.locate(path), app });
  return { ...document, app, position: { ...document.position, app }, locate };
}

export function joined(all: Translation[]): Required<Translation> {
  return {
    documents: all.flatMap(({ documents }) => documents),
    namespaces: all.flatMap(({ namespaces = [] }) => namespaces),
    notices: all.flatMap(({ notices = [] }) => notices),
    problems: all.flatMap(({ problems = [] }) => problems),
  };
}

export interface Attempt {
  /** The App that the object stands for. Without one, its faults are those of the App that declares it. */
  app?: string;
  /** Where the object names the folder that it reads. */
  pathField?: (string | number)[];
  /** The Installation's folder. */
  folder: string;
  /** Some source has not been downloaded, and may declare what seems to be missing. */
  isPartial: boolean;
}

/** Turns what a translation throws into the problems of one App. */
export async function attempt(
  document: Manifest,
  { app, pathField, folder, isPartial }: Attempt,
  translate: () => Promise<Translation>,
): Promise<Translation> {
  try {
    return await translate();
  } catch (error) {
    const found = problemsOf(error, document.position);
    const documents = app && pathField ? claimOf(document, app, pathField, folder) : [];
    if (error instanceof NotDownloaded || (isPartial && error instanceof Refusal && error.isUnresolved)) {
      const notices = found.map(({ message, position }) => ({
        message: `${describe(document)} is left out. ${message}`,
        position,
      }));
      // Others may depend on it.
      return { documents: app && documents.length === 0 ? [appOf(document, app, {})] : documents, notices };
    }
    return { documents, problems: found.map((problem) => ({ ...problem, app: app ?? document.app })) };
  }
}

const claims = new WeakSet<Manifest>();

/** Whether an App stands only for the folder of an object that could not be translated. */
export function isClaim(document: Manifest): boolean {
  return claims.has(document);
}

/** A folder inside the Installation's stays that App's. Otherwise its files would be read as loose manifests. */
function claimOf(document: Manifest, name: string, pathField: (string | number)[], folder: string): Manifest[] {
  const written = valueAt(parseJson(document.json), pathField);
  if (typeof written !== 'string' || !isInside(folder, pathFromRoot(written))) return [];
  const claim = appOf(document, name, { path: pathFromRoot(written) });
  claims.add(claim);
  return [claim];
}

function appOf(document: Manifest, name: string, spec: object): Manifest {
  const ref = { apiVersion: declarationApiVersion, kind: 'App' };
  const json = JSON.stringify({ ...ref, metadata: { name }, spec });
  return { ...document, ...ref, name, namespace: undefined, json, locate: () => document.position };
}

export function declaredTwice(earlier: Manifest, later: Manifest): Problem {
  const message = `${describe(later)} is declared twice; the first is at ${formatPosition(earlier.position)}.`;
  return invalid(message, later.position, 'Remove or rename one.');
}
