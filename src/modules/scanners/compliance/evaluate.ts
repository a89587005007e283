import { isAbout } from '../checks.ts';
import type { Entry } from '../scan/context.ts';
import type { ScannedObject } from '../subjects/subject.ts';
import type { Control } from './standards.ts';

export type Audited = Pick<Entry, 'scanner' | 'subject' | 'note' | 'findings'>;

export interface ControlResult extends Control {
  /** A control passes only if something was examined, and everything that it covers was. */
  status: 'PASS' | 'FAIL' | 'NOT_EXAMINED' | 'MANUAL';
  failing: Audited[];
}

export function failingAmong(audits: Audited[], checks: string[]): Audited[] {
  return audits.filter(({ note }) => checks.some((check) => note.failed?.includes(check)));
}

export function evaluate(control: Control, audits: Audited[], unaudited: ScannedObject[]): ControlResult {
  const failing = failingAmong(audits, control.checks);
  const wasExamined = (check: string): boolean => {
    const isInfrastructure = check.startsWith('AVD-KCV');
    return audits.some(
      ({ scanner, subject, note }) =>
        // A control-plane pod has two reports, and each holds one family of checks.
        (!subject.component || (scanner === 'infraAssessment') === isInfrastructure) &&
        isAbout(check, subject) &&
        (note.examined?.includes(check) ?? true),
    );
  };
  const isComplete =
    control.checks.some(wasExamined) &&
    !control.checks.some((check) => unaudited.some((subject) => isAbout(check, subject)));
  if (control.checks.length === 0) return { ...control, failing, status: 'MANUAL' };
  return { ...control, failing, status: failing.length > 0 ? 'FAIL' : isComplete ? 'PASS' : 'NOT_EXAMINED' };
}
