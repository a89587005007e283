import pLimit from 'p-limit';
import type { LiveReader } from '../../kube/client.ts';
import { stringifyJson } from '../../model/json.ts';
import { TrimtabError } from '../../model/problem.ts';
import { renderHistoryText, renderSyncText } from '../../render/history-text.ts';
import { listHistory, readHistoryEntry, type SyncSummary } from '../../state/history.ts';
import { searchTextOf } from '../../state/history-entry.ts';
import type { InstallationRef } from '../../state/stored.ts';
import { connectToInstallation, type InstallationFlags } from '../agent-flags.ts';
import { colorsFor } from '../terminal.ts';

export async function history(
  number: string | undefined,
  flags: InstallationFlags & { format: string; search?: string },
): Promise<void> {
  const { search } = flags;
  if (number !== undefined && search !== undefined)
    throw new TrimtabError('--search is for the list of syncs.', 'Leave out the number.');
  const { client, installationRef } = await connectToInstallation(flags);
  const colors = colorsFor(process.stdout);
  const print = (value: unknown, text: () => string): void => {
    process.stdout.write(flags.format === 'json' ? `${stringifyJson(value, 2)}\n` : text());
  };
  if (number === undefined) {
    const syncs = await syncsWith(client, installationRef, search);
    const none =
      search === undefined
        ? 'Nothing has been applied yet.\n'
        : 'No entry in the history contains all of those words.\n';
    return print(syncs, () => (syncs.length > 0 ? renderHistoryText(syncs, colors) : none));
  }
  const entry = await readHistoryEntry(client, installationRef, Number(number));
  if (!entry) throw new TrimtabError(`The history has no sync "${number}".`, '"trimtab history" lists their numbers.');
  print(entry, () => renderSyncText(entry, colors));
}

async function syncsWith(live: LiveReader, installationRef: InstallationRef, search = ''): Promise<SyncSummary[]> {
  const syncs = await listHistory(live, installationRef);
  const words = search.toLowerCase().match(/\S+/g);
  if (!words) return syncs;
  const found = await pLimit(8).map(syncs, async (sync) => {
    const entry = await readHistoryEntry(live, installationRef, sync.number);
    const text = entry ? searchTextOf(entry).toLowerCase() : '';
    return words.every((word) => text.includes(word)) ? sync : [];
  });
  return found.flat();
}
