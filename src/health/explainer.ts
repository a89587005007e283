import type { V1ContainerStatus } from '@kubernetes/client-node';
import { ApiError } from '../kube/api-error.ts';
import type { ContainerExit, Explanation, HealthTree } from '../model/explanation.ts';
import { type Health, isSettled } from '../model/health.ts';
import { objectsAt, valueAt } from '../model/json.ts';
import { groupKindOf, type KubeObject, keyOf, refOf } from '../model/object.ts';
import type { HealthChecker } from './checker.ts';
import { Children, type ObjectSource } from './children.ts';
import { secretMasker } from './redaction.ts';
import { plain, withoutQuotes } from './states.ts';
import { warningsAbout } from './warnings.ts';

export interface ExplainerOptions {
  source: ObjectSource;
  checker: Pick<HealthChecker, 'healthOf'>;
  /** Whether the object with this key was made from secret values, which anything said of it may quote. */
  isSensitive?(key: string): boolean | undefined;
  /** Many objects will be looked at, so lists are shared between them. */
  ofMany?: boolean;
}

export interface Diagnosis {
  tree: HealthTree;
  /** Absent when nothing is wrong. */
  explanation?: Explanation;
  /** Whose log would tell more. It is for `lastLogLines`, and is not to be stored. */
  failing?: FailingContainer;
}

export interface FailingContainer {
  pod: KubeObject;
  status: V1ContainerStatus;
  isSensitive: boolean;
}

interface Node {
  object: KubeObject;
  health: Health;
  isSensitive: boolean;
  children: Node[];
}

const deepest = 5;
const childrenShown = 30;
const longestText = 400;

/** Follows an object down to the descendant that is at fault. */
export class Explainer {
  readonly #options: ExplainerOptions;
  readonly #children: Children;

  constructor(options: ExplainerOptions) {
    this.#options = options;
    this.#children = new Children(options.source, options.ofMany);
  }

  /** `known` is what a watch or a wait has found, which counts for more than one look: it knows how long it has been. */
  async diagnose(object: KubeObject, known?: Health): Promise<Diagnosis> {
    const unread = new Set<string>();
    const root = await this.#grow(object, [], unread);
    if (known) root.health = plain(known);
    if (isSettled(root.health)) return { tree: treeOf(root, (text) => text) };

    const { source } = this.#options;
    const path = pathToFault(root);
    const objects = path.map((node) => node.object);
    const [masked, warnings] = await Promise.all([
      secretMasker(source, objects),
      warningsAbout(source, objects).catch((error: unknown) => {
        if (!(error instanceof ApiError)) throw error;
        unread.add('Event');
        return [];
      }),
    ]);
    const shown = (text: string): string => clipped(masked(text));
    const fault = path.at(-1) as Node;
    const { isSensitive } = fault;
    const status = failingContainerOf(fault.object);
    const { children: _, omitted: __, ...child } = treeOf(fault, shown);
    return {
      tree: treeOf(root, shown),
      explanation: {
        child: fault === root ? undefined : child,
        container: status && exitOf(status, isSensitive),
        events: warnings.map(({ message, ...warning }) => ({
          ...warning,
          message: message === undefined || isSensitive ? undefined : shown(message),
        })),
        unread: unread.size > 0 ? [...unread].sort().map((kind) => `${kind}s`) : undefined,
      },
      failing: status && { pod: fault.object, status, isSensitive },
    };
  }

  async #grow(object: KubeObject, above: KubeObject[], unread: Set<string>): Promise<Node> {
    const line = [...above, object];
    const isSensitive = line.some((one) => this.#options.isSensitive?.(keyOf(refOf(one))));
    const [health, found] = await Promise.all([
      this.#options.checker.healthOf(object),
      above.length < deepest ? this.#children.of(object) : { children: [], unread: [] },
    ]);
    for (const kind of found.unread) unread.add(kind);
    const children = await Promise.all(
      found.children
        .filter((child) => !line.some(({ metadata }) => metadata.uid === child.metadata.uid))
        .map((child) => this.#grow(child, line, unread)),
    );
    children.sort(bySuspicion);
    return { object, health: isSensitive ? withoutQuotes(health) : health, isSensitive, children };
  }
}

/** The node, then its most suspect child, and so on for as long as there is one that is not healthy. */
function pathToFault(node: Node): Node[] {
  const [worst] = node.children;
  return worst && suspicionOf(worst) > 0 ? [node, ...pathToFault(worst)] : [node];
}

/** A crash-looping container is ready for moments, in which its pod and ReplicaSet look healthy. */
function suspicionOf({ object, health, children }: Node): number {
  if (object.metadata.deletionTimestamp) return 1;
  const status = failingContainerOf(object);
  const own = health.state === 'failed' ? 4 : !isSettled(health) ? (status?.restartCount ? 3 : 2) : status ? 1 : 0;
  // A Job that succeeded in the end keeps the pods that failed.
  const isOver = object.kind === 'Job' && isSettled(health);
  return Math.max(own, children[0] && !isOver ? suspicionOf(children[0]) : 0);
}

/** Among equals the newest, which is of the latest change. */
function bySuspicion(left: Node, right: Node): number {
  const [one, other] = [left.object.metadata, right.object.metadata];
  return (
    suspicionOf(right) - suspicionOf(left) ||
    String(other.creationTimestamp).localeCompare(String(one.creationTimestamp)) ||
    String(one.name).localeCompare(String(other.name))
  );
}

/** A container that has been up for this long has got over its last exit. The kubelet forgets its back-off then too. */
const recoveredAfter = 10 * 60_000;

function failingContainerOf(object: KubeObject): V1ContainerStatus | undefined {
  if (groupKindOf(object) !== 'Pod') return undefined;
  if (valueAt(object, ['status', 'phase']) === 'Succeeded') return undefined;
  const statusesAt = (field: string): V1ContainerStatus[] =>
    objectsAt(object, 'status', field) as unknown as V1ContainerStatus[];
  const inits = statusesAt('initContainerStatuses').filter(({ state }) => state?.terminated?.exitCode !== 0);
  const all = [...inits, ...statusesAt('containerStatuses')];
  const hasJustRestarted = ({ state, lastState }: V1ContainerStatus): boolean =>
    !!lastState?.terminated && Date.now() - Date.parse(String(state?.running?.startedAt)) < recoveredAfter;
  return (
    all.find(({ state, lastState }) => state?.terminated?.exitCode || (!state?.running && lastState?.terminated)) ??
    all.find(({ ready, state }) => !ready && state?.running) ??
    all.find(hasJustRestarted)
  );
}

function exitOf(status: V1ContainerStatus, isSensitive: boolean): ContainerExit | undefined {
  // Its `message` is left out: with FallbackToLogsOnError, that is the end of the log.
  const { exitCode, reason } = status.state?.terminated ?? status.lastState?.terminated ?? {};
  if (exitCode === undefined) return undefined;
  return { name: isSensitive ? undefined : status.name, exitCode, reason, restarts: status.restartCount ?? 0 };
}

function treeOf({ object, health, children }: Node, shown: (text: string) => string): HealthTree {
  const { state, reason, ownReason } = health;
  return {
    ...refOf(object),
    state,
    reason: reason && shown(reason),
    ownReason: ownReason && shown(ownReason),
    children: children.slice(0, childrenShown).map((child) => treeOf(child, shown)),
    omitted: children.length > childrenShown ? children.length - childrenShown : undefined,
  };
}

function clipped(text: string): string {
  const line = text.trim().replace(/\s+/g, ' ');
  return line.length > longestText ? `${line.slice(0, longestText)}…` : line;
}
