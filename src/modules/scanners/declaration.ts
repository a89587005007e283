import { posix } from 'node:path';
import type { Scanners } from '../../generated/scanners.ts';
import { canonicalRegistry, parseImage } from '../../kube/image-reference.ts';
import { digestText } from '../../model/digest.ts';
import { milliseconds } from '../../model/duration.ts';
import type { FieldPath } from '../../model/json.ts';
import { isLabelKey, isLabelValue, labelSpelling } from '../../model/label.ts';
import { formatPosition, invalid, messageOf, type Problem } from '../../model/problem.ts';
import { parseQuantity } from '../../model/quantity.ts';
import type { Declaration, Files } from '../../model/repository.ts';
import type { Declared } from '../../planner/module.ts';
import { problemOf } from '../../source/source-error.ts';
import { builtInChecks } from './checks.ts';
import { nextRun } from './compliance/compliance.ts';
import { standards } from './compliance/standards.ts';
import {
  allScanners,
  type Config,
  configOf,
  enables,
  resourcesOf,
  type Source,
  type Spec,
  scansCluster,
} from './config.ts';
import { canonicalId, hasExpired } from './findings.ts';
import { asYaml } from './settings-map.ts';
import { statementsIn } from './vex/openvex.ts';

type ReportProblem = (path: FieldPath, message: string, remedy: string) => void;

/** The checks and the statements travel in a ConfigMap, which holds 1 MiB. */
const maxCheckBytes = 512 * 1024;
const maxVexBytes = 384 * 1024;

export function declarationIn({ declarations }: Pick<Declared, 'declarations'>): Declaration<Scanners> | undefined {
  return declarations.find(({ kind }) => kind === 'Scanners') as Declaration<Scanners> | undefined;
}

const isRego = (path: string): boolean => path.endsWith('.rego') && !path.endsWith('_test.rego');
const isVex = (path: string): boolean => /\.(json|ya?ml)$/.test(path);

/** The wanted files of an entry that names a file or a folder, by path. */
async function filesAt(files: Files, entry: string, isWanted: (path: string) => boolean): Promise<[string, string][]> {
  const wanted = isWanted(entry) ? [entry] : (await files.list(entry)).filter(isWanted);
  const texts = await Promise.all(wanted.map((path) => files.readText(path)));
  return wanted.flatMap((path, index) =>
    texts[index] === undefined ? [] : [[posix.normalize(path), texts[index].replaceAll('\r\n', '\n')]],
  );
}

export async function sourceOf(spec: Spec, files: Files): Promise<Source> {
  const read = async (entries: string[] = [], isWanted: (path: string) => boolean): Promise<[string, string][]> =>
    (await Promise.all(entries.map((entry) => filesAt(files, entry, isWanted)))).flat();
  const [rego, vex] = await Promise.all([read(spec.customChecks, isRego), read(spec.vex, isVex)]);
  // These become keys of a ConfigMap.
  const keyFor = (path: string): string =>
    `${digestText(path).slice(0, 6)}-${posix.basename(path).replace(/[^-\w.]+|\.{2,}/g, '_')}`;
  const statements = vex
    .flatMap(([path, text]) => statementsIn(text, path))
    .sort((left, right) => Date.parse(left.timestamp) - Date.parse(right.timestamp));
  return {
    spec,
    checks: Object.fromEntries(rego.map(([path, text]) => [keyFor(path), text])),
    statements: spec.vex && statements,
  };
}

/** For a command, which has the repository at hand and so can use a database in it. */
export async function localConfig(declared: Declared, source: Source): Promise<Config> {
  const config = configOf(declared.installation, declared.settings, source);
  const { database } = config.trivy;
  if (!database?.path || posix.isAbsolute(database.path)) return config;
  const path = await declared.filesOf(declarationIn(declared)).pathOnDisk(database.path);
  return { ...config, trivy: { ...config.trivy, database: { ...database, path } } };
}

export async function validate(declared: Declared): Promise<Problem[]> {
  const declaration = declarationIn(declared);
  if (!declaration) return [];
  const { spec } = declaration.value;
  const problems = declared.declarations.slice(1).map(({ position }) => {
    const remedy = `Merge it into the one at ${formatPosition(declaration.position)}.`;
    return invalid('An installation has only one Scanners.', position, remedy);
  });
  const problem: ReportProblem = (path, message, remedy) => {
    problems.push(invalid(message, declaration.locate(['spec', ...path]), remedy));
  };
  if (declaration.sensitive) problem([], 'Scanners cannot be encrypted.', 'It holds no secret: it names Secrets.');
  for (const check of [checkTimes, checkLabels, checkEngine, checkRegistries, checkResources]) check(spec, problem);

  const read = async (
    field: 'customChecks' | 'vex',
    noun: string,
    isWanted: typeof isRego,
  ): Promise<[string, string][]> => {
    const all: [string, string][] = [];
    for (const [index, entry] of (spec[field] ?? []).entries()) {
      const found = await filesAt(declared.filesOf(declaration), entry, isWanted).catch(messageOf);
      const message = typeof found === 'string' ? found : `There is no ${noun} file at "${entry}".`;
      if (typeof found !== 'string' && found.length > 0) all.push(...found);
      else problem([field, index], message, "Paths start at the repository's root.");
    }
    return all;
  };
  const rego = await read('customChecks', 'Rego', isRego);
  problems.push(...rego.flatMap(([file, text]) => checkRego(file, text)));
  const regoText = rego.map(([, text]) => text).join('\n');
  if (Buffer.byteLength(regoText) > maxCheckBytes)
    problem(['customChecks'], 'The custom checks exceed 512 KiB.', 'Remove some.');
  checkStandards(spec, regoText, problem);

  const statements = (await read('vex', 'OpenVEX', isVex)).flatMap(([file, text]) => {
    try {
      return statementsIn(text, file);
    } catch (error) {
      problems.push(problemOf(error));
      return [];
    }
  });
  if (Buffer.byteLength(asYaml(statements)) > maxVexBytes) {
    problem(['vex'], 'The VEX statements exceed 384 KiB.', 'Keep those about what you run.');
  }
  return problems;
}

function checkTimes(
  { reportTTL, timeout, trivy = {}, compliance, exceptions = [] }: Spec,
  problem: ReportProblem,
): void {
  const durations = { reportTTL, timeout, 'trivy.database.checkInterval': trivy.database?.checkInterval };
  for (const [field, duration] of Object.entries(durations)) {
    if (duration && milliseconds(duration) < 1000)
      problem(field.split('.'), `${field} is under a second.`, 'Raise it.');
  }
  for (const [index, { expires }] of exceptions.entries()) {
    const isDate = new Date(expires).toJSON()?.startsWith(expires);
    if (!isDate) problem(['exceptions', index, 'expires'], `${expires} is not a date.`, 'Write it as year-month-day.');
  }
  try {
    if (compliance?.cron && nextRun(compliance.cron, new Date()) === Infinity) throw new Error('it never comes.');
  } catch (error) {
    problem(['compliance', 'cron'], `The schedule is not valid: ${messageOf(error)}`, 'Write it like "0 */6 * * *".');
  }
}

/** The API server would refuse every report, or every Job, that carries one of these. */
function checkLabels({ reports, jobs }: Spec, problem: ReportProblem): void {
  const maps = {
    'reports.labels': reports?.labels,
    'jobs.podLabels': jobs?.podLabels,
    'jobs.nodeSelector': jobs?.nodeSelector,
  };
  for (const [field, labels = {}] of Object.entries(maps)) {
    for (const [key, value] of Object.entries(labels)) {
      const path = [...field.split('.'), key];
      if (!isLabelKey(key)) problem(path, `"${key}" is not a label key.`, labelSpelling);
      else if (!isLabelValue(value)) problem(path, `"${value}" is not a label value.`, labelSpelling);
    }
  }
}

function checkEngine({ trivy = {}, enabled = allScanners }: Spec, problem: ReportProblem): void {
  const { path, claim, repository } = trivy.database ?? {};
  if ([path ?? claim, repository, trivy.server].filter(Boolean).length > 1) {
    problem(
      ['trivy'],
      'More than one vulnerability database is configured.',
      'Keep one of server, repository, and path or claim.',
    );
  }
  if (trivy.sbomSources?.length && enabled.includes('exposedSecret')) {
    const message = 'The layers of an image with a published SBOM are not read, so it would seem to hold no secret.';
    problem(['trivy', 'sbomSources'], message, 'Leave exposedSecret out of "enabled", or remove sbomSources.');
  }
}

function checkRegistries({ trivy: { caBundle, mirrors = {} } = {} }: Spec, problem: ReportProblem): void {
  if (caBundle && Object.keys(caBundle).length !== 1) {
    problem(['trivy', 'caBundle'], 'The CAs need exactly one source.', 'Give configMapRef or secretRef.');
  }
  for (const host of Object.keys(mirrors)) {
    if (/^[-\w.:]+$/.test(host) && parseImage(`${host}/a/b`).registry === canonicalRegistry(host)) continue;
    problem(
      ['trivy', 'mirrors', host],
      `"${host}" is not a registry's host.`,
      'Write it like docker.io or registry.example.com:5000.',
    );
  }
}

function checkResources(spec: Spec, problem: ReportProblem): void {
  const { requests, limits } = resourcesOf(spec);
  for (const [resource, word] of [
    ['memory', 'memory'],
    ['cpu', 'CPU'],
    ['ephemeral-storage', 'disk'],
  ] as const) {
    const limit = limits[resource];
    if (limit !== undefined && parseQuantity(requests[resource]) > parseQuantity(limit))
      problem(['resources'], `A Job would request more ${word} than its limit.`, 'Set both requests and limits.');
  }
}

/** A check that never runs never fails, so a control that cites one would pass. */
function checkStandards({ compliance }: Spec, rego: string, problem: ReportProblem): void {
  const ownChecks = [...rego.matchAll(/^#\s+id:\s*["']?([^\s"']+)/gm)].map(([, id = '']) => canonicalId(id));
  const taken = new Set(Object.keys(standards));
  for (const [index, { id, controls }] of (compliance?.custom ?? []).entries()) {
    const at = ['compliance', 'custom', index];
    if (taken.has(id)) problem([...at, 'id'], `There is already a standard "${id}".`, 'Choose another id.');
    taken.add(id);
    for (const [number, { checks = [] }] of controls.entries()) {
      for (const check of checks.filter((its) => ![...builtInChecks, ...ownChecks].includes(canonicalId(its)))) {
        const remedy = "Cite one of Trivy's, such as KSV-0014, or the id of one in customChecks.";
        problem([...at, 'controls', number, 'checks'], `No audit runs a check "${check}".`, remedy);
      }
    }
  }
}

/** Trivy silently skips a check that has no metadata. A library has no `deny` rule, and needs none. */
function checkRego(file: string, text: string): Problem[] {
  if (!/^package\s+\w/m.test(text))
    return [invalid('The file has no package.', { file, line: 1 }, 'Add "package user.NAME".')];
  const hasMetadata = /^# METADATA/m.test(text) && /^#\s+id:/m.test(text) && /^#\s+severity:/m.test(text);
  if (hasMetadata || !/^(deny|warn|violation)/m.test(text)) return [];
  const remedy = 'Start it with a "# METADATA" comment that has a title, and an id and a severity under "custom".';
  return [invalid('Trivy would not run this check.', { file, line: 1 }, remedy)];
}

export function noticesOf(config: Config, now: Date): string[] {
  const notices = config.exceptions
    .filter((exception) => hasExpired(exception, now))
    .map(({ id, expires }) => `The exception for ${id} expired on ${expires}, so its findings are reported again.`);
  if (enables(config, 'infraAssessment') && !scansCluster(config)) {
    notices.push(`Nodes and other cluster-scoped objects are not scanned in ${config.scope.mode}.`);
  }
  if (enables(config, 'clusterCompliance') && !enables(config, 'configAudit', 'rbacAssessment', 'infraAssessment')) {
    notices.push('clusterCompliance has nothing to examine without configAudit, rbacAssessment or infraAssessment.');
  }
  return notices;
}
