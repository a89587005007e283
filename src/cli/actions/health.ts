import { readFile } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import pLimit from 'p-limit';
import { parseSelector, type Selectable } from '../../applier/selector.ts';
import { HealthChecker } from '../../health/checker.ts';
import { Evidence } from '../../health/evidence.ts';
import { Explainer } from '../../health/explainer.ts';
import { objectsAmong } from '../../health/given-objects.ts';
import { lastLogLines } from '../../health/logs.ts';
import { plain } from '../../health/states.ts';
import { asManaged, readAll } from '../../kube/read-many.ts';
import type { HealthTree } from '../../model/explanation.ts';
import { byWorstHealth, type Health, isSettled } from '../../model/health.ts';
import { stringifyJson } from '../../model/json.ts';
import { describe, type KubeObject, keyOf, refOf } from '../../model/object.ts';
import { formatProblem, TrimtabError } from '../../model/problem.ts';
import type { Declaration } from '../../model/repository.ts';
import { isPartialApply } from '../../model/step-id.ts';
import { modules } from '../../modules/index.ts';
import { refOfEntry } from '../../planner/live/changed-objects.ts';
import { type Cause, renderHealthText } from '../../render/health-text.ts';
import { checkDeclaration } from '../../source/declarations.ts';
import { type Dump, readDump } from '../../source/object-dump.ts';
import { problemOf } from '../../source/source-error.ts';
import { Diagnoser } from '../../state/diagnosis.ts';
import { readOverview } from '../../state/overview.ts';
import { State } from '../../state/state.ts';
import { connectToInstallation, type InstallationFlags } from '../agent-flags.ts';
import { exitStatus } from '../exit-status.ts';
import { colorsFor } from '../terminal.ts';

interface Flags extends InstallationFlags {
  file?: string[];
  full?: boolean;
  detailedExitcode?: boolean;
  format: string;
}

type Found = HealthTree & Cause;
type Filter = (subject: Selectable) => boolean;

const logsShown = 10;
/** From so many objects on, one list of a namespace's pods costs less than one for each workload. */
const many = 20;

export async function health(selector: string | undefined, flags: Flags): Promise<void> {
  const fits = selector === undefined ? () => true : parseSelector(selector);
  const found = await (flags.file ? inFiles(flags.file, fits) : inCluster(flags, fits));
  if (selector !== undefined && found.length === 0) {
    throw new TrimtabError(
      `No object matches "${selector}".`,
      'Give a file, a folder, Kind/name, namespace=NAME or a label.',
    );
  }
  if (flags.format === 'json') console.log(stringifyJson(found, 2));
  else process.stdout.write(renderHealthText(found.toSorted(byWorstHealth), colorsFor(process.stdout), flags.full));
  if (flags.detailedExitcode && !found.every(isSettled)) process.exitCode = exitStatus.steps;
}

async function inCluster(flags: Flags, fits: Filter): Promise<Found[]> {
  const { client, installationRef } = await connectToInstallation(flags);
  const [state, overview] = await Promise.all([
    State.read(client, installationRef),
    readOverview(client, installationRef).catch(() => undefined),
  ]);
  if (!state.accepted) return [];
  const managed = [...state.inventory]
    .filter(([key]) => !isPartialApply(key))
    .sort(([left], [right]) => (left < right ? -1 : 1))
    .map(([id, entry]) => ({
      id,
      target: refOfEntry(id, entry),
      source: entry.file,
      module: entry.module,
      app: entry.app,
    }));
  const reading = asManaged(installationRef.installation, state.accepted.settings);
  const observed = await readAll(
    client,
    managed.map(({ target }) => target),
    reading,
  );
  const chosen = managed.filter((one) => fits({ ...one, labels: observed.get(one.id)?.object?.metadata.labels }));

  // Only the agent knows how long an object has been in trouble, and so whether a failure is certain yet.
  const watched = overview?.unhealthy?.filter(({ state }) => state === 'failed' || state === 'progressing');
  const reports = new Map(watched?.map((one) => [describe(one), one]));
  const diagnoser = new Diagnoser(client, state, { modules, ofMany: chosen.length >= many });
  let logs = 0;
  return pLimit(16).map(chosen, async ({ id, target }): Promise<Found> => {
    const object = observed.get(id)?.object;
    const known = reports.get(describe(target));
    const { tree, explanation, failing } = await (object
      ? diagnoser.diagnoseObject(object, known)
      : diagnoser.diagnose(target));
    const log = failing && ++logs <= logsShown ? await lastLogLines(client, failing) : undefined;
    return { ...tree, explanation, log };
  });
}

/** In the order of the files. */
async function inFiles(files: string[], fits: Filter): Promise<Found[]> {
  const dumps: (Dump & { file: string })[] = [];
  for (const file of files) dumps.push({ file, ...(await dumpOf(file)) });
  const objects = dumps.flatMap((dump) => dump.objects);
  if (objects.length === 0) {
    throw new TrimtabError(
      `There is no object in ${files.map(nameOf).join(', ')}.`,
      'Give the output of "kubectl get -o yaml".',
    );
  }
  const declarations = await healthDeclarationsIn(dumps);
  const checker = new HealthChecker({ modules, declarations, definitions: objects });
  const source = objectsAmong(objects);
  // The file's pods count as a cluster's would. Evidence remembers by UID, which an object in a file may lack.
  const healthOf = async (object: KubeObject): Promise<Health> =>
    plain(await new Evidence(source).weigh(await checker.read(object), object));
  const explainer = new Explainer({ source, checker: { healthOf }, ofMany: true });
  const isChosen = (object: KubeObject, source: string): boolean =>
    fits({ id: keyOf(refOf(object)), target: refOf(object), source, labels: object.metadata.labels });
  const chosen = dumps.flatMap(({ file, objects }) =>
    objects.filter((object) => !isEvent(object) && isChosen(object, file)),
  );
  return Promise.all(
    chosen.map(async (object) => {
      const { tree, explanation } = await explainer.diagnose(object).catch((error) => {
        // No API server has checked the types of a file's fields.
        if (!(error instanceof TypeError)) throw error;
        const message = `${describe(refOf(object))}, or an object that it owns, has a field of the wrong type.`;
        throw new TrimtabError(message, 'Give objects as "kubectl get -o yaml" prints them.', { cause: error });
      });
      return { ...tree, explanation };
    }),
  );
}

/** Events have no health. They go into the explanations. */
const isEvent = ({ apiVersion, kind }: KubeObject): boolean =>
  kind === 'Event' && /^(events\.k8s\.io\/)?v1$/.test(apiVersion);

const nameOf = (file: string): string => (file === '-' ? 'standard input' : file);

async function dumpOf(file: string): Promise<Dump> {
  const bytes = await (file === '-' ? buffer(process.stdin) : readFile(file)).catch((error: NodeJS.ErrnoException) => {
    const why = { ENOENT: 'does not exist', EISDIR: 'is a folder' }[error.code ?? ''];
    throw why ? new TrimtabError(`${file} ${why}.`, 'Name a file, or - for standard input.') : error;
  });
  try {
    return readDump(bytes, nameOf(file));
  } catch (error) {
    throw new TrimtabError(formatProblem(problemOf(error)));
  }
}

async function healthDeclarationsIn(dumps: Dump[]): Promise<Declaration[]> {
  const checked = await Promise.all(dumps.flatMap(({ declarations }) => declarations.map(checkDeclaration)));
  const declarations = checked.flatMap(({ declaration }) => (declaration?.kind === 'Health' ? declaration : []));
  const problems = checked.flatMap(({ problems = [] }) => problems);
  if (declarations.length > 0) problems.push(...(await import('../../health/validate.ts')).validate({ declarations }));
  if (problems.length > 0) throw new TrimtabError(problems.map(formatProblem).join('\n'));
  return declarations;
}
