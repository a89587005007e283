import type { VNode } from 'preact';
import type { ShownPlan } from '../../render/shown-plan.ts';
import { Brand } from './parts/blocks.tsx';
import { useRoute } from './parts/route.ts';
import { SearchBox } from './parts/search.tsx';
import { start } from './parts/start.ts';
import { short } from './parts/words.ts';
import { PlanView } from './plan/plan-view.tsx';

function PlanPage({ plan }: { plan: ShownPlan }): VNode {
  useRoute();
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
        <PlanView plan={plan} />
      </main>
    </>
  );
}

start((plan: ShownPlan) => <PlanPage plan={plan} />);
