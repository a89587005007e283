import type { Severity } from '../severity.ts';

/** A control's number in its standard, its severity, what it asks, and Trivy's checks for it. None means manual. */
export type Row = [id: string, severity: Severity, name: string, ...checks: string[]];
