import { digestOf } from '../../model/digest.ts';
import { sameJson } from '../../model/json.ts';
import type { Accepted, AcceptedDeclaration, Step } from '../../model/plan.ts';
import { appOf, formatProblem, messageOf } from '../../model/problem.ts';
import type { Loaded, Manifest, Repository, Resolved } from '../../model/repository.ts';
import type { State } from '../../state/state.ts';
import type { Context } from '../reconcile/context.ts';
import type { StatusBoard } from '../status/status-board.ts';
import { type AcceptedRepository, assembleAccepted } from './accepted-repository.ts';
import { keepManifests, readKeptManifests } from './kept-manifests.ts';
import type { Revisions } from './revisions.ts';

const keepAgainAfter = 60_000;

/** Gives the accepted units from git, or else as much of them as the cluster remembers. */
export class AcceptedSource {
  /** The commits that the last answer was made from. */
  revisionsInUse: string[] = [];
  readonly #context: Context;
  readonly #revisions: Revisions;
  readonly #board: StatusBoard;
  #last: { accepted: Accepted; behind: string; answer: AcceptedRepository } | undefined;
  #reloads = 0;
  #kept: { repository: WeakRef<Repository>; until: number } | undefined;

  constructor(context: Context, revisions: Revisions, board: StatusBoard) {
    this.#context = context;
    this.#revisions = revisions;
    this.#board = board;
  }

  /** Without `retries`, a revision that git could not give is not asked for again. */
  async load(state: State, inFlight: Step[], retries: boolean): Promise<AcceptedRepository> {
    const accepted = state.accepted as Accepted;
    const moving = new Set(inFlight.flatMap(({ id, cause }) => (cause === 'repository' ? id : [])));
    const behind = new Map<string, string>();
    for (const [key, { revision }] of state.inventory) if (revision && !moving.has(key)) behind.set(key, revision);
    const older = accepted.declarations.flatMap(({ kind, name, revision, resolved }) =>
      kind === 'App' && (revision || resolved) ? [[name, revision, resolved]] : [],
    );
    const version = behind.size + older.length > 0 ? digestOf([...[...behind].sort(), ...older]) : '';
    if (this.#reloads !== this.#revisions.reloads) this.#last = undefined;
    this.#reloads = this.#revisions.reloads;

    const last = this.#last?.accepted === accepted && this.#last.behind === version ? this.#last.answer : undefined;
    const answer = last && (last.isComplete || !retries) ? last : await this.#assemble(state, behind, version);
    if (answer.isComplete && moving.size === 0) await this.#keep(answer.repository, version);
    return answer;
  }

  async #assemble(state: State, behind: Map<string, string>, version: string): Promise<AcceptedRepository> {
    const { client, installationRef, log } = this.#context;
    const accepted = state.accepted as Accepted;
    const commits = [accepted.revision, ...accepted.declarations.map(({ revision }) => revision), ...behind.values()];
    this.revisionsInUse = [...new Set(commits)].filter((commit) => commit !== undefined);
    const repositories = new Map<string | undefined, Repository>();
    const errors: string[] = [];
    for (const commit of this.revisionsInUse) {
      const apps = accepted.declarations.filter(
        ({ kind, revision = accepted.revision }) => kind === 'App' && revision === commit,
      );
      const loaded = await this.#loadAsAccepted(
        commit,
        apps,
        commit === accepted.revision ? accepted.resolved : undefined,
      );
      for (const { name } of loaded.repository ? apps : []) {
        if (loaded.repository?.apps?.get(name)?.isReadable) continue;
        const reason = loaded.repository?.problems
          ?.filter((problem) => appOf(problem) === name)
          .slice(0, 1)
          .map(formatProblem);
        errors.push(
          `The App ${name} cannot be read at its accepted revision ${commit.slice(0, 8)}, so it is enforced only in part. ${reason}`,
        );
      }
      if (loaded.repository) repositories.set(commit, loaded.repository);
      else {
        const reason = loaded.problems.slice(0, 1).map(formatProblem);
        errors.push(
          `The accepted revision ${commit.slice(0, 8)} cannot be loaded, so it is enforced only in part. ${reason}`,
        );
      }
    }
    this.#board.setErrors('accepted', 'repository', errors);

    const unreadable = (error: unknown): undefined =>
      void log.warn({ error: messageOf(error) }, 'The kept manifests cannot be read');
    const kept: Manifest[] | undefined =
      errors.length > 0
        ? await readKeptManifests(client, installationRef, accepted.revision ?? '').catch(unreadable)
        : [];
    const answer = assembleAccepted(state, { repositories, kept: kept ?? [], behind });
    this.#last = kept && { accepted, behind: version, answer };
    return answer;
  }

  /** Where a source has moved on since, the commit is loaded once more, with what was accepted. */
  async #loadAsAccepted(commit: string, apps: AcceptedDeclaration[], ofLoose: Resolved | undefined): Promise<Loaded> {
    const loaded = await this.#revisions.load(commit);
    const pins = new Map(apps.flatMap(({ name, resolved }) => (resolved ? [[name, resolved] as const] : [])));
    if (ofLoose) pins.set('', ofLoose);
    const { repository } = loaded;
    const hasMoved = [...pins].some(
      ([name, resolved]) => !sameJson((name ? repository?.apps?.get(name) : repository)?.resolved, resolved),
    );
    // The loose manifests do not load at all while one of their sources is down.
    return (repository || ofLoose) && hasMoved ? this.#revisions.load(commit, pins) : loaded;
  }

  /** A failure, such as a full quota, must not stop the reconcile. */
  async #keep(repository: Repository, variant: string): Promise<void> {
    if (this.#kept?.repository.deref() === repository && performance.now() < this.#kept.until) return;
    const { client, installationRef, log } = this.#context;
    let until = Number.POSITIVE_INFINITY;
    try {
      await keepManifests(client, installationRef, repository.revision as string, repository.manifests, variant);
    } catch (error) {
      log.warn({ error: messageOf(error) }, 'The manifests were not kept for an outage of git');
      until = performance.now() + keepAgainAfter;
    }
    this.#kept = { repository: new WeakRef(repository), until };
  }
}
