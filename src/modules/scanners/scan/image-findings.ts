import type { ImageReference } from '../../../kube/image-reference.ts';
import type { Config } from '../config.ts';
import { type Filter, reported, type ScanFinding } from '../findings.ts';
import { type Body, findingsBody, sbomBody } from '../reports/bodies.ts';
import { applyVex } from '../vex/apply.ts';
import type { ScanContents } from './kept-scans.ts';

export const imageScanners = ['vulnerability', 'exposedSecret', 'sbom'] as const;
export type ImageScanner = (typeof imageScanners)[number];

/** All that decides what one container's reports take from the scan of its image. */
export interface Selection extends Pick<Config, 'statements'> {
  filter: Filter;
  image: ImageReference;
}

export async function imageFindings(
  scanner: ImageScanner,
  contents: ScanContents,
  { filter, statements, image }: Selection,
): Promise<ScanFinding[]> {
  if (scanner === 'sbom') return [];
  const { vulnerabilities, secrets } = await contents.findings();
  if (scanner === 'exposedSecret') return reported(filter, secrets);
  return applyVex(statements, reported(filter, vulnerabilities), image, contents.sbom);
}

export async function imageBody(
  scanner: ImageScanner,
  contents: ScanContents,
  selection: Selection,
  limit: number,
): Promise<Body> {
  if (scanner === 'sbom') return sbomBody(await contents.sbom(), limit);
  const field = scanner === 'vulnerability' ? 'vulnerabilities' : 'secrets';
  return findingsBody(field, await imageFindings(scanner, contents, selection), limit);
}
