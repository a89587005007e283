import type { ComponentChildren, VNode } from 'preact';
import { type Action, actions } from '../../model/plan.ts';
import { figure } from './words.ts';

export type Tone = 'good' | 'warn' | 'high' | 'bad' | 'info' | 'odd' | 'plain';

const wordsByTone: Partial<Record<Tone, string[]>> = {
  good: ['synced', 'healthy', 'succeeded', 'done', 'create', 'protected'],
  warn: [
    'waiting',
    'drifted',
    'drift',
    'partial',
    'held',
    'update',
    'suspended',
    'rolled back',
    'unfinished',
    'skipped',
    'unverified',
    'warned',
    'MEDIUM',
  ],
  high: ['HIGH'],
  bad: ['failed', 'unhealthy', 'unprotected', 'denied', 'delete', 'data-loss', 'mass-deletion', 'CRITICAL'],
  info: ['syncing', 'progressing', 'pending', 'allowed', 'applied', 'resumed', 'run', 'release', 'LOW'],
  odd: [
    'replace',
    'replacement',
    'irreversible',
    'loosened-safeguard',
    'unknown-outcome',
    'competing-reconciler',
    'substituted-value',
  ],
};
const tones = new Map(
  Object.entries(wordsByTone).flatMap(([tone, words]) => words.map((word) => [word, tone as Tone] as const)),
);

/** The colour of a state, an action or a severity. */
export const toneOf = (word: string): Tone => tones.get(word) ?? 'plain';

const marks: Record<Action, string> = {
  create: '+',
  update: '~',
  replace: '±',
  delete: '−',
  release: '○',
  run: '›',
};

export function Badge({ word, tone, children }: { word: string; tone?: Tone; children?: ComponentChildren }): VNode {
  return <span class={`badge ${tone ?? toneOf(word)}`}>{children ?? word}</span>;
}

export function Mark({ action }: { action: Action }): VNode {
  return (
    <span class={`mark ${toneOf(action)}`} role="img" aria-label={action} title={action}>
      {marks[action]}
    </span>
  );
}

export function ActionTotals({ totals }: { totals: Record<Action, number> }): VNode {
  const present = actions.filter((action) => totals[action] > 0);
  return (
    <span class="badges">
      {present.map((action) => (
        <Badge key={action} word={action}>{`${figure(totals[action])} ${action}`}</Badge>
      ))}
      {present.length === 0 && <span class="muted">no steps</span>}
    </span>
  );
}
