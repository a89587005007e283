import type { VNode } from 'preact';
import { Brand } from '../../render/page/blocks.tsx';
import { useSearch } from '../../render/page/query.ts';
import { useRoute } from '../../render/page/route.ts';
import { FoundOutside, SearchBox } from '../../render/page/search.tsx';
import { start } from '../../render/page/start.ts';
import { short } from '../../render/page/words.ts';
import type { ShownPlan } from '../../render/shown-plan.ts';
import { PlanView } from './plan/plan-view.tsx';

function PlanPage({ plan }: { plan: ShownPlan }): VNode {
  useRoute();
  const outside = useSearch();
  const { installation, revision, dirty, cluster } = plan;
  return (
    <>
      <header class="top">
        <div class="bar">
          <Brand />
          <span class="where">
            <b>{installation}</b> <span class="muted">{cluster.server}</span>
          </span>
          <SearchBox label="Search steps and diffs" />
        </div>
      </header>
      <main>
        <h1>
          Plan for {installation} {revision && <code title={revision}>{short(revision)}</code>}
          {dirty && <span class="muted"> with local changes</span>}
        </h1>
        <FoundOutside words={outside} />
        <PlanView plan={plan} />
      </main>
    </>
  );
}

start((plan: ShownPlan) => <PlanPage plan={plan} />);
