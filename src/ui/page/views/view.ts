import type { VNode } from 'preact';
import type { Health } from '../../../model/health.ts';
import type { Target } from '../../../model/plan.ts';
import type { Sections, Site } from '../../sections.ts';

/** All that the page knows. */
export interface Known extends Partial<Sections> {
  site: Site;
  overview: Sections['overview'];
  /** The workloads in whose findings the server has found the words searched for. */
  affected?: string[];
}

/** A tab. */
export interface View<Row = unknown> {
  id: string;
  title: string;
  /** Given for a view that is of use only beside one of these declarations. */
  declarations?: string[];
  /** What it lists, as far as it matches the search. Undefined until that has been read. */
  rows(known: Known, query: string | undefined): Row[] | undefined;
  Page(props: { known: Known; rows: Row[] }): VNode;
}

export function reportOn({ overview }: Known, { kind, namespace, name }: Target): Health {
  const report = overview.reports?.find((one) => one.kind === kind && one.namespace === namespace && one.name === name);
  return report ?? { state: 'unknown' };
}
