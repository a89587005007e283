import { ApiError } from '../kube/api-error.ts';
import type { LiveReader } from '../kube/client.ts';
import type { Plan } from '../model/plan.ts';
import type { Problem } from '../model/problem.ts';
import type { Loaded } from '../model/repository.ts';
import { planUntrusted, type UntrustedPlanOptions } from './untrusted/plan.ts';

const isRefusal = ({ message }: Problem): boolean => new ApiError(403, { message }).isUnauthorized;

/**
 * The agent has only the rights that its branch needs. A pull request that needs more is planned as if what may not be
 * read did not exist, which shows its diff. That plan is unverified, and has an error that gives `remedy`.
 */
export async function planDespiteRights(
  loaded: Loaded,
  options: UntrustedPlanOptions,
  remedy: string | undefined,
): Promise<Plan> {
  const exact = await planUntrusted(loaded, options);
  const isUnreadable = exact.problems.some(isRefusal);
  if (!remedy || !(exact.unverified || isUnreadable)) return exact;
  const plan = isUnreadable ? await planUntrusted(loaded, { ...options, live: seeingLess(options.live) }) : exact;
  const guess = isUnreadable ? ' What it may not read is shown as if it did not exist yet.' : '';
  const lack: Problem = {
    type: 'unknown',
    message: `The agent lacks rights that this pull request needs.${guess}`,
    remedy,
  };
  return { ...plan, unverified: true, problems: [lack, ...plan.problems] };
}

function seeingLess(live: LiveReader): LiveReader {
  const unlessRefused = (error: unknown): undefined => {
    if (!(error instanceof ApiError && error.isUnauthorized)) throw error;
  };
  return {
    server: live.server,
    discovery: () => live.discovery(),
    dryRun: (verb, object, options) => live.dryRun(verb, object, options),
    get: <T>(...given: Parameters<LiveReader['get']>) => live.get<T>(...given).catch(unlessRefused),
    list: async <T>(...given: Parameters<LiveReader['list']>) =>
      (await live.list<T>(...given).catch(unlessRefused)) ?? [],
    async *pages<T>(...given: Parameters<LiveReader['pages']>) {
      try {
        yield* live.pages<T>(...given);
      } catch (error) {
        unlessRefused(error);
      }
    },
  };
}
