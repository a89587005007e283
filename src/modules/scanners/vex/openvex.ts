import { type FieldPath, valueAt } from '../../../model/json.ts';
import { SourceError } from '../../../source/source-error.ts';
import { lineFinder } from '../../../source/text.ts';
import { offsetOf } from '../../../source/yaml/locate.ts';
import { onlyDocument } from '../../../source/yaml/parse.ts';
import { parsePurl } from './purl.ts';

const statuses = ['not_affected', 'fixed', 'affected', 'under_investigation'] as const;

/** What scanning needs of an OpenVEX statement. The plan shows it in this form. */
export interface Statement {
  /** The vulnerability's name and aliases, in upper case. */
  ids: string[];
  products: { purl: string; subcomponents?: string[] }[];
  status: (typeof statuses)[number];
  reason?: string;
  timestamp: string;
}

interface Document {
  textAt(...path: FieldPath): string | undefined;
  /** The paths of a list's items. */
  itemsAt(...path: FieldPath): FieldPath[];
  fault(path: FieldPath, message: string, remedy: string): SourceError;
}

/** Reads OpenVEX 0.2, and the bare strings of its earlier versions. */
export function statementsIn(text: string, file: string): Statement[] {
  const { value, start = 0 } = onlyDocument(text, file) ?? {};
  const document: Document = {
    textAt(...path) {
      const found = valueAt(value, path);
      return typeof found === 'string' && found !== '' ? found : undefined;
    },
    itemsAt(...path) {
      const found = valueAt(value, path);
      return Array.isArray(found) ? found.map((_, index) => [...path, index]) : [];
    },
    fault: (path, message, remedy) =>
      new SourceError(message, { file, ...lineFinder(text)(offsetOf(text, start, path)) }, remedy),
  };
  if (
    !document.textAt('@context')?.startsWith('https://openvex.dev/ns') ||
    !Array.isArray(valueAt(value, ['statements']))
  ) {
    const remedy =
      'It needs "@context": "https://openvex.dev/ns/v0.2.0" and "statements". CSAF and CycloneDX are not read.';
    throw new SourceError('The file is no OpenVEX document.', { file, line: 1 }, remedy);
  }
  return document.itemsAt('statements').map((path) => statementAt(document, path));
}

function statementAt(document: Document, at: FieldPath): Statement {
  const { textAt, itemsAt, fault } = document;
  const name = textAt(...at, 'vulnerability', 'name') ?? textAt(...at, 'vulnerability');
  if (!name) throw fault(at, 'The statement names no vulnerability.', 'Add "vulnerability": {"name": "CVE-…"}.');
  const status = statuses.find((known) => known === textAt(...at, 'status'));
  if (!status) throw fault([...at, 'status'], 'The status is not known.', `Use one of ${statuses.join(', ')}.`);
  const reason = textAt(...at, 'justification') ?? textAt(...at, 'impact_statement');
  if (status === 'not_affected' && !reason) {
    throw fault(at, 'The statement does not say why.', 'Add a "justification" or an "impact_statement".');
  }
  const timestamp = new Date(textAt(...at, 'timestamp') ?? textAt('timestamp') ?? '').toJSON();
  if (!timestamp) {
    throw fault(
      at,
      'The statement has no valid time.',
      'Give it or its document a "timestamp": "2027-01-31T12:00:00Z".',
    );
  }
  const products = componentsAt(document, [...at, 'products']).map(({ purl, path }) => {
    const listed = [path, at].map((holder) => [...holder, 'subcomponents']).find((list) => itemsAt(...list).length > 0);
    return { purl, subcomponents: listed && componentsAt(document, listed).map(({ purl }) => purl) };
  });
  const aliases = itemsAt(...at, 'vulnerability', 'aliases').flatMap((path) => textAt(...path) ?? []);
  return { ids: [name, ...aliases].map((id) => id.toUpperCase()), products, status, reason, timestamp };
}

/** Those that have a package URL. A list with none could never match. */
function componentsAt({ textAt, itemsAt, fault }: Document, list: FieldPath): { purl: string; path: FieldPath }[] {
  const found = itemsAt(...list).flatMap((path) => {
    const names = [textAt(...path, 'identifiers', 'purl'), textAt(...path, '@id'), textAt(...path)];
    const purl = names.find((name) => name && parsePurl(name));
    return purl ? [{ purl, path }] : [];
  });
  if (found.length > 0) return found;
  const remedy = 'Name one like {"@id": "pkg:oci/web"} or {"@id": "pkg:npm/lodash@4.17.4"}.';
  throw fault(list, `None of the ${list.at(-1)} has a package URL.`, remedy);
}
