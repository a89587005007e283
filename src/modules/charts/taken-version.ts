import { parseDocument } from 'yaml';
import { digestOf } from '../../model/digest.ts';
import type { Declaration } from '../../model/repository.ts';
import { archiveName, unpack } from '../../source/remote/helm/archive.ts';
import { deployedByHelm } from './adoption.ts';
import { describeChart } from './chart/load.ts';
import type { LoadedRelease } from './render.ts';
import type { RenderContext } from './render-items.ts';
import { recordedRevision } from './revision.ts';

/**
 * Flux appends a digest or a commit to a chart's version, as in `1.2.3+0a1b2c3d4e5f`, and most charts put the version
 * into a label of their pods. So a release that is taken over is rendered with Flux's version until the chart's changes.
 */
export async function withTakenVersion(release: LoadedRelease, context: RenderContext): Promise<LoadedRelease> {
  const last = recordedRevision(context.records, release.id);
  const isNew = !last && !context.isAccepted(release.declaration as unknown as Declaration);
  const taken = isNew ? (await deployedByHelm(release, context))?.chart?.metadata?.version : last?.chartVersion;
  if (!taken?.includes('+')) return release;
  const { chart } = release;
  const { version = '' } = await describeChart(chart.files);
  if (taken === version || withoutBuild(taken) !== withoutBuild(version)) return release;

  const archive = chart.files.get(archiveName);
  const files = archive ? await unpack(archive) : new Map(chart.files);
  // It was applied when the chart was packaged, and helm would apply it to a folder again.
  if (archive) files.delete('.helmignore');
  const metadata = parseDocument(String(files.get('Chart.yaml')), { uniqueKeys: false });
  metadata.set('version', taken);
  files.set('Chart.yaml', Buffer.from(String(metadata)));
  return { ...release, takenVersion: taken, chart: { ...chart, files, digest: digestOf([chart.digest, taken]) } };
}

function withoutBuild(version: string): string {
  return version.replace(/^v|\+.*/g, '');
}
