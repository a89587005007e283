/** The most severe first. */
export const severities = ['CRITICAL', 'HIGH', 'MEDIUM', 'LOW', 'UNKNOWN'] as const;
export type Severity = (typeof severities)[number];
export type Totals = Record<Severity, number>;

export function severityOf(text: string | undefined): Severity {
  return severities.find((severity) => severity === text?.toUpperCase()) ?? 'UNKNOWN';
}

export function bySeverity(left: { severity: Severity }, right: { severity: Severity }): number {
  return severities.indexOf(left.severity) - severities.indexOf(right.severity);
}

export function totalsOf(findings: readonly { severity: Severity }[]): Totals {
  const totals = { CRITICAL: 0, HIGH: 0, MEDIUM: 0, LOW: 0, UNKNOWN: 0 };
  for (const { severity } of findings) totals[severity]++;
  return totals;
}
