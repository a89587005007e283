import { canonicalJson, type FieldPath, isJsonObject, type Json, type JsonObject, sameJson } from '../model/json.ts';
import { declarationApiVersion } from '../model/names.ts';
import { isSecret, type KubeObject, type ObjectRef } from '../model/object.ts';
import { invalid, type Notice, type Position, type Problem } from '../model/problem.ts';
import { nameHook } from '../model/sync-marks.ts';
import { type FieldError, kindErrors, metadataErrors, resemblesManifest, visible } from './identity.ts';
import { pace } from './pace.ts';
import {
  hidesIdentity,
  isEncrypted,
  type Plaintexts,
  reveal,
  uncheckedNotice,
  withoutSopsData,
} from './sops/ciphertext.ts';
import { SourceError } from './source-error.ts';
import { lineFinder } from './text.ts';
import { Fault } from './yaml/fault.ts';
import { offsetOf } from './yaml/locate.ts';
import { parseYaml, type YamlDocument } from './yaml/parse.ts';

type LinePosition = Required<Omit<Position, 'app'>>;

/** An object of a file, as plain data that a cache can hold. */
export interface Entry extends ObjectRef {
  json: string;
  line: number;
  column: number;
  /** The offset of its document, and for an item of a List, the way to it. */
  start: number;
  within?: FieldPath;
  sensitive?: true;
}

export interface ParsedFile {
  entries: Entry[];
  problems: Problem[];
  notices: Notice[];
  /** The file holds a Secret, or a document of unknown content. */
  confidential: boolean;
  /** It holds encrypted objects, which are not among the entries. */
  encrypted?: true;
}

export interface ParseOptions {
  /** The values of the file's ciphertexts. */
  plaintexts?: Plaintexts;
  signal?: AbortSignal;
}

/** The objects in a YAML or JSON text with `\n` line ends. */
export async function parseFile(
  text: string,
  file: string,
  { plaintexts, signal }: ParseOptions = {},
): Promise<ParsedFile> {
  if (text.startsWith('version https://git-lfs')) {
    throw new SourceError('This is a Git LFS pointer, not the file.', { file }, 'Keep manifests out of Git LFS.');
  }
  const reader = new FileReader(text, file, plaintexts);
  for (const document of parseYaml(text)) {
    reader.add(document);
    await pace(signal);
  }
  return reader.finish();
}

class FileReader {
  readonly #result: ParsedFile = { entries: [], problems: [], notices: [], confidential: false };
  readonly #strays: YamlDocument[] = [];
  readonly #text: string;
  readonly #positionAt: (offset: number) => LinePosition;
  readonly #plaintexts: Plaintexts | undefined;

  constructor(text: string, file: string, plaintexts?: Plaintexts) {
    this.#plaintexts = plaintexts;
    const lineAt = lineFinder(text);
    this.#text = text;
    this.#positionAt = (offset) => ({ file, ...lineAt(offset) });
  }

  add(document: YamlDocument | Fault): void {
    if (document instanceof Fault) {
      this.#result.problems.push(invalid(document.message, this.#positionAt(document.offset), document.remedy));
      return;
    }
    const encrypted = isEncrypted(document.value);
    const value = encrypted ? withoutSopsData(document.value) : document.value;
    if (!resemblesManifest(value)) {
      if (!isJsonObject(value) || Object.keys(value).length > 0) this.#strays.push(document);
    } else if (encrypted && !this.#plaintexts) {
      Object.assign(this.#result, { encrypted, confidential: true });
    } else {
      if (encrypted) this.#addEncrypted(document, value);
      else this.#addObject(document, value, []);
      this.#reportRepeatedKeys(document);
    }
  }

  #addEncrypted(document: YamlDocument, value: Json): void {
    const plaintexts = this.#plaintexts as Plaintexts;
    const { entries, notices } = this.#result;
    if (plaintexts.areStandIns && hidesIdentity(value)) {
      notices.push(uncheckedNotice(this.#locate(document, [])));
      return;
    }
    const first = entries.length;
    const revealed = reveal(value, plaintexts);
    this.#addObject(document, revealed, []);
    if (!sameJson(revealed, value)) for (const entry of entries.slice(first)) entry.sensitive = true;
  }

  finish(): ParsedFile {
    const { entries, notices } = this.#result;
    if (this.#strays.length === 0) return this.#result;
    this.#result.confidential = true;
    if (entries.length > 0) {
      for (const document of this.#strays) this.#report(document, [], kindErrors(document.value));
    } else {
      const position = { file: this.#positionAt(0).file };
      notices.push({ message: 'Skipped: it has no apiVersion and no kind, so it is no manifest.', position });
    }
    return this.#result;
  }

  #addObject(document: YamlDocument, value: Json, within: FieldPath): void {
    if (this.#report(document, within, kindErrors(value))) return;
    const object = value as KubeObject<JsonObject>;
    nameHook(object.metadata);
    if (isSavedPlan(object)) {
      this.#result.notices.push({
        code: 'saved-plan',
        message: 'Skipped: it is a saved plan.',
        position: this.#locate(document, within),
      });
    } else if (isList(object)) {
      for (const [index, item] of (object.items ?? []).entries()) {
        this.#addObject(document, withKindOfList(item, object), [...within, 'items', index]);
      }
    } else if (!this.#report(document, within, metadataErrors(object as JsonObject, true))) {
      this.#addEntry(document, object, within);
    }
  }

  #addEntry(document: YamlDocument, object: KubeObject, within: FieldPath): void {
    const { apiVersion, kind, metadata } = object;
    const { line, column } = this.#locate(document, within);
    this.#result.confidential ||= isSecret(object);
    this.#result.entries.push({
      apiVersion,
      kind,
      namespace: metadata.namespace || undefined,
      name: metadata.name,
      // Copying through a Buffer flattens the string, which V8 would keep as a rope several times the size.
      json: Buffer.from(canonicalJson(object)).toString(),
      line,
      column,
      start: document.start,
      within: within.length > 0 ? within : undefined,
    });
  }

  #reportRepeatedKeys({ value, repeatedKeys }: YamlDocument): void {
    const isDeclaration = isJsonObject(value) && value.apiVersion === declarationApiVersion;
    for (const { key, offset, depth } of repeatedKeys) {
      const [message, position] = [`The key ${visible(key)} is written twice.`, this.#positionAt(offset)];
      if (depth === 0 && key === 'metadata') {
        // kubectl would drop the first object, and we would prune it.
        this.#result.problems.push(invalid(message, position, 'Is a "---" missing between two objects?'));
      } else if (isDeclaration) {
        this.#result.problems.push(invalid(message, position, 'Remove one.'));
      } else {
        this.#result.notices.push({ message: `${message} As in kubectl, the later value counts.`, position });
      }
    }
  }

  #report(document: YamlDocument, within: FieldPath, fieldErrors: FieldError[]): boolean {
    for (const { path, message, remedy } of fieldErrors) {
      this.#result.problems.push(invalid(message, this.#locate(document, [...within, ...path]), remedy));
    }
    return fieldErrors.length > 0;
  }

  #locate({ start, offset }: YamlDocument, path: FieldPath): LinePosition {
    return this.#positionAt(path.length > 0 ? offsetOf(this.#text, start, path) : offset);
  }
}

function isSavedPlan({ apiVersion, kind }: KubeObject): boolean {
  return apiVersion === declarationApiVersion && kind === 'Plan';
}

/** A custom kind may end in "List" too, but then it has a name. */
export function isList(object: KubeObject): object is KubeObject<{ items: Json[] | null }> {
  const { kind, items, metadata } = object;
  return kind.endsWith('List') && (Array.isArray(items) || (items === null && !metadata?.name));
}

/** The API server leaves the kind out of the items of a typed list. */
export function withKindOfList(item: Json, { apiVersion, kind }: KubeObject): Json {
  if (kind === 'List' || !isJsonObject(item) || item.kind || item.apiVersion) return item;
  return { ...item, apiVersion, kind: kind.slice(0, -'List'.length) };
}
