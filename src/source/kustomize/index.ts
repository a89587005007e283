import { canonicalJson, isJsonObject, type JsonObject, parseJson } from '../../model/json.ts';
import type { Documents } from '../documents.ts';
import { failedPart, type Part, type ReadContext } from '../part.ts';
import { ciphertexts, hidesIdentity, meaningsOf, type Plaintexts, reveal, revealEncoded } from '../sops/ciphertext.ts';
import type { Decrypt } from '../sops/sealed.ts';
import { SourceError } from '../source-error.ts';
import { readWithinLimits } from '../tree/tree.ts';
import type { Graph } from './graph.ts';
import { type Job, jobsOf } from './job.ts';
import type { Kustomization } from './kustomization.ts';
import { type BuiltEntry, manifestsOf } from './origins.ts';
import { build } from './run.ts';
import { stageOf } from './stage.ts';

export { readGraph } from './graph.ts';

export async function buildAll(graph: Graph, context: ReadContext): Promise<Part[]> {
  const isLocal = (build: Kustomization[]): boolean => !build.some(({ isIncomplete }) => isIncomplete);
  const others = graph.builds.filter((build) => !isLocal(build));
  const parts = await Promise.all([
    buildEach(graph.builds.filter(isLocal), context),
    ...others.map(([root]) => buildWithRemotes(graph, root as Kustomization, context)),
  ]);
  return parts.flat();
}

async function buildWithRemotes(graph: Graph, root: Kustomization, context: ReadContext): Promise<Part[]> {
  const mounts = new (await import('./mounts.ts')).Mounts(context);
  const { builds, problems } = await graph.complete(root, mounts);
  const { tree, notices, isIncomplete } = mounts;
  if (problems.length > 0) return [{ manifests: [], problems, notices }];
  const parts = await buildEach(builds, { ...context, tree });
  // Its patches may be for what has not been downloaded.
  if (isIncomplete && parts.some(({ problems }) => problems.length > 0)) {
    const message = 'Left out: it cannot be built without what has not been downloaded.';
    return [{ manifests: [], problems: [], notices: [...notices, { message, position: { file: root.file } }] }];
  }
  return [...parts, { manifests: [], problems: [], notices }];
}

async function buildEach(builds: Kustomization[][], context: ReadContext): Promise<Part[]> {
  const files = [...new Set(builds.flat().flatMap(({ inputs }) => inputs.map(({ file }) => file)))];
  const read = await readWithinLimits(context.tree, files);
  const contents = new Map(files.map((file, index) => [file, read[index] as Buffer]));
  const jobs = builds.flatMap((kustomizations) => jobsOf(kustomizations, contents));
  const hasInstallation = ({ inputs }: Job): number =>
    Number(inputs.some(({ bytes }) => bytes.includes('Installation')));
  jobs.sort((a, b) => hasInstallation(b) - hasInstallation(a));
  return Promise.all(jobs.map((job) => runJob(job, context).catch((error) => failedPart(error, fileOf(job)))));
}

function fileOf({ kustomizations }: Job): string {
  return (kustomizations[0] as Kustomization).file;
}

async function runJob(job: Job, context: ReadContext): Promise<Part> {
  const stage = stageOf(job);
  const built = await build(job, stage, context);
  const part = { manifests: manifestsOf(built.entries, job), problems: built.problems, notices: [] };
  await context.onDocuments(part.manifests);
  // A failed build yields no Installation and so no keys. An error about missing keys would hide the build's own.
  if (stage.sealed.length === 0 || (built.problems.length > 0 && stage.withheld.length === 0)) return part;

  const unseal = async (decrypt: Decrypt): Promise<Documents> => {
    const each = await Promise.all(stage.sealed.map((one) => decrypt(one)));
    const keyless = each.some(({ areStandIns }) => areStandIns);
    const pairs = each.flatMap(({ values }) => [...values]);
    const plaintexts = { values: meaningsOf(pairs, fileOf(job)), areStandIns: keyless };
    const isWhole = keyless || stage.withheld.length === 0;
    const { entries, problems } = isWhole ? built : await build(job, stageOf(job, plaintexts), context);
    const manifests = manifestsOf(
      entries.map((entry) => unsealed(entry, plaintexts, context)),
      job,
    );
    return { manifests, problems, notices: keyless ? stage.withheld : [] };
  };
  return { ...part, unseal: (decrypt) => unseal(decrypt).catch((error) => failedPart(error, fileOf(job))) };
}

/** Whatever a decrypted value has been copied into is sensitive. */
function unsealed(entry: BuiltEntry, plaintexts: Plaintexts, { decryptionGuard }: ReadContext): BuiltEntry {
  const sealed = parseJson<JsonObject>(entry.json);
  const position = { file: entry.file, line: entry.line };
  if (hidesIdentity(sealed)) {
    throw new SourceError('An encrypted value is copied into a name, where every plan would show it.', position);
  }
  if (!plaintexts.areStandIns) decryptionGuard?.beforeReveal(sealed, position);
  const object = reveal(sealed, plaintexts) as JsonObject;
  if (entry.kind === 'Secret' && isJsonObject(object.data)) object.data = revealEncoded(object.data, plaintexts);
  const json = canonicalJson(object);
  if (entry.json.replace(ciphertexts, '').includes('ENC[AES256_GCM')) {
    throw new SourceError('A replacement cuts an encrypted value in pieces.', position, 'Copy the whole value.');
  }
  return json === entry.json ? entry : { ...entry, json, sensitive: true };
}
