import type { VNode } from 'preact';
import { describeChange } from '../../../model/commit.ts';
import { type HealthTree, healthInTree } from '../../../model/explanation.ts';
import { isSettled } from '../../../model/health.ts';
import { Badge, toneOf } from '../../../render/page/badge.tsx';
import { Callout, Card, Empty, Fields, Name } from '../../../render/page/blocks.tsx';
import { Command } from '../../../render/page/command.tsx';
import { useAnswer } from '../../../render/page/connection.ts';
import { query } from '../../../render/page/query.ts';
import { linkTo } from '../../../render/page/route.ts';
import { matches } from '../../../render/page/search.tsx';
import { Causes, HealthCell, Unanswered } from '../../../render/page/states.tsx';
import { type Columns, matchingRows, Table } from '../../../render/page/table.tsx';
import { figure } from '../../../render/page/words.ts';
import type { SyncSummary } from '../../../state/history-entry.ts';
import type { ObjectChange, ObjectDetails } from '../../sections.ts';
import { ChangeCell, type ObjectRow } from './object-rows.tsx';
import { syncColumns } from './syncs.tsx';
import type { Known } from './view.ts';

/** Nothing watches an object's children, so they are read again while it is on the screen. */
const readEvery = 4000;

export function ObjectPage({ known, row }: { known: Known; row: ObjectRow }): VNode {
  const { object } = row;
  const { value, error } = useAnswer<ObjectDetails>('object', object.id, row.health.state, readEvery);
  // The agent's word comes first, as in `trimtab status`. Without one, the reader's own look is all there is.
  const health = row.health.state === 'unknown' && value ? value.tree : row.health;
  const explanation = row.health.explanation ?? value?.explanation;
  const source = <Source known={known} row={row} commit={value?.commit} />;
  return (
    <>
      <h1>
        <a href={linkTo({ view: 'objects' })}>Objects</a> / <Name of={object} /> <Badge word={health.state} />
      </h1>
      <ChangeCell {...row} />
      {!isSettled(health) && (
        <Callout tone={toneOf(health.state)} title={health.reason ?? health.state}>
          <Causes explanation={explanation} reason={health.reason} />
          {explanation?.container && (
            <>
              <span class="muted">This also prints the end of the container's log:</span>
              <Command words={['health', object.id, ...known.pageData.flags]} />
            </>
          )}
        </Callout>
      )}
      {value ? <Tree tree={value.tree} /> : <Unanswered error={error} />}
      {matches(source, query()) && source}
      <Changes known={known} id={object.id} />
    </>
  );
}

function Tree({ tree }: { tree: HealthTree }): VNode {
  const q = query();
  const isFound = (node: HealthTree): boolean => matches(<Line {...node} />, q) || node.children.some(isFound);
  const branch = (node: HealthTree): VNode => (
    <li key={`${node.kind} ${node.namespace} ${node.name}`}>
      <Line {...node} />
      {node.children.length > 0 && (
        <ul>
          {node.children.filter(isFound).map(branch)}
          {node.omitted && <li class="muted">and {figure(node.omitted)} more</li>}
        </ul>
      )}
    </li>
  );
  return (
    <Card title="Children" aside={tree.children.length === 0 && tree.state !== 'unknown' && 'None was found'}>
      <ul class="tree">{branch(tree)}</ul>
    </Card>
  );
}

function Line(node: HealthTree): VNode {
  return (
    <div>
      <Name of={node} /> <HealthCell {...healthInTree(node)} />
    </div>
  );
}

function Source({ known, row, commit }: { known: Known; row: ObjectRow } & Pick<ObjectDetails, 'commit'>): VNode {
  const { file, app, declaredBy, module, apiVersion } = row.object;
  return (
    <Fields
      title="Source"
      fields={{
        Repository: known.overview.source?.url,
        File: file && <code>{file}</code>,
        App: app,
        'Made from': declaredBy,
        Module: module,
        'API version': apiVersion,
        'Last changed by': commit && describeChange(commit),
      }}
    />
  );
}

type Change = SyncSummary & { change: ObjectChange };

const { Commit, 'Ended as': endedAs, Started, By } = syncColumns;
const changeColumns: Columns<Change> = {
  Sync: ({ number, change: { step } }) => (
    <a href={linkTo({ view: 'history', item: `${number}`, step })}>Sync {number}</a>
  ),
  Step: ({ change: { action, outcome, cause } }) => (
    <span class="badges">
      <Badge word={action} /> <Badge word={outcome} /> {cause !== 'repository' && <Badge word={cause} />}
    </span>
  ),
  Commit,
  'Sync ended as': endedAs,
  Started,
  By,
};

function Changes({ known: { history }, id }: { known: Known; id: string }): VNode {
  const { value, error } = useAnswer<ObjectChange[]>('changes', id, history);
  if (!value || !history) return <Unanswered error={error} />;
  const rows = value.flatMap((change) =>
    history.filter(({ number }) => number === change.number).map((sync) => ({ ...sync, change })),
  );
  return (
    <Table
      title="Syncs that changed it"
      rows={matchingRows(rows, query(), changeColumns)}
      empty={<Empty title="None that the history still has" />}
      columns={changeColumns}
    />
  );
}
