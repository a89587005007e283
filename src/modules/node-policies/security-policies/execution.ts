import { randomBytes } from 'node:crypto';
import { TrimtabError } from '../../../model/problem.ts';
import { type ExecuteContext, PlanAgain, type PlannedTask } from '../../../planner/module-task.ts';
import type { ComputeApi } from '../compute/api.ts';
import type { LivePolicy } from '../compute/policy-resource.ts';
import { parseSecurityPolicy, type SecurityPolicy } from '../security-policy.ts';
import { contentDigest } from './content.ts';
import { isOurs, type Ownership, ownershipOf } from './ownership.ts';
import type { Expected, PolicyTask, Work } from './tasks.ts';

/** Says how the policy differs from what the plan saw, unless the task's own work explains that. */
export function policyDifference(
  { input, observed }: PlannedTask<PolicyTask>,
  live: LivePolicy | undefined,
): string | undefined {
  const { id, before, after } = observed;
  const since = (what: string): string => `The policy ${input.policy} was ${what} after the plan was made.`;
  const { method } = input.work;
  if (!live) return id && method !== 'delete' && method !== 'release' ? since('deleted') : undefined;
  const digest = contentDigest(live.content);
  if (!id) return digest === after ? undefined : since('created');
  if (live.id !== id) return since('created anew');
  return !before || digest === before || digest === after ? undefined : since('changed');
}

/** Carries out one step. A policy is recorded before it is created, and forgotten after it is gone. */
export class PolicyExecution {
  readonly #task: PlannedTask<PolicyTask>;
  readonly #expected: Expected;
  readonly #policy: SecurityPolicy;
  readonly #context: ExecuteContext;
  readonly #api: ComputeApi;
  #ownership: Ownership | undefined;
  #confirmed: Promise<void> | undefined;

  constructor(task: PlannedTask<PolicyTask>, context: ExecuteContext, api: ComputeApi) {
    this.#task = task;
    this.#expected = task.observed;
    this.#policy = parseSecurityPolicy(task.input.policy);
    this.#context = context;
    this.#api = api;
    this.#ownership = ownershipOf(context.records.get(task.input.policy));
  }

  async run(): Promise<void> {
    try {
      await this.#perform(this.#task.input.work);
    } finally {
      if (this.#ownership) await this.#record({});
    }
  }

  async #perform(work: Work): Promise<void> {
    switch (work.method) {
      case 'insert':
        await this.#change(async (live) => {
          if (this.#checked(live)) return undefined;
          await this.#record({ id: undefined, created: this.#expected.after });
          return work;
        });
        return this.#label();
      case 'claim':
        return this.#label();
      case 'release':
        await this.#change((live) =>
          live?.owner && isOurs(live, this.#ownership) ? { method: 'setOwner', owner: undefined } : undefined,
        );
        return this.#forget();
      case 'delete':
        await this.#change((live) => this.#checked(live) && { method: 'delete' });
        return this.#forget();
      default:
        return this.#change((live) =>
          contentDigest((this.#checked(live) as LivePolicy).content) === this.#expected.after ? undefined : work,
        );
    }
  }

  /** The first read may be slow. Once that is past, the step is finished, so that no policy is left without its label. */
  #change(decide: Parameters<ComputeApi['changePolicy']>[1]): Promise<void> {
    return this.#api.changePolicy(this.#policy, async (live) => {
      this.#confirmed ??= this.#context.confirm();
      await this.#confirmed;
      return decide(live);
    });
  }

  #label(): Promise<void> {
    return this.#change(async (read) => {
      const live = this.#checked(read);
      if (!live) throw new TrimtabError(`The policy ${this.#policy.path} is gone again.`, 'Plan again.');
      const { owner } = await this.#record({ id: live.id, created: undefined });
      return live.owner === owner ? undefined : { method: 'setOwner', owner };
    });
  }

  /** Rule calls have no precondition of their own, so each follows a read that must show what the plan saw. */
  #checked(live: LivePolicy | undefined): LivePolicy | undefined {
    const difference = policyDifference(this.#task, live);
    if (difference) throw new PlanAgain(difference);
    const isClaimed = this.#task.input.work.method === 'claim' && live?.owner === this.#expected.owner;
    if (live && !isClaimed && !isOurs(live, this.#ownership)) {
      throw new PlanAgain(`The policy ${this.#policy.path} became somebody else's after the plan was made.`);
    }
    return live;
  }

  async #record(changes: Partial<Ownership>): Promise<Ownership> {
    // A label's value has at most 63 of these characters.
    const name = this.#context.installation.replace(/[^-a-z\d]/g, '-').slice(0, 54);
    const owner = `${name}-${randomBytes(4).toString('hex')}`;
    const ownership: Ownership = { format: 1, owner, ...this.#ownership, ...changes, touched: Date.now() };
    this.#ownership = ownership;
    await this.#context.record(this.#policy.path, ownership);
    return ownership;
  }

  #forget(): Promise<void> {
    this.#ownership = undefined;
    return this.#context.record(this.#policy.path, undefined);
  }
}
