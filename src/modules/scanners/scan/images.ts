import { formatImage, parseImage } from '../../../kube/image-reference.ts';
import { digestOf } from '../../../model/digest.ts';
import { groupBy } from '../../../model/group-by.ts';
import { sameJson } from '../../../model/json.ts';
import { enables } from '../config.ts';
import type { Vulnerability } from '../findings.ts';
import type { Container } from '../subjects/subject.ts';
import type { Target } from '../subjects/targets.ts';
import type { ImageScan, Sbom } from '../trivy/image.ts';
import { hasLapsed, type ScanContext, type ScanPass } from './context.ts';
import { engineOf, loginsForImage } from './credentials.ts';
import { DatabaseWatch } from './database-watch.ts';
import type { KeptScan, KeptScans } from './kept-scans.ts';
import { firstSuccess, pullNames } from './mirrors.ts';
import { Tags } from './tags.ts';

/** One container of one workload. */
export interface ContainerUse {
  target: Target;
  container: Container;
  reportName: string;
  /** Given where there is nothing to pull. */
  sbom?: Sbom;
}

/** The containers that run one digest, and what is known of it. */
export interface ImageState {
  uses: ContainerUse[];
  scan?: KeptScan;
  /** A scan is on its way, so the reports stay as they are. */
  isPending: boolean;
}

/** A name to pull by, and the containers that use it. */
interface Source {
  image: string;
  uses: ContainerUse[];
}

type Database = ReturnType<DatabaseWatch['current']>;

/** Each node that is tried costs a Job. */
const maxNodes = 2;

const usersOf = (uses: ContainerUse[]): Target[] => uses.map(({ target }) => target);

/**
 * Sees to it that each digest is pulled once, and matched again when the database changes or the TTL ends. Where its
 * SBOM would give other findings than the image, it is pulled again instead.
 */
export class ImageScans {
  readonly database: DatabaseWatch;
  readonly #context: ScanContext;
  readonly #kept: KeptScans;
  readonly #tags: Tags;
  readonly #options: string;

  constructor(context: ScanContext, kept: KeptScans) {
    this.#context = context;
    this.#kept = kept;
    this.#tags = new Tags(context, kept);
    this.database = new DatabaseWatch(context);
    const { platform, skipFiles, skipDirs, vulnType, sbomSources } = context.config.trivy;
    this.#options = digestOf({ platform, skipFiles, skipDirs, vulnType, sbomSources });
  }

  async advance(pass: ScanPass, uses: ContainerUse[]): Promise<ImageState[]> {
    const { config, queue } = this.#context;
    const isWanted = uses.length > 0 && enables(config, 'vulnerability');
    const database: Database = isWanted ? this.database.current() : { isChecking: false };
    const about = { kind: 'Database', name: 'advisories' };
    if (database.setback) pass.gaps.push({ ...database.setback, stage: 'database', about });

    const byImage = groupBy(uses, ({ container }) => container.running ?? formatImage(parseImage(container.image)));
    const located = [...byImage].map(([image, its]) => ({ ...this.#tags.locate(image, usersOf(its)), uses: its }));
    const states = [...groupBy(located, ({ image }) => image.split('@')[1] ?? image)].map(([key, group]) => {
      const its = group.flatMap((member) => member.uses);
      const { image, isPending } = group[0] as (typeof group)[number];
      const scan = this.#kept.get(key);
      const work = this.#workFor(group, scan, database.version);
      if (work && !isPending && !database.isChecking) queue.request(`image:${key}`, work);
      const setback = work && queue.setback(`image:${key}`);
      const name = (its[0] as ContainerUse).container.image;
      if (setback) pass.gaps.push({ ...setback, stage: 'image', about: { kind: 'Image', name } });
      // Without a digest, nothing says that the reports are out of date.
      return { uses: its, scan, isPending: (work !== undefined && !setback) || !image.includes('@') };
    });

    this.#tags.keepOnly(byImage);
    const inUse = new Set(states.map(({ scan }) => scan));
    // A rollback, or a Job that comes again, finds its scan still there.
    const unused = this.#kept
      .all()
      .filter((scan) => !inUse.has(scan) && hasLapsed(this.#context, scan.match?.at ?? scan.pulledAt));
    if (!located.some(({ isPending }) => isPending)) await Promise.all(unused.map((scan) => this.#kept.remove(scan)));
    return states;
  }

  #workFor(sources: Source[], scan?: KeptScan, database?: string): (() => Promise<void>) | undefined {
    const { image, uses } = sources[0] as Source;
    const { config } = this.#context;
    const given = uses[0]?.sbom;
    const pull = (): Promise<void> => this.#pull(sources, database);
    if (given && !scan) return () => this.#keep(image, given);
    if (!scan || !(given || this.#isComplete(scan))) return pull;
    if (!database) return undefined;
    const { match } = scan;
    const isCurrent = match?.database === database && sameJson(match.fields, config.reports.vulnerabilityFields);
    if (isCurrent && !hasLapsed(this.#context, match.at)) return undefined;
    if (!given && !scan.inventory) return pull;
    return async () => {
      if (!(await this.#match(scan, database))) await pull();
    };
  }

  #isComplete({ options, withSecrets }: KeptScan): boolean {
    return options === this.#options && (withSecrets || !enables(this.#context.config, 'exposedSecret'));
  }

  /** One digest may go by several names, and a name that cannot be pulled must not hide the others. */
  async #read(sources: Source[], withVulnerabilities: boolean): Promise<ImageScan> {
    const { client, config, runner, beside } = this.#context;
    const engine = await engineOf(client, config);
    const fields = config.reports.vulnerabilityFields;
    const wanted = { fields, withSecrets: enables(config, 'exposedSecret'), withVulnerabilities };
    const fromRegistries = sources
      .filter(({ uses }) => uses.some(({ container }) => !container.onNode?.isLocal))
      .flatMap(({ image: name, uses }) =>
        pullNames(config, name).map((image) => async () => {
          const logins = await loginsForImage(client, config, image, usersOf(uses));
          return runner.run({ name: 'image', input: { ...wanted, image, logins }, engine });
        }),
      );
    const { image } = sources[0] as Source;
    const copies = sources.flatMap(({ uses }) => uses.flatMap(({ container }) => container.onNode ?? []));
    const fromNodes = [...new Map(copies.map((copy) => [copy.node, copy])).values()]
      .slice(0, maxNodes)
      .map(
        (copy) => () =>
          beside(copy).run({ name: 'image', input: { ...wanted, image, logins: [], isInPod: true }, engine }),
      );
    return firstSuccess([...fromRegistries, ...fromNodes]);
  }

  async #pull(sources: Source[], database?: string): Promise<void> {
    const { sbom, vulnerabilities, secrets, ...facts } = await this.#read(sources, database !== undefined);
    const { image } = sources[0] as Source;
    const isTag = !image.includes('@');
    const earlier = this.#kept.get(facts.digest);
    // The same program has read the same files, so the reports of the SBOM and the secrets stand.
    const isRepeat = earlier?.match && this.#isComplete(earlier) && earlier.trivyVersion === facts.trivyVersion;
    const kept = {
      ...facts,
      options: this.#options,
      pulledAt: isRepeat ? earlier.pulledAt : Date.now(),
      withSecrets: enables(this.#context.config, 'exposedSecret'),
      match: database ? this.#matchOf(earlier, database, vulnerabilities) : undefined,
      tags: { ...earlier?.tags, ...(isTag && { [image]: Date.now() }) },
    };
    await this.#kept.save(kept, { vulnerabilities, secrets }, sbom);
    if (isTag) this.#tags.learn(image, facts.digest);
  }

  #keep(image: string, sbom: Sbom): Promise<void> {
    const digest = image.split('@')[1] as string;
    const facts = { digest, trivyVersion: '', os: {}, pulledAt: Date.now(), withSecrets: false, tags: {} };
    return this.#kept.save(facts, { vulnerabilities: [], secrets: [] }, sbom);
  }

  /** False if the SBOM has not told Trivy what the image did. Then the result is dropped. */
  async #match(scan: KeptScan, database: string): Promise<boolean> {
    const { client, config, runner } = this.#context;
    const fields = config.reports.vulnerabilityFields;
    const stored = await this.#kept.read(scan);
    const [{ secrets }, sbom, engine] = await Promise.all([stored.findings(), stored.sbom(), engineOf(client, config)]);
    const { vulnerabilities, trivyVersion, inventory, eosl } = await runner.run({
      name: 'sbom',
      input: { sbom, fields },
      engine,
    });
    if (scan.inventory && scan.inventory !== inventory) return false;
    const match = this.#matchOf(scan, database, vulnerabilities);
    await this.#kept.save(
      { ...scan, trivyVersion, os: { ...scan.os, eosl }, match },
      { vulnerabilities, secrets },
      sbom,
    );
    return true;
  }

  /** A new database that changes nothing leaves the time, and with it the reports, alone. */
  #matchOf(earlier: KeptScan | undefined, database: string, vulnerabilities: Vulnerability[]): KeptScan['match'] {
    const at = earlier?.content === digestOf(vulnerabilities) ? earlier.match?.at : undefined;
    const fields = this.#context.config.reports.vulnerabilityFields;
    return { database, fields, at: at !== undefined && !hasLapsed(this.#context, at) ? at : Date.now() };
  }
}
