import { join } from 'node:path';
import type { Installation } from '../generated/installation.ts';
import type { LiveReader } from '../kube/client.ts';
import { sameJson } from '../model/json.ts';
import { invalid } from '../model/problem.ts';
import type { Loaded, Repository } from '../model/repository.ts';
import { type ClusterView, installationRefOf, readCluster } from '../planner/live/cluster-view.ts';
import { Environment } from '../planner/live/environment.ts';
import type { ModuleEntry } from '../planner/module-entry.ts';
import { memoryCache } from '../source/content-cache.ts';
import { loadRepository } from '../source/load.ts';
import type { DecryptionGuard } from '../source/sops/sealed.ts';
import { readAgeKeys } from '../state/age-keys.ts';
import { State } from '../state/state.ts';
import type { InstallationRef } from '../state/stored.ts';
import { planDespiteRights } from './lacking-rights.ts';
import { type Baseline, baselineOf, failedReview, type Review, reviewOf } from './review.ts';
import { asIfApplied, withoutInherited } from './shadow.ts';
import { planUntrusted, type UntrustedPlanOptions } from './untrusted/plan.ts';
import { AllowedSecretUses } from './untrusted/secret-uses.ts';

export interface ReviewPlannerOptions {
  installationRef: InstallationRef;
  /** A clone, which may be bare. */
  clone: string;
  /** The folder with the Installation. */
  path: string;
  /** How to get rights that a pull request needs. With it, a plan that lacks them is an error that says so. */
  rightsRemedy?: string;
}

export interface Commits {
  base: string;
  head: string;
  /** The merge of `head` into `base`. */
  merge: string;
}

/** The commit whose Installation, Policies and uses of encrypted values limit what a pull request may do. */
interface TrustedCommit {
  repository: Repository;
  secretUses: AllowedSecretUses;
}

const shadowViewLifetime = 5000;

/** Plans pull requests, one at a time. It has no means to write, and knows no credential for git or the forge. */
export class ReviewPlanner {
  readonly #options: ReviewPlannerOptions;
  readonly #live: LiveReader;
  readonly #modules: ModuleEntry[];
  readonly #cache = memoryCache();
  #state: State | undefined;
  #trusted: TrustedCommit | undefined;
  #cachedView: { at: number; installation: Installation; view: ClusterView } | undefined;
  #shadowView: { at: number; base: Repository; view: ClusterView } | undefined;
  #baseline: { commit: string; state: State; baseline: Baseline } | undefined;

  constructor(options: ReviewPlannerOptions, live: LiveReader, modules: ModuleEntry[]) {
    this.#options = options;
    this.#live = live;
    this.#modules = modules;
  }

  /**
   * A caller that watches the cluster passes the `performance.now()` of its last change as `staleBefore`, which saves
   * listing every managed object again.
   */
  async plan({ base, head, merge }: Commits, staleBefore = Number.POSITIVE_INFINITY): Promise<Review> {
    const [live, { installationRef }] = [this.#live, this.#options];
    const state = await (this.#state?.reread(live) ?? State.read(live, installationRef));
    this.#state = state;
    const trusted = await this.#trustedCommitFor(base, state);
    if (!trusted) {
      const message = `The base branch has no valid Installation ${installationRef.installation}, so nothing says what may be planned.`;
      return failedReview(
        installationRef.installation,
        head,
        invalid(message, undefined, 'Fix the base branch first.'),
      );
    }
    const { repository } = trusted;
    const { value } = repository.installation;
    const [view, loaded] = await Promise.all([
      this.#viewOf(value, state, staleBefore),
      this.#loadUntrusted(merge, trusted),
    ]);
    const real = { base: repository, view, live, modules: this.#modules, scan: false };
    const isShadow = value.spec.sync?.shadow && loaded.repository?.installation.value.spec.sync?.shadow;
    const options = isShadow ? { ...real, view: await this.#shadowViewOf(real) } : real;
    // Nothing of the base has been applied when the shadow ends, so all of it is that pull request's doing.
    const baseline = value.spec.sync?.shadow && !isShadow ? new Map() : await this.#baselineAt(base, trusted, options);
    const { rightsRemedy } = this.#options;
    const whole = await planDespiteRights(loaded, { ...options, scan: value.spec.review?.scan ?? true }, rightsRemedy);
    const plan = isShadow ? withoutInherited(whole, baseline) : whole;
    return reviewOf({ ...plan, revision: head }, isShadow ? new Map() : baseline, this.#modules, state.accepted);
  }

  /** The cached view says only which objects have drifted. Those that a pull request changes are always read anew. */
  async #viewOf(installation: Installation, state: State, staleBefore: number): Promise<ClusterView> {
    const known = this.#cachedView;
    if (known && known.at > staleBefore && known.view.state === state && known.installation === installation) {
      return { ...known.view, environment: await Environment.read(this.#live) };
    }
    const at = performance.now();
    const view = await readCluster(this.#live, installation, state);
    // A list that fails is not kept.
    await view.listing;
    this.#cachedView = { at, installation, view };
    return view;
  }

  /** No watch says when the other tool has applied something, so this stands only for a moment. */
  async #shadowViewOf(options: UntrustedPlanOptions): Promise<ClusterView> {
    const known = this.#shadowView;
    if (known?.base === options.base && performance.now() - known.at < shadowViewLifetime) return known.view;
    const view = await asIfApplied(options);
    this.#shadowView = { at: performance.now(), base: options.base, view };
    return view;
  }

  /** The base, or the cluster's accepted revision where commits must be signed or the base does not load. */
  async #trustedCommitFor(base: string, { accepted }: State): Promise<TrustedCommit | undefined> {
    const candidates = accepted?.settings.sync.signers.length ? [accepted.revision] : [base, accepted?.revision];
    for (const commit of candidates.filter((its) => its !== undefined)) {
      if (this.#trusted?.repository.revision === commit) return this.#trusted;
      const secretUses = new AllowedSecretUses();
      // The accepted revision may be one that git no longer has.
      const repository = (await this.#load(commit, secretUses.learner()).catch(() => undefined))?.repository;
      if (!repository || !sameJson(installationRefOf(repository.installation.value), this.#options.installationRef))
        continue;
      this.#trusted = { repository, secretUses };
      return this.#trusted;
    }
    return undefined;
  }

  async #baselineAt(commit: string, trusted: TrustedCommit, options: UntrustedPlanOptions): Promise<Baseline> {
    const { state } = options.view;
    if (this.#baseline?.commit === commit && this.#baseline.state === state) return this.#baseline.baseline;
    const { repository } = trusted;
    const loaded = repository.revision === commit ? { repository } : await this.#loadUntrusted(commit, trusted);
    const plan = await planUntrusted(loaded, options);
    const baseline = baselineOf(plan);
    this.#baseline = plan.problems.length === 0 ? { commit, state, baseline } : undefined;
    return baseline;
  }

  async #loadUntrusted(commit: string, { repository, secretUses }: TrustedCommit): Promise<Loaded> {
    const loaded = await this.#load(commit, secretUses.enforcer(), repository.installation.value);
    if (loaded.repository) return loaded;
    // The path of our clone means nothing to the reader of a comment.
    const { clone, path } = this.#options;
    const problems = loaded.problems.map((its) => ({ ...its, message: its.message.replace(join(clone, path), path) }));
    return { ...loaded, problems };
  }

  #load(ref: string, decryptionGuard: DecryptionGuard, keyHolder?: Installation): Promise<Loaded> {
    const { clone, path } = this.#options;
    const ageKeys = ({ value }: { value: Installation }): Promise<string[]> =>
      readAgeKeys(this.#live, keyHolder ?? value);
    return loadRepository({
      path: join(clone, path),
      ref,
      modules: this.#modules,
      cache: this.#cache,
      decryptionGuard,
      ageKeys,
      readLive: (object) => this.#live.get(object),
    });
  }
}
