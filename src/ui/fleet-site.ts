import { setTimeout as sleep } from 'node:timers/promises';
import assets from '../generated/fleet-page.js';
import { renderPage } from '../render/html-page.ts';
import type { Fleet } from '../state/fleet.ts';
import { type FleetRow, withBehind } from '../state/fleet-row.ts';
import type { InstallationRef } from '../state/stored.ts';
import { Feed } from './feed.ts';
import type { Site } from './server.ts';

const pollEvery = 5000;

/** The page of all installations. Each context is polled by itself, and `open` serves one installation's own page. */
export function fleetSite(
  fleet: Fleet,
  contexts: string[],
  open: (context: string, ref: InstallationRef) => Promise<string>,
  signal: AbortSignal,
): Site {
  const answers = new Map<string, FleetRow[]>();
  const feed = new Feed({});
  const rows = (): FleetRow[] => contexts.flatMap((context) => answers.get(context) ?? []);
  feed.publish('unanswered', contexts.length);
  const follow = async (context: string): Promise<void> => {
    while (!signal.aborted) {
      answers.set(context, await fleet.read(context));
      feed.publish('rows', withBehind(rows()).map(summaryOf));
      feed.publish('unanswered', contexts.length - answers.size);
      await sleep(pollEvery, undefined, { signal }).catch(() => {});
    }
  };
  for (const context of contexts) void follow(context);

  const opened = new Map<string, string>();
  const plainText = 'This page needs JavaScript. "trimtab status --all" shows the same in a terminal.';
  return {
    page: renderPage({ title: 'All installations · trimtab', assets, data: {}, plainText, isLive: true }),
    feed,
    async query(name, of) {
      const row = rows().find((one) => JSON.stringify([one.context, one.namespace, one.installation]) === of);
      if (name !== 'open' || !row?.installation) return undefined;
      const ref = { installation: row.installation, namespace: row.namespace as string };
      const address = opened.get(of) ?? (await open(row.context, ref));
      opened.set(of, address);
      return new URL(address);
    },
  };
}

/** Without the long lists, which the page of all does not show. */
function summaryOf({ facts, reports, drift, apps, ancestors, errors, unhealthy, ...row }: FleetRow): FleetRow {
  return { ...row, errors: errors?.slice(0, 1), unhealthy: unhealthy?.slice(0, 1) };
}
