import type { ScanFinding } from '../findings.ts';
import { type Totals, totalsOf } from '../severity.ts';
import type { Component, Sbom } from '../trivy/image.ts';

/** etcd refuses a request above 1.5 MiB. */
export const largestReport = 1024 * 1024;
const smallestReport = 2048;
export const truncatedAnnotation = 'trimtab.dev/truncated';

/** The scanner's own fields of a report. */
export interface Body {
  fields: object;
  totals?: Totals;
  /** Says what was left out. */
  cut?: string;
}

export const sizeOf = (value: unknown): number => Buffer.byteLength(JSON.stringify(value));

/** The size to which reports are cut so that together they fit. It moves in halves, so it seldom moves. */
export function sizeLimit(sizes: number[], storage: number): number {
  let limit = largestReport;
  while (limit > smallestReport && sizes.reduce((sum, size) => sum + Math.min(size, limit), 0) > storage) limit /= 2;
  return limit;
}

/** The longest start of the list that fits. */
export function fitting<Item>(items: Item[], limit: number): Item[] {
  let used = 1;
  const end = items.findIndex((item) => {
    used += sizeOf(item) + 1;
    return used > limit;
  });
  return end < 0 ? items : items.slice(0, end);
}

/** To the second, as Kubernetes writes times. */
export function timestampOf(time: number): string {
  return new Date(time).toISOString().replace(/\.\d+/, '');
}

export function scannerOf(version: string): object {
  return { name: 'Trivy', vendor: 'Aqua Security', version };
}

/** The findings come with the most severe first. Checks that passed are listed last, and not counted. */
export function findingsBody(
  field: 'vulnerabilities' | 'secrets' | 'checks',
  findings: ScanFinding[],
  limit: number,
  passed: ScanFinding[] = [],
): Body {
  const totals = totalsOf(findings);
  const all = [...findings, ...passed];
  const listed = fitting(all, limit);
  const summary = {
    criticalCount: totals.CRITICAL,
    highCount: totals.HIGH,
    mediumCount: totals.MEDIUM,
    lowCount: totals.LOW,
    ...(field === 'vulnerabilities' && { unknownCount: totals.UNKNOWN, noneCount: 0 }),
  };
  const cut = `Lists the ${listed.length} most severe of ${all.length} findings. The summary counts all.`;
  return { fields: { summary, [field]: listed }, totals, cut: listed.length < all.length ? cut : undefined };
}

/** The graph of dependencies goes first, then components. */
export function sbomBody({ components = [], dependencies = [], ...sbom }: Sbom, limit: number): Body {
  const listed = fitting(components.map(reportable), limit);
  const links = sizeOf(listed) + sizeOf(dependencies) <= limit ? dependencies : [];
  const { timestamp, tools, component } = sbom.metadata;
  const document = {
    bomFormat: sbom.bomFormat,
    specVersion: sbom.specVersion,
    serialNumber: sbom.serialNumber,
    version: sbom.version,
    metadata: {
      timestamp,
      tools: { components: tools?.components?.map(reportable) },
      component: reportable(component),
    },
    components: listed,
    dependencies: links,
  };
  const summary = { componentsCount: components.length, dependenciesCount: dependencies.length };
  const isWhole = listed.length === components.length && links.length === dependencies.length;
  const cut = `Lists ${listed.length} of ${components.length} components, without dependencies. The summary counts all.`;
  return { fields: { summary, components: document }, cut: isWhole ? undefined : cut };
}

/** trivy-operator's CRDs know only these fields of a component. */
function reportable(component: Component): object {
  const fields = [
    'bom-ref',
    'type',
    'group',
    'name',
    'version',
    'purl',
    'supplier',
    'hashes',
    'licenses',
    'properties',
  ];
  return Object.fromEntries(fields.map((field) => [field, component[field]]));
}
