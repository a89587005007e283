import { TrimtabError } from '../../../model/problem.ts';
import { ChartUnavailable } from '../chart/pull.ts';
import type { Ask } from '../lookup/answers.ts';
import type { LoadedRelease } from '../render.ts';
import { type RenderContext, renderAfresh } from '../render-items.ts';
import type { Revision } from '../revision.ts';
import type { Replay } from './derived.ts';
import { answeringCalls, randomValueKind, withCallsRedirected } from './random-calls.ts';

/** These renders hold values that are in use, so none is stored, and no error of theirs is shown. */
export async function replayOf(
  release: LoadedRelease,
  revision: Revision,
  ask: Ask | undefined,
  context: RenderContext,
): Promise<Replay> {
  const files = await withCallsRedirected(release.chart.files);
  return async (given) => {
    if (!files) return undefined;
    const calls = new Map<string, number>();
    const copy = { ...release, chart: { ...release.chart, files } };
    try {
      const { items } = await renderAfresh(copy, revision, ask, context, {
        kind: randomValueKind,
        wrap: (template) => answeringCalls(template, given, calls),
      });
      return { items, calls };
    } catch (error) {
      if (error instanceof TrimtabError && !(error instanceof ChartUnavailable)) return undefined;
      throw error;
    }
  };
}
