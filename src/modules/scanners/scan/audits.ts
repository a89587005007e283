import { availableParallelism } from 'node:os';
import manifest from '../../../../package.json' with { type: 'json' };
import { digestOf } from '../../../model/digest.ts';
import { groupBy } from '../../../model/group-by.ts';
import { isAbout } from '../checks.ts';
import { type Config, collectsNodes, enables, type Scanner } from '../config.ts';
import { type Check, type Filter, isExcepted, reported } from '../findings.ts';
import type { NodeFacts } from '../nodes/collector.ts';
import { type Body, findingsBody, largestReport, scannerOf, timestampOf } from '../reports/bodies.ts';
import { reportRef } from '../reports/kinds.ts';
import { reportMetadata, reportNamer } from '../reports/metadata.ts';
import type { ReportAnnotation } from '../reports/store.ts';
import { subjectKindOf } from '../subjects/kinds.ts';
import { findingScopeOf, type ScannedObject } from '../subjects/subject.ts';
import { hasLapsed, type ScanContext, type ScanPass } from './context.ts';
import { bareEngine } from './credentials.ts';

export interface Audited {
  failures: Check[];
  passes: Check[];
  trivyVersion: string;
}

/** Trivy takes half a second to load its checks, and its memory grows with the batch. */
const largestBatch = 250;

export function auditorsOf(config: Config, subject: ScannedObject): Scanner[] {
  if (subject.kind === 'Node' && !collectsNodes(config)) return [];
  const role = subjectKindOf(subject)?.role ?? 'workload';
  const scanners: Scanner[] = [role === 'workload' ? 'configAudit' : role];
  return scanners.concat(subject.component ? 'infraAssessment' : []).filter((scanner) => enables(config, scanner));
}

/** A control-plane pod has two reports, and the checks on its flags belong in the infrastructure one. */
export function failuresFor(scanner: Scanner, subject: ScannedObject, failures: Check[]): Check[] {
  if (!subject.component) return failures;
  return failures.filter(({ checkID }) => checkID.startsWith('AVD-KCV-') === (scanner === 'infraAssessment'));
}

/** The failures, and after them the checks that are about this object and have passed. A node's are those `examined`. */
export function auditBody(
  scanner: Scanner,
  subject: ScannedObject,
  { failures, passes, examined }: Omit<Audited, 'trivyVersion'> & { examined?: string[] },
  filter: Filter,
  limit: number,
): Body {
  const passed = passes.filter(({ checkID }) => isAbout(checkID, subject) && (examined?.includes(checkID) ?? true));
  const shown = (checks: Check[]): Check[] => reported(filter, failuresFor(scanner, subject, checks));
  return findingsBody('checks', shown(failures), limit, shown(passed));
}

/** Of one kind each, and of even size. */
export function batchesOf<Item extends { subject: ScannedObject }>(items: Item[], concurrency: number): Item[][] {
  return [...groupBy(items, ({ subject }) => subject.kind).values()].flatMap((ofKind) => {
    const sideBySide = Math.min(concurrency, availableParallelism(), Math.ceil(ofKind.length / 100));
    const count = Math.max(sideBySide, Math.ceil(ofKind.length / largestBatch));
    return Array.from({ length: count }, (_, batch) => ofKind.filter((_, index) => index % count === batch));
  });
}

const keyFor = ({ uid, specHash }: ScannedObject): string => `audit:${uid}/${specHash}`;

/** Configuration, RBAC and infrastructure. A report is its own record, so an object is audited only if it has changed. */
export class Audits {
  readonly #context: ScanContext;
  /** Trivy's built-in checks change with trimtab's version, or with the image. */
  readonly #checksHash: string;
  /** Results that are not yet in a report. */
  readonly #audited = new Map<string, Audited>();
  readonly #collected = new Map<string, NodeFacts & { at: number }>();

  constructor(context: ScanContext) {
    this.#context = context;
    this.#checksHash = digestOf([manifest.version, context.config.jobs.image, context.config.checks]).slice(0, 10);
  }

  async advance(pass: ScanPass, targets: ScannedObject[]): Promise<void> {
    const { config, queue } = this.#context;
    const nameFor = reportNamer();
    const due: { subject: ScannedObject; json: string }[] = [];
    const unfinished = new Set<string>();
    // Results that arrive during the pass are for the next one.
    const [audited, collected] = [new Map(this.#audited), [...this.#collected.keys()]];

    const advance = async (subject: ScannedObject): Promise<void> => {
      const key = keyFor(subject);
      const name = nameFor(subject);
      const reports = auditorsOf(config, subject).map((scanner) =>
        this.#report(pass, scanner, subject, name, audited.get(key)),
      );
      if ((await Promise.all(reports)).every(Boolean)) return;
      unfinished.add(key);
      if (audited.has(key)) return;
      pass.unaudited.push(subject);
      const json = subject.json ?? this.#nodeInfo(pass, subject);
      if (json && queue.isDue(key) && !this.#audited.has(key)) due.push({ subject, json });
      const setback = queue.setback(key);
      if (setback) pass.gaps.push({ ...setback, stage: 'audit', about: subject });
    };
    await Promise.all(targets.map(advance));

    for (const key of [...audited.keys(), ...collected].filter((key) => !unfinished.has(key))) {
      this.#audited.delete(key);
      this.#collected.delete(key);
    }
    for (const batch of batchesOf(due, config.concurrency)) {
      queue.start(
        batch.map(({ subject }) => keyFor(subject)),
        () => this.#audit(batch),
      );
    }
  }

  async #audit(batch: { subject: ScannedObject; json: string }[]): Promise<void> {
    const { config, runner } = this.#context;
    const input = {
      objects: batch.map(({ json }) => json),
      checks: config.checks,
      withPasses: config.reports.passedChecks,
    };
    const { failures, passes, trivyVersion } = await runner.run({ name: 'audit', input, engine: bareEngine(config) });
    for (const [index, { subject }] of batch.entries()) {
      this.#audited.set(keyFor(subject), {
        failures: failures[index] as Check[],
        passes: passes[index] as Check[],
        trivyVersion,
      });
    }
  }

  /** The document to audit for a node, once its collector has run. */
  #nodeInfo(pass: ScanPass, node: ScannedObject): string | undefined {
    const { nodeQueue, collect } = this.#context;
    const key = keyFor(node);
    const facts = this.#collected.get(key);
    if (facts) {
      const { type, info } = facts;
      return JSON.stringify({ apiVersion: 'v1', kind: 'NodeInfo', metadata: { name: node.name }, type, info });
    }
    const setback = nodeQueue.request(key, async () => {
      this.#collected.set(key, { ...(await collect(node.name)), at: Date.now() });
    });
    if (setback) pass.gaps.push({ ...setback, stage: 'node', about: node });
    return undefined;
  }

  /** Whether the report is up to date, or could be brought up to date. */
  async #report(
    pass: ScanPass,
    scanner: Scanner,
    subject: ScannedObject,
    name: string,
    audited?: Audited,
  ): Promise<boolean> {
    const { config } = this.#context;
    const ref = reportRef(scanner, subject.namespace, name);
    const filter = pass.filterAt(findingScopeOf(subject));
    const labels = { 'resource-spec-hash': subject.specHash.slice(0, 10), 'plugin-config-hash': this.#checksHash };
    const metadata = reportMetadata(config, subject, name, labels);
    const inputs = digestOf([
      metadata,
      subject.specHash,
      filter.severities,
      filter.excepted,
      ...(config.reports.passedChecks ? ['passes'] : []),
    ]);

    let note: ReportAnnotation | undefined = pass.keep(ref);
    let checks = pass.store.get(ref)?.checks ?? [];
    let isCurrent = note?.inputs === inputs && !hasLapsed(this.#context, note.collectedAt ?? Infinity);
    if (!isCurrent && audited) {
      const failures = failuresFor(scanner, subject, audited.failures);
      checks = reported(filter, failures);
      const failed = [...new Set(failures.filter((check) => !isExcepted(filter, check)).map(({ checkID }) => checkID))];
      const node = this.#collected.get(keyFor(subject));
      const results = { ...audited, examined: node?.examined };
      const { fields, totals, cut } = auditBody(scanner, subject, results, filter, largestReport);
      note = { inputs, totals, failed, examined: node?.examined, collectedAt: node?.at };
      // trivy-operator's CRDs have a time only in configuration audits.
      const updateTimestamp = scanner === 'configAudit' ? timestampOf(Date.now()) : undefined;
      const report = { updateTimestamp, scanner: scannerOf(audited.trivyVersion), ...fields };
      isCurrent = await pass.write({ apiVersion: ref.apiVersion, kind: ref.kind, metadata, report }, note, cut);
    }
    if (note) pass.entries.push({ scanner, report: ref, subject, note, findings: async () => checks });
    return isCurrent;
  }
}
