import type { ComponentChildren, VNode } from 'preact';
import { describe } from '../../../model/object.ts';
import { ActionTotals, Badge } from '../../../render/page/badge.tsx';
import { Callout, Fields, Some } from '../../../render/page/blocks.tsx';
import { Command } from '../../../render/page/command.tsx';
import { linkTo } from '../../../render/page/route.ts';
import { matches } from '../../../render/page/search.tsx';
import { HealthCell } from '../../../render/page/states.tsx';
import { type Columns, matchingRows, Table } from '../../../render/page/table.tsx';
import { counted, short } from '../../../render/page/words.ts';
import type { OperatorCommand } from '../../../state/control.ts';
import type { AppStatus } from '../../../state/status.ts';
import { DriftCell, ObjectLink, objectsByName } from './object-rows.tsx';
import { Ordered, WaitingPlan } from './pending.tsx';
import { Syncs } from './syncs.tsx';
import { Tiles } from './tiles.tsx';
import { type Trouble, troublesOf } from './troubles.ts';
import type { Known } from './view.ts';

const syncsShown = 5;

const troubleColumns = ({ inventory }: Known): Columns<Trouble> => ({
  Object: ({ target }) => <ObjectLink of={target} id={objectsByName(inventory).get(describe(target))?.id} />,
  State: ({ health, drift }) => (
    <>
      <div>{health && <HealthCell {...health} />}</div>
      <div>{drift && <DriftCell {...drift} />}</div>
    </>
  ),
});

const appColumns: Columns<AppStatus> = {
  App: ({ name }) => <a href={linkTo({ view: 'objects', q: `App/${name}` })}>{name}</a>,
  Revision: ({ revision }) => revision && <code>{short(revision)}</code>,
  Sync: ({ sync, message }) => (
    <>
      <Badge word={sync} /> {message}
    </>
  ),
  Health: ({ health }) => <Badge word={health} />,
  Objects: ({ objects }) => objects,
};

export function Summary({ known }: { known: Known }): VNode {
  return (
    <>
      <Tiles known={known} />
      {alertsOf(known)}
      <PlanAlert known={known} />
      <Troubles
        known={known}
        rows={[...troublesOf(known.overview).values()].filter(
          ({ health, drift }) => drift || health?.state !== 'suspended',
        )}
      />
      {known.overview.apps && <Table title="Apps" rows={known.overview.apps} columns={appColumns} />}
      {known.history && <Syncs title="Recent syncs" rows={known.history.slice(0, syncsShown)} />}
      <Installation known={known} />
    </>
  );
}

/** The parts of the overview that match a search, but for those that another tab finds too. */
export function summaryMatches(known: Known, query: string): VNode[] {
  const managed = objectsByName(known.inventory);
  const unlisted = [...troublesOf(known.overview).values()].filter(({ target }) => !managed.has(describe(target)));
  const troubles = matchingRows(unlisted, query, troubleColumns(known));
  const apps = matchingRows(known.overview.apps ?? [], query, appColumns);
  const parts = [<Tiles key="tiles" known={known} />, ...alertsOf(known), <Installation key="fields" known={known} />];
  return [
    ...parts.filter((part) => matches(part, query)),
    ...(apps.length > 0 ? [<Table key="apps" title="Apps" rows={apps} columns={appColumns} />] : []),
    ...(troubles.length > 0 ? [<Troubles key="troubles" known={known} rows={troubles} />] : []),
  ];
}

function Troubles({ known, rows }: { known: Known; rows: Trouble[] }): VNode | false {
  return rows.length > 0 && <Table title="Needs attention" rows={rows} columns={troubleColumns(known)} />;
}

function alertsOf({ overview, pageData }: Known): VNode[] {
  const { pending, suspended, pinned, approval } = overview;
  // The waiting plan says why it is refused, unless an approval has since lifted that.
  const errors = overview.errors?.filter(({ message }) => message !== pending?.obstacle.message) ?? [];
  const resume = <Command words={['resume', ...pageData.flags]} />;
  const order = (title: string, command: OperatorCommand, remedy?: VNode | false): VNode => (
    <Callout key={title} tone="warn" title={title}>
      <Ordered verb="By" {...command} />
      {remedy}
    </Callout>
  );
  return [
    errors.length > 0 && (
      <Callout key="errors" tone="bad" title={counted(errors.length, 'error')}>
        <Some items={errors} show={({ message }) => message} />
      </Callout>
    ),
    suspended && order('Syncing is suspended', suspended, resume),
    pinned && order(`Rolled back to ${short(pinned.revision)}`, pinned, !suspended && resume),
    // Beside a waiting plan, an approval is either shown with it, or has lapsed.
    approval && !pending && order(`Plan ${short(approval.digest)} is approved`, approval),
  ].flatMap((alert) => alert || []);
}

function PlanAlert({ known }: { known: Known }): VNode | undefined {
  const { pending } = known.overview;
  return (
    pending && (
      <WaitingPlan known={known}>
        <span class="badges">
          <ActionTotals totals={pending.totals} /> <a href={linkTo({ view: 'plan' })}>Review the plan</a>
        </span>
      </WaitingPlan>
    )
  );
}

function Installation({ known: { pageData, overview, inventory } }: { known: Known }): VNode {
  const { source, revision, head, leader } = overview;
  const settings = inventory?.settings;
  const fields: Record<string, ComponentChildren> = {
    Repository: source?.url,
    Follows: source && `${source.ref.replace(/^refs\/(heads|tags)\//, '')}, in ${source.path}`,
    Revision: revision && short(revision) + (head && head !== revision ? `; the newest commit is ${short(head)}` : ''),
    Scope: settings && [settings.mode, settings.targetNamespaces.join(', ')].filter(Boolean).join(': '),
    Sync: settings && `approval: ${settings.approval}, drift: ${settings.drift}`,
    Cluster: pageData.server,
    State: `in ${pageData.namespace}`,
    Agent: leader ? `running; the leader is ${leader}` : 'not running',
  };
  return <Fields title="Installation" fields={fields} />;
}
