import { posix } from 'node:path';
import { builtInPolicies } from '../../generated/built-in-policies.ts';
import { canonicalJson, type FieldPath, parseJson, valueAt } from '../../model/json.ts';
import type { KubeObject } from '../../model/object.ts';
import type { Position } from '../../model/problem.ts';
import type { Manifest } from '../../model/repository.ts';
import { isDeclaration } from '../declarations.ts';
import { manifestOf } from '../documents.ts';
import type { Entry } from '../parsed-file.ts';
import { decodeLines, type Lines, lazyLines, lineFinder } from '../text.ts';
import { Fault } from '../yaml/fault.ts';
import { offsetOf } from '../yaml/locate.ts';
import { parseYaml } from '../yaml/parse.ts';
import { withWrittenDates } from './dates.ts';
import type { Job } from './job.ts';
import type { Kustomization } from './kustomization.ts';
import { overlaysAbove } from './overlays.ts';
import { shapingFilesIn } from './shaping-files.ts';

/** An object that Kustomize built, placed in the file that it came from. */
export interface BuiltEntry extends Entry {
  file: string;
}

interface Heading extends Pick<Entry, 'line' | 'start'> {
  kind?: string;
  name?: string;
}

const originAnnotation = 'config.kubernetes.io/origin';

/** Takes Kustomize's note of origin off each object, and finds the document that it points to. `share` is the job's folder in a shared run. */
export function traceOrigins(entries: Entry[], job: Job, share?: string): BuiltEntry[] {
  const { kustomizations, inputs } = job;
  const root = kustomizations[0] as Kustomization;
  const keepsNote = JSON.stringify(root.content.buildMetadata)?.includes('originAnnotations');
  const resources = inputs.filter(({ role }) => role === 'resource');
  const headings = new Map(resources.map(({ file, bytes }) => [file, headingsOf(decodeLines(bytes, file))]));
  return entries.map((entry) => {
    const object = parseJson<KubeObject>(entry.json);
    const note = object.metadata.annotations?.[originAnnotation] ?? '';
    if (!keepsNote) dropNote(object);
    const written = /^(?:path|configuredIn): ['"]?(.+?)['"]?$/m.exec(note)?.[1];
    const origin = share
      ? posix.relative(share, written ?? share)
      : posix.join(posix.dirname(root.file), written ?? '');
    const file = headings.has(origin) || kustomizations.some(({ file }) => file === origin) ? origin : root.file;
    const { line = 1, start = 0, name = '' } = bestHeading(headings.get(file) ?? [], entry) ?? {};
    if (overridesBuiltIn(entry, name)) object.metadata.name = name;
    const json = canonicalJson(object);
    const { apiVersion, kind, namespace } = entry;
    // Spelled out, since V8 would give each object that starts with a spread a hidden class of its own.
    return {
      apiVersion,
      kind,
      namespace,
      name: object.metadata.name,
      json: isDeclaration(entry) ? withWrittenDates(json, file, job) : json,
      file,
      line,
      column: 1,
      start,
    };
  });
}

/** A Policy replaces a built-in one by having its name, which a name prefix or suffix would break. */
function overridesBuiltIn(entry: Entry, writtenName: string): boolean {
  const isPolicy = entry.kind === 'Policy' && isDeclaration(entry) && entry.name.includes(writtenName);
  return isPolicy && builtInPolicies.some(({ metadata }) => metadata.name === writtenName);
}

function dropNote({ metadata }: KubeObject): void {
  delete metadata.annotations?.[originAnnotation];
  if (Object.keys(metadata.annotations ?? {}).length === 0) delete metadata.annotations;
}

/** A position only points the reader to a place, which is not worth parsing every file for. */
function headingsOf(text: string): Heading[] {
  const lineAt = lineFinder(text);
  let start = 0;
  return text.split(/^(?=---)/m).map((document) => {
    const heading = {
      start,
      line: lineAt(start + Math.max(0, document.search(/^(?!---)[^\s#]/m))).line,
      kind: /^kind: *["']?(\w+)/m.exec(document)?.[1],
      name: /\bname: *["']?([^\s"',}]+)/.exec(document.slice(document.search(/^metadata:/m)))?.[1],
    };
    start += document.length;
    return heading;
  });
}

/** A name may have gained a prefix or a suffix. */
function bestHeading(headings: Heading[], { kind, name }: Entry): Heading | undefined {
  const ofKind = headings.filter((heading) => heading.kind === kind);
  const named = ofKind.filter((heading) => heading.name && name.includes(heading.name));
  return named.sort((a, b) => (b.name?.length ?? 0) - (a.name?.length ?? 0))[0] ?? ofKind[0];
}

/** Each field is looked for in the patches first, the outermost overlay's first of all. */
export function manifestsOf(entries: BuiltEntry[], job: Job): Manifest[] {
  const { inputs } = job;
  const contents = new Map(inputs.map(({ file, bytes }) => [file, lazyLines(bytes, file)]));
  const linesOf = (file: string): Lines => (contents.get(file) as () => Lines)();
  const patches = inputs.filter(({ role }) => role === 'patch').map(({ file }) => file);
  const shapingFiles = shapingFilesIn(job);
  const plain = (entry: BuiltEntry): Manifest => manifestOf(entry, entry.file, () => linesOf(entry.file));
  const locate = (entry: BuiltEntry, path: FieldPath): Position => {
    // A generated object has no file of its own, so its position is that of its kustomization.
    if (!contents.has(entry.file)) return plain(entry).position;
    const patched = patches.map((file) => locateInPatch(file, linesOf(file), entry, path)).find(Boolean);
    return patched ?? plain(entry).locate(path);
  };
  // The agent keeps these, so each holds on to nothing but its entry.
  return entries.map((entry) => ({
    shapedBy: () => shapingFiles(entry),
    overlays: isDeclaration(entry) ? overlaysAbove(entry.file, job) : undefined,
    ...plain(entry),
    locate: (path) => locate(entry, path),
  }));
}

function locateInPatch(
  file: string,
  { text, lineAt }: Lines,
  { kind, name }: Entry,
  path: FieldPath,
): Position | undefined {
  if (path.length < 2 || !text.includes(kind) || !text.includes(String(path.at(-1)))) return undefined;
  for (const patch of parseYaml(text)) {
    if (patch instanceof Fault || valueAt(patch.value, path) === undefined) continue;
    if (valueAt(patch.value, ['kind']) === kind && name.includes(String(valueAt(patch.value, ['metadata', 'name'])))) {
      return { file, ...lineAt(offsetOf(text, patch.start, path)) };
    }
  }
  return undefined;
}
