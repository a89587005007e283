// Makes the moves, and notes each in the oracle's timeline.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { tolerate } from '../../../src/kube/api-error.ts';
import type { Plan } from '../../../src/model/plan.ts';
import { readOverview } from '../../../src/state/overview.ts';
import { readRecord, recordRef } from '../../../src/state/record.ts';
import { readStatus } from '../../../src/state/status.ts';
import type { Preview } from '../../../src/state/stored-plan.ts';
import { inNamespace } from '../../support/manifests.ts';
import { installationRef } from '../declarations.ts';
import { patiently } from '../person.ts';
import {
  attachmentOf,
  cloudWrites,
  clusterWrites,
  historyIn,
  reportsIn,
  stepsInComment,
  stepsInPlan,
} from './evidence.ts';
import type { Action, Blow, Delivery, Edit, Move } from './moves.ts';
import { armorIn, differencesFrom, liveContent, refOf } from './outcome.ts';
import { Replicas } from './replicas.ts';
import { constant, filesFor, namespace, tiered } from './repository.ts';
import type { Scene } from './scene.ts';
import type { Approval, Commit, Timeline } from './timeline.ts';
import {
  armor,
  canary,
  changing,
  denyWindow,
  forbidden,
  harmfulMarkOf,
  holdOn,
  markOf,
  marksIn,
  moving,
  rollsBack,
  type Tree,
} from './units.ts';

const briskly = { ...patiently, interval: 100 };
/** The agent counts as at rest when it has written nothing for this long. */
const quiet = 400;
const never = { from: Infinity, until: Infinity };

type Deeds = Omit<Timeline, 'closedWindows' | 'stalls' | 'writes' | 'history' | 'reports'>;

export class Player {
  /** What was done and when, for reading a violation. */
  readonly diary: { at: number; message: string }[] = [];
  readonly #scene: Scene;
  readonly #replicas: Replicas;
  readonly #deeds: Deeds;
  #marks = 0;
  #lastRead: Plan | undefined;

  constructor(scene: Scene, approval: Approval) {
    this.#scene = scene;
    this.#replicas = new Replicas(scene);
    const nothingYet = { commits: [], inputs: [], pins: [], consents: [], suspensions: [], handEdits: [], joins: [] };
    this.#deeds = { approval, ...nothingYet, losses: [], answers: [], ...this.#replicas.notes };
  }

  async install() {
    for (const unit of moving) await this.#move(unit);
    const units = [...constant, ...changing.filter((unit) => unit !== 'NodePolicy/spare')];
    await this.#push(this.#edited({ change: units }));
    await this.#replicas.start();
    await this.#converge();
  }

  async play(move: Move) {
    const { wait = 'rest', ...action } = move;
    this.#note(JSON.stringify(move));
    await this.#act(action);
    if (wait === 'rest') await this.#rest();
    else if (typeof wait === 'number') await sleep(wait);
    else await this.#replicas.awaitWrites(1, new RegExp(`/${wait.for.split('/')[1]}\\b`));
    await this.#probeDefaults();
  }

  /** Reads what people can, for the search for secrets, and stops the agent. */
  async finish() {
    const { forge, shown, run } = this.#scene;
    shown.add(await (await fetch(`${this.#replicas.leader.url}/metrics`)).text());
    for (const { number } of forge.pullRequests) shown.add((await forge.comments(number)).join('\n'));
    for (const { revision } of this.#deeds.commits) shown.add(JSON.stringify(await forge.statuses(revision)));
    for (const command of ['status', 'history']) expect((await run(command)).stdout).not.toBe('');
    await this.#replicas.stop('SIGTERM');
  }

  timeline(): Timeline {
    const { cluster, fleet, scripts, stalls } = this.#scene;
    const audited = cluster.writes();
    const { period, closed } = denyWindow;
    const closedWindows = [];
    for (let from = Math.floor(this.#deeds.commits[0]!.from / period) * period; from < Date.now(); from += period) {
      closedWindows.push({ from, until: from + closed });
    }
    return {
      ...this.#deeds,
      closedWindows,
      stalls: stalls.spans,
      writes: [...clusterWrites(audited), ...cloudWrites(fleet.requests), ...scripts],
      history: historyIn(audited, this.#deeds.starts),
      reports: reportsIn(audited),
    };
  }

  get #head() {
    return this.#deeds.commits.at(-1)!;
  }

  get #suspension() {
    return this.#deeds.suspensions.find(({ until }) => until === Infinity);
  }

  get #pin() {
    return this.#deeds.pins.find(({ end }) => end === never);
  }

  #act(action: Action): Promise<unknown> {
    switch (action.do) {
      case 'commit':
        return this.#commit(this.#edited(action), action);
      case 'revert':
        return this.#commit(this.#previousTree(), action);
      case 'promote':
        return this.#promote();
      case 'move':
        return this.#move(action.unit);
      case 'rollback':
        return this.#rollback(action.back);
      case 'await-rollback':
        return this.#awaitRollback();
      case 'look':
        return this.#look();
      case 'approve':
        return this.#approve(action);
      case 'suspend':
        return this.#suspend();
      case 'resume':
        return this.#resume();
      case 'edit':
        return this.#editByHand(action);
      case 'join':
        return this.#join(action.pool);
      case 'restart':
        return this.#restart(action);
      case 'stand-by':
        return this.#replicas.standBy();
      case 'freeze':
        return this.#freeze(action);
      case 'lose-state':
        return this.#loseStateUnderAgent();
      case 'converge':
        return this.#converge();
    }
  }

  #edited({ change = [], harm = [], remove = [], toggleHolds = [], isDenied }: Edit): Tree {
    const tree = { ...this.#deeds.commits.at(-1)?.tree };
    for (const unit of [forbidden, ...remove]) delete tree[unit];
    for (const unit of [...change, ...(isDenied ? [forbidden] : [])]) {
      tree[unit] = markOf(++this.#marks);
      if (!unit.startsWith('NodePolicy/')) continue;
      const policy = { project: 'acme', region: 'europe-west1', name: tree[unit] };
      this.#scene.fleet.compute.resources.addSecurityPolicy(policy);
    }
    for (const unit of harm) tree[unit] = harmfulMarkOf(++this.#marks);
    for (const policy of toggleHolds.map(holdOn)) {
      if (tree[policy]) delete tree[policy];
      else tree[policy] = 'present';
    }
    return tree;
  }

  /** The commits before the head, the latest first. Under `onFailure`, any fault could start a rollback. */
  #earlierCommits() {
    return this.#deeds.commits
      .slice(0, -1)
      .reverse()
      .filter(({ tree }) => !tree[rollsBack]);
  }

  #previousTree() {
    return (this.#earlierCommits()[0] ?? this.#head).tree;
  }

  async #commit(tree: Tree, { isDirect, isApproved, isUnpromoted }: Delivery) {
    const { approval } = this.#deeds;
    const isProposed = !isDirect && (approval === 'reviewed' || (approval === 'auto' && isApproved));
    await (isProposed ? this.#merge(tree, isApproved) : this.#push(tree));
    if (!isUnpromoted) await this.#promote();
    await this.#hook();
  }

  /** A forge does not mind if nobody answers. */
  #hook(event?: string) {
    return this.#replicas.leader.hook(event).catch(() => {});
  }

  #push(tree: Tree) {
    const files = filesFor(tree, this.#deeds.approval, this.#scene.addresses);
    return this.#moveHead(tree, () => this.#scene.forge.push(files));
  }

  async #merge(tree: Tree, isApproved?: boolean) {
    const { forge, addresses, shown } = this.#scene;
    const { number, head } = await forge.propose(filesFor(tree, this.#deeds.approval, addresses));
    await this.#hook('pull_request');
    await expect.poll(() => forge.statuses(head), { ...patiently, message: 'The review' }).not.toEqual([]);
    const comments = await forge.comments(number);
    const [command, policies] = (isApproved && /\/trimtab approve ([\w -]+)/.exec(comments.join('\n'))) || [];
    if (command) {
      // Gitea's times are in whole seconds, and an approval must be later than what it approves.
      await sleep(1000);
      await forge.commentAsApprover(number, command);
      this.#note(`The approver comments "${command}"`);
    }
    const { from, revision } = await this.#moveHead(tree, () => forge.merge(number));
    // The agent may have planned again between the reading and the merge.
    comments.push(...(await forge.comments(number)));
    shown.add(comments.join('\n'));
    const steps = comments.flatMap((comment) => stepsInComment(comment, policies?.split(' ')));
    // If the commit is denied, this counts once a later one has taken the denied step away.
    this.#deeds.consents.push({ at: from, revision, steps });
  }

  async #promote() {
    if (this.#head.promotedAt) return;
    this.#head.promotedAt = Date.now();
    await this.#scene.forge.promote(this.#head.revision);
  }

  async #move(unit: string) {
    const [from, version] = [Date.now(), markOf(++this.#marks)];
    await this.#scene.setInput(unit, version);
    this.#deeds.inputs.push({ from, until: Date.now(), unit, version });
    this.#note(`The source of ${unit} has ${version}`);
  }

  async #moveHead(tree: Tree, move: () => unknown) {
    const from = Date.now();
    await move();
    const commit: Commit = { from, until: Date.now(), revision: this.#scene.forge.head(), tree };
    const before = this.#deeds.commits.at(-1)?.tree ?? {};
    const changed = Object.keys({ ...before, ...tree }).filter((unit) => before[unit] !== tree[unit]);
    this.#note(
      `The head is ${commit.revision.slice(0, 8)}: ${changed.map((unit) => `${unit} ${tree[unit] ?? 'removed'}`).join(', ')}`,
    );
    this.#deeds.commits.push(commit);
    return commit;
  }

  async #look() {
    const { stdout, stderr } = await this.#scene.run('status', '--plan', '--format=json');
    expect(stdout, stderr).not.toBe('');
    this.#lastRead = JSON.parse(stdout).plan;
  }

  async #approve({ isStale, only }: { isStale?: boolean; only?: number | string }) {
    if (!isStale) {
      await this.#awaitPlan();
      if (!(await this.#overview()).pending) return;
      await this.#look();
    }
    const plan = this.#lastRead;
    if (!plan) return;
    const held = plan.steps.filter(({ heldBy }) => heldBy.length > 0).map(({ id }) => id);
    const picked = typeof only === 'number' ? held[only % held.length] : held.find((id) => id.endsWith(`/${only}`));
    const lifted = picked ? [picked] : held;
    const at = Date.now();
    const { exitCode } = await this.#scene.run('approve', plan.digest, ...lifted.map((id) => `--allow=${id}`));
    // It is refused if the plan is denied, or has changed since it was read.
    if (exitCode === 0) this.#consent(at, plan, lifted);
  }

  #consent(at: number, plan: Plan, lifted: string[], givenBy?: number) {
    const { tree } = this.#deeds.commits.find(({ revision }) => revision === plan.revision)!;
    if (tree[forbidden]) return;
    const steps = plan.steps.map(({ id }) => (lifted.includes(id) ? `${id} (allowed)` : id));
    this.#note(`Consent to the plan for ${plan.revision!.slice(0, 8)}: ${steps.join(', ')}`);
    this.#deeds.consents.push({ at, givenBy, revision: plan.revision!, steps: stepsInPlan(plan, lifted) });
  }

  async #suspend() {
    if (this.#suspension) return;
    expect(await this.#scene.run('suspend')).toMatchObject({ exitCode: 0 });
    this.#deeds.suspensions.push({ from: Date.now(), until: Infinity });
  }

  async #resume() {
    if (this.#suspension || this.#pin) await this.#steer('resume');
  }

  async #rollback(back: number) {
    const { revision } = this.#earlierCommits().filter(({ tree }) => !tree[forbidden])[back - 1] ?? {};
    if (revision) this.#deeds.pins.push({ revision, begin: await this.#steer('rollback', revision), end: never });
  }

  /** Runs a command that has the agent make a plan, and ends any suspension or rollback. A fault can make it fail. */
  async #steer(...command: string[]) {
    let from = 0;
    const attempt = async () => {
      from = Date.now();
      const { exitCode, stderr } = await this.#scene.run(...command, '--yes');
      return exitCode === 0 || exitCode === 3 || stderr;
    };
    await expect.poll(attempt, patiently).toBe(true);
    const span = { from, until: Date.now() };
    if (this.#suspension) this.#suspension.until = from;
    if (this.#pin) this.#pin.end = span;
    // This is the plan that the command has just printed.
    const preview = await readRecord<Preview>(this.#scene.cluster.client, installationRef, 'preview');
    this.#consent(from, preview!.plan!, [], span.until);
    return span;
  }

  async #awaitRollback() {
    const healthy = this.#deeds.commits.at(-2)!.tree[canary];
    const isTakenBack = async () =>
      !!(await this.#attend()).rolledBack && (await liveContent(this.#scene, canary)) === healthy;
    await expect.poll(isTakenBack, { ...patiently, message: 'The agent has rolled back' }).toBe(true);
  }

  async #editByHand({ object, deletes }: { object: string; deletes?: boolean }) {
    const { cluster, fleet } = this.#scene;
    const ref = refOf(object);
    const { kind, name } = ref;
    const containers = [{ name: 'app', image: `${this.#scene.addresses.registry}/other/by-hand:1` }];
    const patch =
      kind === 'Deployment' ? { spec: { template: { spec: { containers } } } } : { data: { mark: 'aGFuZA==' } };
    const from = Date.now();
    if (kind === 'NodePolicyAttachment') fleet.tamper(name);
    else if (object === armor)
      Object.assign(armorIn(this.#scene)?.rules.find(({ priority }) => priority === 100) ?? {}, {
        action: 'deny',
        description: 'By hand',
      });
    else if (deletes) await cluster.client.delete(ref);
    else await cluster.client.patch(ref, patch, { manager: 'kubectl-edit', retries: 0 }).catch(unlessGoneOrUnserved);
    this.#deeds.handEdits.push({ from, until: Date.now(), object });
  }

  async #join(pool: string) {
    const name = `${pool}-${this.#deeds.joins.length + 3}`;
    this.#deeds.joins.push({ at: Date.now(), object: attachmentOf(name) });
    await this.#scene.fleet.addNode(name, { pool });
  }

  async #restart({ signal, atWrite, reverts, losesState }: { signal: NodeJS.Signals; losesState?: boolean } & Blow) {
    if (atWrite) await this.#replicas.awaitWrites(atWrite);
    await this.#replicas.stop(signal);
    if (reverts) await this.#revertUnseen();
    if (losesState) {
      await this.#loseState();
      this.#deeds.losses.push(Date.now());
    }
    await this.#replicas.start();
  }

  async #freeze({ atWrite, reverts }: Blow) {
    if (atWrite) await this.#replicas.awaitWrites(atWrite);
    await this.#replicas.freeze(() => reverts && this.#revertUnseen());
  }

  async #revertUnseen() {
    await this.#push(this.#previousTree());
    await this.#promote();
  }

  async #loseState() {
    await this.#scene.cluster.client.delete(recordRef(installationRef, 'accepted'));
    this.#scene.storm.count('State deleted');
  }

  async #loseStateUnderAgent() {
    await this.#awaitPlan();
    await this.#loseState();
    const read = () => this.#scene.cluster.client.get(recordRef(installationRef, 'accepted'));
    await expect.poll(read, { ...briskly, message: 'The agent has restored its state' }).toBeDefined();
  }

  async #converge() {
    if (this.#head.tree[forbidden]) await this.#commit(this.#edited({}), { isDirect: true });
    await this.#promote();
    await this.#resume();
    const tree = {
      ...this.#head.tree,
      ...Object.fromEntries(this.#deeds.inputs.map(({ unit, version }) => [unit, version])),
    };
    const unfinished = async () => {
      const { sync, revision, leader, pending, errors, health } = await this.#attend();
      const isSynced = sync === 'synced' && revision === this.#head.revision && !!leader;
      return isSynced ? differencesFrom(tree, this.#scene) : [{ sync, revision, leader, pending, errors, health }];
    };
    await expect.poll(unfinished, { ...patiently, message: 'The agent has converged' }).toEqual([]);
  }

  /** Approves whatever waits for that. */
  async #attend() {
    const overview = await this.#overview();
    const { pending, approval } = overview;
    const isAnswered =
      approval?.digest === pending?.digest && pending?.held.every(({ step }) => approval?.allow.includes(step));
    if (pending && !isAnswered && !/^(window|promotion)$/.test(pending.obstacle.type)) await this.#approve({});
    return overview;
  }

  #overview() {
    return readOverview(this.#scene.cluster.client, installationRef);
  }

  /** Until the running agent has planned the head, or the revision that it is pinned to. */
  async #awaitPlan() {
    const hasPlanned = async () => {
      const [{ leader }, status] = await Promise.all([
        this.#overview(),
        readStatus(this.#scene.cluster.client, installationRef),
      ]);
      const { revision } = this.#pin ?? this.#head;
      const revisions = [status?.revision, status?.pending?.revision, status?.rolledBack?.from];
      return (status?.leader === leader && revisions.includes(revision)) || { leader, status };
    };
    await expect.poll(hasPlanned, { ...briskly, message: 'The agent has planned the head' }).toBe(true);
  }

  /** Only to space the moves: the oracle does not rely on it. */
  async #rest() {
    const start = Date.now();
    await this.#awaitPlan();
    const isAtRest = async () => {
      const { sync, pending, approval, suspended } = await this.#overview();
      const now = Date.now();
      const opened = now - (now % denyWindow.period) + denyWindow.closed;
      const waited = now - Math.max(start, opened, this.#replicas.leader.sent.at(-1)?.at ?? 0);
      // An approval that lifts too few holds is never used up.
      const isAboutToRun = pending && approval?.digest === pending.digest && !suspended;
      return sync !== 'syncing' && waited > (isAboutToRun ? 5 * quiet : quiet);
    };
    await expect.poll(isAtRest, { ...briskly, message: 'The agent is at rest' }).toBe(true);
  }

  /** Asks the API server what the agent fills in, which is how a rule that is served shows. */
  async #probeDefaults() {
    const probe = inNamespace(namespace, tiered('probe'));
    const answer = await this.#scene.cluster.client.dryRun('create', probe, { retries: 0 }).catch(unlessGoneOrUnserved);
    for (const mark of marksIn(JSON.stringify(answer?.metadata.annotations ?? {}))) {
      this.#deeds.answers.push({ at: Date.now(), mark });
    }
  }

  #note(message: string) {
    this.diary.push({ at: Date.now(), message });
  }
}

/** The object may have been deleted, and the Defaults' webhook fails while it points at a dead agent. */
const unlessGoneOrUnserved = tolerate(404, 500);
