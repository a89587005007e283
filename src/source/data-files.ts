import { posix } from 'node:path';
import { parseJson, valueAt } from '../model/json.ts';
import { declarationApiVersion } from '../model/names.ts';
import type { Notice } from '../model/problem.ts';
import type { Manifest } from '../model/repository.ts';

/** Where declarations name files or folders of their own. */
const dataFields = [
  ['spec', 'valuesFiles'],
  ['spec', 'registry', 'path'],
];

/** Tells whether a complaint is about such a file. It is no manifest, whatever keys it has. */
export function isAboutDataFile(documents: Manifest[]): (complaint: Notice) => boolean {
  const paths = documents
    .filter(({ apiVersion }) => apiVersion === declarationApiVersion)
    .flatMap(({ json }) => dataFields.flatMap((field) => valueAt(parseJson(json), field)))
    .flatMap((path) => (typeof path === 'string' ? posix.join('/', path, '/') : []));
  // A folder that also holds manifests keeps its complaints: an unreadable manifest must never be skipped.
  const dataOnly = paths.filter((path) => !documents.some(({ position }) => `/${position.file}/`.startsWith(path)));
  return ({ position }) => dataOnly.some((path) => `/${position?.file}/`.startsWith(path));
}
