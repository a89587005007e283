import { clip, code, prose } from '../render/markdown/escape.ts';
import type { ReviewClients } from './clients.ts';
import { mergedInto } from './merges.ts';
import type { ReviewRecord } from './record.ts';
import type { Review } from './review.ts';
import { whyUnreviewed } from './unreviewed.ts';

/** What the merge will wait for, besides the steps that policies hold. Each item is a paragraph of Markdown. */
export async function forecastOf(
  clients: ReviewClients,
  { gate, shown, isUntouched }: Review,
  { base, ...pullRequest }: Pick<ReviewRecord, 'number' | 'head' | 'branch'> & { base: string },
): Promise<string[]> {
  if (!gate || isUntouched || gate.settings.sync.shadow) return [];
  const { approval, after = [] } = gate.settings.sync;
  const stages = after.map(({ installation, soak }) => code(installation) + (soak ? ` for ${code(soak)}` : ''));
  const buildsOnBase = gate.steps.some(({ id }) => !shown.steps[id] || shown.carried?.[id]);
  const merged = approval === 'reviewed' && buildsOnBase ? await mergedInto(clients, base, gate) : undefined;
  const own = { record: { ...pullRequest, ...shown }, hasStarted: false };
  const differences = merged && whyUnreviewed(gate, [...merged, own]);
  return [
    differences &&
      `**After the merge it will be held,** since the branch has changes that were not reviewed. Approve or revert those first. ${prose(clip(differences, 1000))}`,
    approval === 'manual' && '**After the merge it will be held** until somebody runs `trimtab approve`.',
    stages.length > 0 &&
      `After the merge it waits until it is healthy in ${stages.join(' and ')}, unless it changes nothing there.`,
  ].filter((note) => typeof note === 'string');
}
