import type { VNode } from 'preact';
import type { WebhookFacts } from '../../../modules/webhooks/report.ts';
import { Badge } from '../parts/badge.tsx';
import { Name } from '../parts/blocks.tsx';
import { matching } from '../parts/search.tsx';
import { Table } from '../parts/table.tsx';
import { day, fromNow } from '../parts/words.ts';
import { HealthCell, Unreported } from './states.tsx';
import { reportOn, type View } from './view.ts';

const issuers: Record<string, string> = {
  trimtab: 'renewed by trimtab',
  secret: 'from your own Secret',
  'cert-manager': 'renewed by cert-manager',
  system: 'publicly trusted',
};

export const webhooks: View<WebhookFacts> = {
  id: 'webhooks',
  title: 'Webhooks',
  declarations: ['Webhook', 'Defaults'],
  rows({ overview }, query) {
    const { webhooks = [] } = (overview.facts?.webhooks ?? {}) as { webhooks?: WebhookFacts[] };
    return matching(webhooks, query, ({ kind, name, type, endpoint }) => [kind, name, type, endpoint]);
  },
  Page: ({ known, rows }) => (
    <Table
      title="Webhooks"
      rows={rows}
      empty={<Unreported />}
      columns={{
        Declaration: (row) => <Name of={row} />,
        Health: (row) => <HealthCell {...reportOn(known, row)} />,
        Type: ({ type }) => type,
        'On failure': ({ failurePolicy }) => failurePolicy,
        Endpoint: ({ endpoint }) => <code>{endpoint}</code>,
        Certificate: ({ certificate: { source, notAfter } }) => (
          <div>
            {notAfter && <Expiry at={notAfter} />}
            <div class="muted">{issuers[source]}</div>
          </div>
        ),
      }}
    />
  ),
};

function Expiry({ at }: { at: string }): VNode {
  const left = Date.parse(at) - Date.now();
  const word = `${left > 0 ? 'expires' : 'expired'} ${fromNow(at)}`;
  return (
    <time dateTime={at} title={new Date(at).toLocaleString()}>
      <Badge word={word} tone={left < day ? 'bad' : left < 14 * day ? 'warn' : 'good'} />
    </time>
  );
}
