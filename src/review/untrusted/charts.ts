import type { HelmChart } from '../../generated/helm-chart.ts';
import { canonicalJson, isJsonObject, type Json, sameJson } from '../../model/json.ts';
import { invalid, type Problem } from '../../model/problem.ts';
import type { Declaration, Files, Repository } from '../../model/repository.ts';
import { loadChart } from '../../modules/charts/chart/load.ts';
import { isRemote, type Release } from '../../modules/charts/release.ts';
import { readValues } from '../../modules/charts/values.ts';
import { isEncrypted, reveal, withoutSopsData } from '../../source/sops/ciphertext.ts';
import { sealedDocuments, withStandIns } from '../../source/sops/sealed.ts';
import { normalizeLines } from '../../source/text.ts';
import { onlyDocument } from '../../source/yaml/parse.ts';

/** Starts a path that is read without decrypting. No path in git holds a NUL. */
const undecrypted = '\0';

/**
 * A template can spell a value out in the names of its objects, or in which of them it renders, and no masking hides
 * that. So only the base branch's templates get decrypted values; a pull request's get stand-ins.
 */
export async function confineCharts(
  repository: Repository,
  base: Repository,
): Promise<{ repository: Repository; problems: Problem[] }> {
  const problems: Problem[] = [];
  const notices = [...repository.notices];
  const confine = async (declaration: Declaration): Promise<Declaration> => {
    if (declaration.kind !== 'HelmChart' || (await mayDecrypt(declaration, repository, base))) return declaration;
    const { name, position, sensitive } = declaration;
    const what = `HelmChart ${name} has templates or encrypted files that the base branch does not give it`;
    if (sensitive) {
      const remedy = 'Move the encrypted values to a file in valuesFiles.';
      problems.push(invalid(`${what}, and they would see its encrypted fields.`, position, remedy));
    }
    const effect =
      'so it is rendered with stand-ins for its encrypted values. What depends on those may differ after the merge';
    notices.push({ message: `${what}, ${effect}.`, position });
    const { spec } = releaseOf(declaration);
    const valuesFiles = await Promise.all(
      (spec.valuesFiles ?? []).map(async (path) =>
        (await holdsSecrets(path, repository.files)) ? undecrypted + path : path,
      ),
    );
    return { ...declaration, value: { ...declaration.value, spec: { ...spec, valuesFiles } } };
  };
  const declarations = await Promise.all(repository.declarations.map(confine));
  return { repository: { ...repository, declarations, notices, files: withStandInFiles(repository.files) }, problems };
}

async function mayDecrypt(declaration: Declaration, repository: Repository, base: Repository): Promise<boolean> {
  const before = base.declarations.find(({ kind, name }) => kind === declaration.kind && name === declaration.name);
  // The base's files are read first, because that sets the precedents for decrypting the others.
  const trusted = before && (await exposureOf(releaseOf(before), base.files).catch(() => undefined));
  const release = releaseOf(declaration);
  if (!declaration.sensitive && (await encryptedFiles(release, repository.files)).length === 0) return true;
  const proposed = await exposureOf(release, repository.files).catch(() => undefined);
  if (!trusted || !proposed) return false;
  return sameJson(proposed.chart, trusted.chart) && proposed.inputs.every((input) => trusted.inputs.includes(input));
}

/** Which code sees which secrets. A new version from the same publisher counts as the same code. */
async function exposureOf(release: Release, files: Files): Promise<{ chart: unknown; inputs: string[] } | undefined> {
  const { spec, declaration } = release;
  const encrypted = [...(await encryptedFiles(release, files)), ...(declaration.sensitive ? ['its declaration'] : [])];
  if (encrypted.length === 0) return undefined;
  const pull = async ({ chart, repository }: { chart: string; repository?: string }): Promise<Buffer> =>
    Buffer.from(`${repository} ${chart}`);
  const chart = isRemote(spec) ? [spec.repository, spec.chart] : (await loadChart(release, { files, pull })).digest;
  const values = await readValues(release, files);
  return { chart: [chart, spec.plainHttp], inputs: [...encrypted, ...templatesIn(values?.given, [])] };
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

function releaseOf(declaration: Declaration): Release {
  const chart = declaration as unknown as Declaration<HelmChart>;
  return { declaration: chart, spec: chart.value.spec, name: chart.name, namespace: '', id: '' };
}

async function encryptedFiles({ spec }: Release, files: Files): Promise<string[]> {
  const paths = spec.valuesFiles ?? [];
  const flags = await Promise.all(paths.map((path) => holdsSecrets(path, files)));
  return paths.filter((_, index) => flags[index]);
}

/** In doubt it is, so that a passing fault cannot get a file decrypted. */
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
  const readValues: Files['readValues'] = (path) =>
    path.startsWith(undecrypted) ? readUndecrypted(path.slice(undecrypted.length), files) : files.readValues(path);
  return { ...files, readValues };
}
