import { describeChange, type LastChange } from './commit.ts';
import type { Health } from './health.ts';
import { describe, type ObjectRef } from './object.ts';

/** Why an object is not healthy. It is stored and posted, so it holds no secret value and no container's output. */
export interface Explanation {
  /** The pod or other descendant that is at fault. Absent when that is the object itself. */
  child?: ObjectRef & Health;
  container?: ContainerExit;
  /** The latest warnings about the object and those descendants, the oldest first. */
  events: Warning[];
  /** The commit that last changed the object. */
  commit?: LastChange;
  /** A ConfigMap, Secret or account that the object uses, and that has changed since. */
  used?: { object: ObjectRef; commit: LastChange };
  /** What could not be read, and might have told more. */
  unread?: string[];
}

/** How a container last ended. */
export interface ContainerExit {
  /** Absent for an object with secret values. */
  name?: string;
  exitCode: number;
  /** Such as `OOMKilled`. */
  reason?: string;
  restarts: number;
}

export interface Warning {
  /** The kind of the object that the Event is about. */
  kind: string;
  reason: string;
  /** Absent where it may quote a secret value or a container's output. */
  message?: string;
}

/** An object with what it owns, the worst first. */
export interface HealthTree extends ObjectRef, Health {
  children: HealthTree[];
  /** How many further children it has. */
  omitted?: number;
}

/** A failing pod has a line of its own in a tree, so its workload's does not repeat it. */
export function healthInTree({ state, reason, ownReason, children }: HealthTree): Health {
  return { state, reason: children.length > 0 ? (ownReason ?? reason) : reason };
}

const withheld = '(its text may quote a secret value)';

/** The words of an explanation, for every place that shows one. The caller escapes them. A child that `said` names is not named again. */
export function explanationLines(explanation: Explanation | undefined, said = ''): string[] {
  if (!explanation) return [];
  const { child, container, events, commit, used, unread } = explanation;
  return [
    child && !said.includes(child.name) ? `${describe(child)}: ${child.reason ?? child.state}` : undefined,
    container && exitLine(container),
    ...events.map(({ kind, reason, message }) => `Event of the ${kind}: ${reason}: ${message ?? withheld}`),
    commit && `Last changed by ${describeChange(commit)}`,
    used && `It uses ${describe(used.object)}, which was changed since by ${describeChange(used.commit)}`,
    unread && `Could not read: ${unread.join(', ')}`,
  ].filter((line) => line !== undefined);
}

function exitLine({ name, exitCode, reason, restarts }: ContainerExit): string {
  const how = reason && reason !== 'Error' && reason !== 'Completed' ? ` (${reason})` : '';
  const often = restarts > 0 ? `, and has restarted ${restarts === 1 ? 'once' : `${restarts} times`}` : '';
  return `${name ? `Container ${name}` : 'A container'} ended with exit code ${exitCode}${how}${often}`;
}
