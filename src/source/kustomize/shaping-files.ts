import { posix } from 'node:path';
import { groupBy } from '../../model/group-by.ts';
import { objectsAt, valueAt } from '../../model/json.ts';
import { decodeLines } from '../text.ts';
import { Fault } from '../yaml/fault.ts';
import { parseYaml } from '../yaml/parse.ts';
import type { Job } from './job.ts';
import type { Kustomization } from './kustomization.ts';
import type { BuiltEntry } from './origins.ts';
import { withIncluders } from './overlays.ts';

/** A file that acts on objects. `patches` are the only ones that it can change, where that is known. */
interface Shaper {
  file: string;
  patches?: { kind?: unknown; name?: unknown }[];
}

/** Each step of a plan carries its list. */
const mostFiles = 30;
const anyFile = ['*'];

/** Gives the files besides its own that decide what Kustomize makes of an object. It does no work until it is asked. */
export function shapingFilesIn(job: Job): (entry: BuiltEntry) => string[] {
  let listers: Map<string, { by: Kustomization }[]> | undefined;
  const known = new Map<string, Shaper[] | undefined>();
  return ({ file, kind, name }) => {
    listers ??= groupBy(
      job.kustomizations.flatMap((by) => [by, ...by.inputs].map(({ file }) => ({ file, by }))),
      (listed) => listed.file,
    );
    const listing = (listers.get(file) ?? []).map(({ by }) => by);
    const id = listing.map((one) => one.file).join();
    if (!known.has(id)) known.set(id, shapersIn(withIncluders(listing, job), job));
    // A name may have gained a prefix or a suffix.
    const isTouched = ({ patches }: Shaper): boolean =>
      patches?.some((patch) => patch.kind === kind && name.includes(String(patch.name))) ?? true;
    const files = known.get(id)?.flatMap((shaper) => (isTouched(shaper) && shaper.file !== file ? shaper.file : []));
    return files && files.length <= mostFiles ? [...new Set(files)] : anyFile;
  };
}

/** Undefined where values are copied from one object to another. */
function shapersIn(kustomizations: Kustomization[], { inputs }: Job): Shaper[] | undefined {
  const copiesValues = ({ content }: Kustomization): boolean =>
    /"(replacements|vars)":|ReplacementTransformer/i.test(JSON.stringify(content));
  if (kustomizations.some(copiesValues)) return undefined;
  const contents = new Map(inputs.map(({ file, bytes }) => [file, bytes]));
  return kustomizations.flatMap((one) => {
    const untargeted = untargetedPatchesOf(one);
    const others = one.inputs.filter(({ role }) => role !== 'resource').map(({ file }) => file);
    return [one.file, ...one.inlined, ...others].map((file) => ({
      file,
      patches: untargeted.includes(file) ? objectsPatchedBy(file, contents.get(file) as Buffer) : undefined,
    }));
  });
}

/** The files whose documents say themselves which objects they patch. */
function untargetedPatchesOf({ file, content }: Kustomization): string[] {
  const { patchesStrategicMerge: merged } = content;
  const paths = [
    ...objectsAt(content, 'patches').map(({ path, target }) => !target && path),
    ...(Array.isArray(merged) ? merged : []),
  ];
  return paths.flatMap((path) => (typeof path === 'string' ? posix.join(posix.dirname(file), path) : []));
}

function objectsPatchedBy(file: string, bytes: Buffer): Shaper['patches'] {
  const patches = [...parseYaml(decodeLines(bytes, file))].map((patch) => {
    const value = patch instanceof Fault ? undefined : patch.value;
    return { kind: valueAt(value, ['kind']), name: valueAt(value, ['metadata', 'name']) };
  });
  return patches.every(({ name }) => typeof name === 'string') ? patches : undefined;
}
