import { canonicalJson, isJsonObject, type Json, sameJson } from '../../model/json.ts';
import { invalid, type Notice, type Problem } from '../../model/problem.ts';
import type { Declaration, Files } from '../../model/repository.ts';
import type { Declared } from '../../planner/module.ts';
import { isEncrypted, reveal, withoutSopsData } from '../../source/sops/ciphertext.ts';
import { sealedDocuments, withStandIns } from '../../source/sops/sealed.ts';
import { normalizeLines } from '../../source/text.ts';
import { onlyDocument } from '../../source/yaml/parse.ts';
import { loadChart } from './chart/load.ts';
import { isRemote, type Release, releasesOf } from './release.ts';
import { withholdSources } from './untrusted-sources.ts';
import { isChartFile, readValues } from './values.ts';

interface Confined extends Declaration {
  runsBaseCode?(): Promise<boolean>;
}

/** Whether a pull request leaves all that could spell out a secret value as the base branch has it. */
export async function runsBaseCode({ declaration }: Release): Promise<boolean> {
  return (declaration as unknown as Confined).runsBaseCode?.() ?? false;
}

/**
 * A template can spell a value out in the names of its objects, or in which of them it renders, and no masking hides
 * that. So only the base branch's templates get decrypted values; a pull request's get stand-ins.
 */
export async function confine(
  proposed: Declared,
  base: Declared,
): Promise<{ declarations: Declaration[]; problems: Problem[]; notices: Notice[] }> {
  const problems: Problem[] = [];
  const notices: Notice[] = [];
  const baseReleases = releasesOf(base);
  const confining = releasesOf(proposed).map(async (release, index) => {
    const runsBaseCode = (): Promise<boolean> => hasBaseCode(release, baseReleases).catch(() => false);
    const declaration: Confined = { ...(proposed.declarations[index] as Declaration), runsBaseCode };
    const { name, position, sensitive } = declaration;
    if (await mayDecrypt(release, baseReleases)) return declaration;
    const what = `HelmChart ${name} has templates or encrypted files that the base branch does not give it`;
    if (sensitive) {
      const remedy = 'Move the encrypted values to a file in valuesFiles.';
      problems.push(invalid(`${what}, and they would see its encrypted fields.`, position, remedy));
    }
    const effect =
      'so it is rendered with stand-ins for its encrypted values. What depends on those may differ after the merge';
    notices.push({ message: `${what}, ${effect}.`, position });
    return { ...declaration, files: withStandInFiles(release.files) };
  });
  const confined = { ...proposed, declarations: await Promise.all(confining) };
  const sources = await withholdSources(confined, baseReleases, (one) => hasBaseCode(one, baseReleases));
  return { declarations: sources.declarations, problems, notices: [...notices, ...sources.notices] };
}

async function mayDecrypt(release: Release, baseReleases: Release[]): Promise<boolean> {
  const before =
    baseReleases.find(({ id }) => id === release.id) ??
    baseReleases.find(({ declaration }) => declaration.name === release.declaration.name);
  // The base's files are read first, because that sets the precedents for decrypting the others.
  const trusted = before && (await exposureOf(before).catch(() => undefined));
  if (!release.declaration.sensitive && (await encryptedFiles(release)).length === 0) return true;
  const proposed = await exposureOf(release).catch(() => undefined);
  if (!trusted || !proposed) return false;
  return sameJson(proposed.chart, trusted.chart) && proposed.inputs.every((input) => trusted.inputs.includes(input));
}

async function hasBaseCode(release: Release, baseReleases: Release[]): Promise<boolean> {
  const before = baseReleases.find(({ id }) => id === release.id);
  if (!before) return false;
  const [trusted, proposed] = [await codeOf(before), await codeOf(release)];
  return sameJson(proposed.chart, trusted.chart) && proposed.inputs.every((input) => trusted.inputs.includes(input));
}

/** Which code sees which secrets. */
async function exposureOf(release: Release): Promise<{ chart: unknown; inputs: string[] } | undefined> {
  const encrypted = [...(await encryptedFiles(release)), ...(release.declaration.sensitive ? ['its declaration'] : [])];
  if (encrypted.length === 0) return undefined;
  const { chart, inputs } = await codeOf(release);
  return { chart, inputs: [...encrypted, ...inputs] };
}

/** A new version from the same publisher counts as the same code. */
async function codeOf(release: Release): Promise<{ chart: unknown; inputs: string[] }> {
  const { spec, files } = release;
  const pull = async ({ chart, repository }: { chart: string; repository?: string }): Promise<Buffer> =>
    Buffer.from(`${repository} ${chart}`);
  const chart = isRemote(spec) ? [spec.repository, spec.chart] : (await loadChart(release, { files, pull })).digest;
  // What only the cluster has is not the pull request's to change. The other entries are looked at one by one, since
  // one that is withheld later no longer covers a template in another.
  const choices = [[], ...release.sources.filter(({ manifest }) => manifest).map((source) => [source])];
  const values = await Promise.all(choices.map((sources) => readValues({ ...release, sources })));
  return { chart: [chart, spec.plainHttp, spec.patches], inputs: values.flatMap((one) => templatesIn(one?.given, [])) };
}

/** Many charts run their values through `tpl`. */
function templatesIn(value: Json | undefined, path: (string | number)[]): string[] {
  if (Array.isArray(value)) return value.flatMap((item, index) => templatesIn(item, [...path, index]));
  if (isJsonObject(value))
    return Object.entries(value).flatMap(([key, item]) => [
      ...templatesIn(key, path),
      ...templatesIn(item, [...path, key]),
    ]);
  return typeof value === 'string' && /\{\{|\{$/.test(value) ? [canonicalJson([path, value])] : [];
}

async function encryptedFiles({ spec, files }: Release): Promise<string[]> {
  const paths = (spec.valuesFiles ?? []).filter((path) => !isChartFile(path));
  const flags = await Promise.all(paths.map((path) => holdsSecrets(path, files)));
  return paths.filter((_, index) => flags[index]);
}

/** A file that cannot be read counts as encrypted, so that a passing fault cannot get it decrypted. */
async function holdsSecrets(path: string, files: Files): Promise<boolean> {
  const found = await readUndecrypted(path, files).catch(() => ({ sensitive: true }));
  return found?.sensitive ?? false;
}

async function readUndecrypted(path: string, files: Files): ReturnType<Files['readValues']> {
  const written = await files.readText(path);
  if (written === undefined) return undefined;
  const text = normalizeLines(written);
  const document = onlyDocument(text, path)?.value ?? null;
  if (!isEncrypted(document)) return { value: document, sensitive: false };
  return { value: reveal(withoutSopsData(document), await withStandIns(sealedDocuments(path, text))), sensitive: true };
}

function withStandInFiles(files: Files): Files {
  const readValues: Files['readValues'] = async (path) =>
    (await holdsSecrets(path, files)) ? readUndecrypted(path, files) : files.readValues(path);
  return { ...files, readValues };
}
