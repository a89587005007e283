import { Cron } from 'croner';
import { digestOf } from '../../../model/digest.ts';
import { describe, type ObjectRef } from '../../../model/object.ts';
import { type Config, enables } from '../config.ts';
import type { Check } from '../findings.ts';
import { fitting, largestReport, timestampOf } from '../reports/bodies.ts';
import { reportRef } from '../reports/kinds.ts';
import { commonLabels } from '../reports/metadata.ts';
import type { ScanPass } from '../scan/context.ts';
import { type ControlResult, evaluate } from './evaluate.ts';
import { type Standard, standardsOf } from './standards.ts';

export interface StandardResult extends Pick<Standard, 'title' | 'description'> {
  id: string;
  controls: (Omit<ControlResult, 'failing'> & { totalFail: number })[];
}

export function countOf({ controls }: StandardResult, status: ControlResult['status']): number {
  return controls.filter((control) => control.status === status).length;
}

export function nextRun(cron: string, after: Date): number {
  return new Cron(cron, { timezone: 'UTC' }).nextRun(after)?.getTime() ?? Infinity;
}

/** Folds the audits into one report for each standard: once they have first settled, and then on the schedule. */
export class Compliance {
  readonly #config: Config;
  #results: StandardResult[] = [];
  #dueAt = 0;
  /** How many audits the reports lack. One that failed at first must not leave its controls open until the next run. */
  #lacking = 0;

  constructor(config: Config) {
    this.#config = config;
  }

  async advance(pass: ScanPass): Promise<StandardResult[]> {
    if (!enables(this.#config, 'clusterCompliance')) return [];
    const { cron } = this.#config.compliance;
    const reports = [...standardsOf(this.#config)].map(([id, standard]) => {
      const own = reportRef('clusterCompliance', undefined, `${id}-${this.#config.installation}`);
      // The first installation in a cluster has the plain name.
      const ref = pass.store.get(own) || pass.store.isAnothers({ ...own, name: id }) ? own : { ...own, name: id };
      return { id, standard, ref, isMissing: !pass.keep(ref) };
    });
    const hasCaughtUp = pass.unaudited.length < this.#lacking;
    const isDue = Date.now() >= this.#dueAt || hasCaughtUp || reports.some(({ isMissing }) => isMissing);
    const isSettled = pass.unaudited.length === pass.gaps.filter(({ stage }) => /audit|node/.test(stage)).length;
    if (!isDue || !isSettled) return this.#results;

    const failures = pass.gaps.length;
    this.#results = await Promise.all(reports.map(({ id, standard, ref }) => this.#report(pass, id, standard, ref)));
    if (pass.gaps.length === failures) {
      this.#dueAt = nextRun(cron, pass.now);
      this.#lacking = pass.unaudited.length;
    }
    return this.#results;
  }

  async #report(
    pass: ScanPass,
    id: string,
    { controls, ...standard }: Standard,
    ref: ObjectRef,
  ): Promise<StandardResult> {
    const { cron, reportType } = this.#config.compliance;
    const audits = pass.entries.filter(({ note }) => note.failed);
    const outcomes = controls.map((control) => evaluate(control, audits, pass.unaudited));
    const { title, description, version } = standard;
    const counted = outcomes.map(({ failing, ...control }) => ({ ...control, totalFail: failing.length }));
    const result = { id, title, description, controls: counted };

    const cited = controls.map(({ checks, ...control }) => ({
      ...control,
      checks: checks.map((check) => ({ id: check })),
    }));
    const spec = { cron, reportType, compliance: { id, platform: 'k8s', ...standard, controls: cited } };
    const detail = reportType === 'all' ? await detailsOf(outcomes, largestReport) : undefined;
    const status = {
      summary: { passCount: countOf(result, 'PASS'), failCount: countOf(result, 'FAIL') },
      ...(detail
        ? { detailReport: { id, title, description, version, results: detail.results } }
        : { summaryReport: { id, title, controlCheck: counted.map(summaryOf) } }),
    };
    const metadata = { name: ref.name, labels: commonLabels(this.#config) };
    const inputs = digestOf([metadata, spec, status]);
    if (pass.keep(ref)?.inputs !== inputs) {
      const { mode, namespace, targetNamespaces, excludeNamespaces } = this.#config.scope;
      const dated = { ...status, updateTimestamp: timestampOf(Date.now()) };
      await pass.write(
        { apiVersion: ref.apiVersion, kind: ref.kind, metadata, spec, status: dated },
        { inputs, scope: detail?.cut ? { mode, namespace, targetNamespaces, excludeNamespaces } : undefined },
        detail?.cut,
      );
    }
    return result;
  }
}

/** Readers take a `totalFail` of 0 for a pass, so a control that was not judged has none. */
function summaryOf({ id, name, severity, status, totalFail }: StandardResult['controls'][number]): object {
  return { id, name, severity, totalFail: status === 'PASS' || status === 'FAIL' ? totalFail : undefined };
}

export async function detailsOf(
  outcomes: ControlResult[],
  limit: number,
): Promise<{ results: object[]; cut?: string }> {
  const share = limit / Math.max(1, outcomes.filter(({ status }) => status === 'FAIL').length);
  let omitted = 0;
  const detailOf = async ({ id, name, severity, status, checks, failing }: ControlResult): Promise<object> => {
    const found = await Promise.all(
      failing.map(async ({ subject, note, findings }) => {
        const listed = (await findings()) as Check[];
        return checks
          .filter((check) => note.failed?.includes(check))
          .map((checkID) => {
            const messages = listed
              .filter((finding) => finding.checkID === checkID)
              .flatMap((finding) => finding.messages);
            return { checkID, target: describe(subject), severity, success: false, messages };
          });
      }),
    );
    const all = found.flat().sort((left, right) => left.target.localeCompare(right.target, 'en'));
    const shown = fitting(all, share);
    omitted += all.length - shown.length;
    return { id, name, severity, status, checks: shown };
  };
  const results = await Promise.all(outcomes.map(detailOf));
  return {
    results,
    cut: omitted > 0 ? `Leaves out ${omitted} failing objects. The summary counts all controls.` : undefined,
  };
}
