import type { ComponentChildren, VNode } from 'preact';
import { Callout, Empty, Time } from '../../../render/page/blocks.tsx';
import { Command } from '../../../render/page/command.tsx';
import { remembering } from '../../../render/page/remember.ts';
import { linkTo } from '../../../render/page/route.ts';
import { matches } from '../../../render/page/search.tsx';
import type { ShownPlan } from '../../../render/shown-plan.ts';
import { waitingOf as describeWait } from '../../../render/waiting.ts';
import type { OperatorCommand } from '../../../state/control.ts';
import { entriesOf } from '../plan/entries.ts';
import { PlanView } from '../plan/plan-view.tsx';
import { Remarks } from '../plan/remarks.tsx';
import { matchingSteps } from '../plan/step.tsx';
import type { Known, View } from './view.ts';

const waitingOf = remembering(describeWait);

const headingOf = (known: Known, plan: ShownPlan): VNode[] => [
  <WaitingPlan key="why" known={known} />,
  <Remarks key="notes" plan={plan} />,
];

export const pending: View<object> = {
  id: 'plan',
  title: 'Plan',
  rows(known, query) {
    const { overview, plan } = known;
    if (!overview.pending) return [];
    // The two are written one after the other, and the command to approve must never stand beside another plan.
    if (plan?.digest !== overview.pending.digest) return undefined;
    const steps = matchingSteps(entriesOf(plan, undefined, waitingOf(overview, plan)?.approval), query);
    if (steps.length > 0 || !query) return steps;
    return matches(headingOf(known, plan), query) ? [plan] : [];
  },
  Page({ known }) {
    const { overview, plan } = known;
    if (overview.pending && plan) {
      return (
        <>
          <WaitingPlan known={known} />
          <PlanView plan={plan} consent={waitingOf(overview, plan)?.approval} heading={headingOf(known, plan)} />
        </>
      );
    }
    return (
      <Empty title="No plan is waiting">
        {overview.leader ? 'What has run is in the ' : 'No agent is running. What has run is in the '}
        <a href={linkTo({ view: 'history' })}>history</a>.
      </Empty>
    );
  },
};

/** `children` stand in for the command, where the plan itself is not on the screen. */
export function WaitingPlan({ known, children }: { known: Known; children?: ComponentChildren }): VNode | undefined {
  const waiting = waitingOf(known.overview, known.plan);
  if (!waiting) return undefined;
  const { headline, message, isRefused, approval, remedy } = waiting;
  return (
    <Callout tone={isRefused ? 'bad' : 'info'} title={headline}>
      <span>{message}</span>
      {approval && <Ordered verb="Approved by" {...approval} />}
      {children ??
        (remedy && (
          <Command
            words={[...remedy.words, ...known.pageData.flags]}
            reason={remedy.needsReason ? 'Reviewed in trimtab ui' : undefined}
          />
        ))}
    </Callout>
  );
}

export function Ordered({ verb, by, at, reason }: OperatorCommand & { verb: string }): VNode {
  return (
    <span>
      {verb} {by}, <Time at={at} />
      {reason && `: ${reason}`}
    </span>
  );
}
