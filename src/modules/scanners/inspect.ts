import pLimit from 'p-limit';
import { formatImage, parseImage } from '../../kube/image-reference.ts';
import { loginsFor, loginsIn, type RegistryLogin } from '../../kube/pull-secrets.ts';
import { describe, isSecret, type KubeObject } from '../../model/object.ts';
import type { Finding, Findings } from '../../model/plan.ts';
import { messageOf, type Problem } from '../../model/problem.ts';
import type { Change, ObserveContext } from '../../planner/module.ts';
import { type Config, enables, type Scanner } from './config.ts';
import { declarationIn, localConfig, sourceOf } from './declaration.ts';
import { type Check, filtersOf, idOf, placeOf, reported, type ScanFinding } from './findings.ts';
import { processRunner } from './runners/runner.ts';
import { auditorsOf, batchesOf, failuresFor } from './scan/audits.ts';
import { bareEngine, engineOf, loginsForImage } from './scan/credentials.ts';
import { imageFindings } from './scan/image-findings.ts';
import { firstSuccess, pullNames } from './scan/mirrors.ts';
import { type SettingsMap, settingsRef, sourceIn } from './settings-map.ts';
import { subjectKindOf } from './subjects/kinds.ts';
import { findingScopeOf, type Scannable, type ScannedObject, subjectOf } from './subjects/subject.ts';
import { isExcluded, scannedContainers } from './subjects/targets.ts';
import type { ImageScan } from './trivy/image.ts';

/** Keyed by id and package or place, so that a new tag with an old vulnerability adds nothing. */
type FindingsByKey = Map<string, Finding>;

/** Scans the two sides of each step, as far as they differ. It writes nothing. */
export async function inspect(
  context: ObserveContext,
  changes: Change[],
): Promise<{ findings: Map<string, Findings>; problems: Problem[] }> {
  const config = await judgingConfig(context);
  const findings = new Map<string, Findings>();
  const problems: Problem[] = [];
  if (!config) return { findings, problems };

  const sides = changes.map(({ step, before, after }) => ({
    step,
    before: subjectFor(before, config),
    after: subjectFor(after, config),
  }));
  const differing = sides.filter(({ before, after }) => before?.specHash !== after?.specHash);
  const inspector = new Inspector(
    context,
    config,
    changes,
    differing.flatMap(({ before, after }) => [before ?? [], after ?? []].flat()),
  );
  const compare = async ({ step, before, after }: (typeof sides)[number]): Promise<void> => {
    // Where the old side cannot be scanned, all that is in the new one counts as added.
    const old = inspector.findingsIn(before, after, step.sensitive).catch((): FindingsByKey => new Map());
    try {
      const [now, then] = await Promise.all([inspector.findingsIn(after, before, step.sensitive), old]);
      const only = (these: FindingsByKey, others: FindingsByKey): Finding[] =>
        [...these].flatMap(([key, finding]) => (others.has(key) ? [] : finding));
      const [added, removed] = [only(now, then), only(then, now)];
      if (added.length + removed.length > 0) findings.set(step.id, { added, removed });
    } catch (error) {
      const reason = step.sensitive ? 'The reason is withheld, because the object is encrypted.' : messageOf(error);
      problems.push({
        type: 'unknown',
        target: step.id,
        message: `${describe(step.target)} could not be scanned. ${reason}`,
      });
    }
  };
  await Promise.all(differing.map(compare));
  return { findings, problems };
}

/** The settings in force judge a commit, so that it cannot bring its own exception. */
async function judgingConfig(context: ObserveContext): Promise<Config | undefined> {
  const map = await context.live.get<SettingsMap>(settingsRef(context.installation, context.settings));
  if (map) return localConfig(context, sourceIn(map));
  const declaration = declarationIn(context);
  if (!declaration) return undefined;
  const { spec } = declaration.value;
  // A pull request may not run Rego here, nor say where credentials go.
  const allowed = context.untrusted ? { enabled: spec.enabled } : spec;
  return localConfig(context, await sourceOf(allowed, context.filesOf(declaration)));
}

function subjectFor(object: KubeObject | undefined, config: Config): ScannedObject | undefined {
  const isDeployment = object?.apiVersion === 'apps/v1' && object.kind === 'Deployment';
  if (!object || !(isDeployment || subjectKindOf(object)) || object.kind === 'Node') return undefined;
  const subject = subjectOf(object as Scannable, config);
  const kind = isDeployment ? 'ReplicaSet' : object.kind;
  const isWanted = !subject?.pod || (config.workloadKinds as string[]).includes(kind);
  return subject?.json && isWanted && !isExcluded(config, subject) ? subject : undefined;
}

class Inspector {
  readonly #context: ObserveContext;
  readonly #config: Config;
  readonly #changes: Change[];
  readonly #subjects: ScannedObject[];
  readonly #runner: ReturnType<typeof processRunner>;
  readonly #limit: ReturnType<typeof pLimit>;
  readonly #filterAt: ReturnType<typeof filtersOf>;
  readonly #audits = new Map<ScannedObject, Promise<Check[]>>();
  readonly #images = new Map<string, Promise<ImageScan>>();
  #database: Promise<unknown> | undefined;

  constructor(context: ObserveContext, config: Config, changes: Change[], subjects: ScannedObject[]) {
    this.#context = context;
    this.#config = config;
    this.#changes = changes;
    this.#subjects = subjects;
    this.#runner = processRunner(context.signal ?? new AbortController().signal);
    this.#limit = pLimit(config.concurrency);
    this.#filterAt = filtersOf(config, context.now);
    const audited = subjects
      .filter((subject) => auditorsOf(config, subject).length > 0)
      .map((subject) => ({ subject }));
    for (const batch of batchesOf(audited, config.concurrency)) {
      const input = { objects: batch.map(({ subject }) => subject.json as string), checks: config.checks };
      const audit = this.#limit(() => this.#runner.run({ name: 'audit', input, engine: bareEngine(config) }));
      for (const [index, { subject }] of batch.entries()) {
        this.#audits.set(
          subject,
          audit.then(({ failures }) => failures[index] as Check[]),
        );
      }
    }
  }

  /** An image that the other side has too is not scanned. */
  async findingsIn(
    subject: ScannedObject | undefined,
    other: ScannedObject | undefined,
    isSensitive = false,
  ): Promise<FindingsByKey> {
    const found: FindingsByKey = new Map();
    if (!subject) return found;
    const add = (scanner: Scanner, findings: ScanFinding[], image?: string): void => {
      for (const finding of enables(this.#config, scanner) ? findings : []) {
        const [id, place] = [idOf(finding), placeOf(finding)];
        const about = isSensitive || !image ? describe(subject) : `${place} in ${image}`;
        const key = `${id} ${'resource' in finding ? finding.resource : place}`;
        found.set(key, { id, severity: finding.severity, title: finding.title, scanner, subject: about });
      }
    };
    const shared = new Set(this.#imagesOf(other));
    const images = this.#imagesOf(subject).filter((image) => !shared.has(image));
    const [failures = [], scans] = await Promise.all([
      this.#audits.get(subject),
      Promise.all(images.map((image) => this.#scan(image))),
    ]);
    for (const [index, scan] of scans.entries()) {
      const image = images[index] as string;
      const contents = { findings: async () => scan, sbom: async () => scan.sbom };
      const selection = {
        filter: this.#filterAt(findingScopeOf(subject, image)),
        statements: this.#config.statements,
        image: { ...parseImage(image), digest: scan.digest },
      };
      for (const scanner of ['vulnerability', 'exposedSecret'] as const) {
        add(scanner, await imageFindings(scanner, contents, selection), image);
      }
    }
    const shown = reported(this.#filterAt(findingScopeOf(subject)), failures);
    for (const scanner of auditorsOf(this.#config, subject)) add(scanner, failuresFor(scanner, subject, shown));
    return found;
  }

  #imagesOf(subject: ScannedObject | undefined): string[] {
    if (!enables(this.#config, 'vulnerability', 'exposedSecret')) return [];
    return scannedContainers(this.#config, subject?.pod?.containers ?? []).map(({ image }) => image);
  }

  #scan(image: string): Promise<ImageScan> {
    const { live } = this.#context;
    const config = this.#config;
    const scan = async (): Promise<ImageScan> => {
      const engine = await engineOf(live, config);
      const [withVulnerabilities, withSecrets] = [enables(config, 'vulnerability'), enables(config, 'exposedSecret')];
      if (withVulnerabilities) this.#database ??= this.#runner.run({ name: 'database', input: null, engine });
      await this.#database;
      const users = this.#subjects.filter((subject) => this.#imagesOf(subject).includes(image));
      const pull = async (name: string): Promise<ImageScan> => {
        const logins = [
          ...loginsFor(name, this.#plannedLogins(users)),
          ...(await loginsForImage(live, config, name, users)),
        ];
        const input = { image: name, logins, fields: [], withVulnerabilities, withSecrets };
        return this.#runner.run({ name: 'image', input, engine });
      };
      return firstSuccess(pullNames(config, formatImage(parseImage(image))).map((name) => () => pull(name)));
    };
    const scanned = this.#images.get(image) ?? this.#limit(scan);
    this.#images.set(image, scanned);
    return scanned;
  }

  /** From pull secrets that come with the same plan. */
  #plannedLogins(users: ScannedObject[]): RegistryLogin[] {
    const isUsed = ({ metadata }: KubeObject): boolean =>
      users.some(
        ({ namespace, pod }) =>
          namespace === metadata.namespace && pod?.imagePullSecrets?.some(({ name }) => name === metadata.name),
      );
    return this.#changes.flatMap(({ after }) =>
      after && isSecret(after) && isUsed(after) ? loginsIn(after as never) : [],
    );
  }
}
