import type { Manifest } from '../../model/repository.ts';
import { settingsOf } from '../../model/settings.ts';
import type { AppContext } from '../apps/context.ts';
import { checkDeclaration } from '../declarations.ts';
import type { Documents } from '../documents.ts';
import { filesOf } from '../files.ts';
import type { Tree } from '../tree/tree.ts';

/** What a HelmChart renders with no cluster, by the module that reads that kind. */
export async function renderChart(
  chart: Manifest,
  tree: Tree,
  { installation, options, decrypt }: AppContext,
): Promise<Documents> {
  const { declaration, problems } = await checkDeclaration(chart);
  if (!declaration) return { manifests: [], problems, notices: [] };
  const render = options.modules.find(({ kinds }) => kinds.includes(chart.kind))?.renderAlone;
  if (!render) throw new Error(`No module renders a ${chart.kind}.`);
  return render({ ...declaration, files: filesOf(tree, decrypt) }, settingsOf(installation.value), {
    download: !options.offline,
  });
}
