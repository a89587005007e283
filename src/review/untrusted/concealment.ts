import type { LiveReader } from '../../kube/client.ts';
import { describe, isSecret, type KubeObject, keyOf, refOf } from '../../model/object.ts';
import type { Plan, Step } from '../../model/plan.ts';
import { TrimtabError } from '../../model/problem.ts';
import { withoutPhase } from '../../model/step-id.ts';
import type { Change, Module } from '../../planner/module.ts';
import type { ModuleEntry } from '../../planner/module-entry.ts';
import { explain } from '../../ssa/refusal.ts';
import type { State } from '../../state/state.ts';

/**
 * A pull request can name any object in the scope. This keeps what is in those that the installation does not manage
 * out of its plan: diffs, risks, findings, and whatever the server says of them.
 */
export class Concealment {
  /** Plan with this one, which hears what the server says. */
  readonly live: LiveReader;
  readonly #state: State;
  /** By object key: what may be said in place of the server's words. */
  readonly #withheld = new Map<string, string>();

  constructor(live: LiveReader, state: State) {
    this.#state = state;
    this.live = {
      server: live.server,
      discovery: () => live.discovery(),
      get: (ref, options) => live.get(ref, options),
      list: (kind, options) => live.list(kind, options),
      pages: (kind, options) => live.pages(kind, options),
      dryRun: async (verb, object, options) => {
        const warnings: string[] = [];
        try {
          return await live.dryRun(verb, object, { ...options, onWarning: (warning) => warnings.push(warning) });
        } catch (error) {
          const key = keyOf(refOf(object));
          // The first refusal is the cause; the others come from trying further ways.
          if (!this.#withheld.has(key) && (await this.#isPrivate(object)))
            this.#withheld.set(key, `${describe(refOf(object))}: ${explain(error, true)}.`);
          throw error;
        } finally {
          if (warnings.length > 0 && !(await this.#isPrivate(object)))
            for (const one of warnings) options?.onWarning?.(one);
        }
      },
    };
  }

  forModules(modules: ModuleEntry[]): ModuleEntry[] {
    return modules.map((entry) => ({ ...entry, load: async () => this.#confined(await entry.load()) }));
  }

  applyTo(plan: Plan): Plan {
    const foreign = new Set(plan.steps.filter((step) => this.#isForeign(step)).map(({ id }) => id));
    const isPrivate = (id: string): boolean => foreign.has(id) || this.#state.inventory.get(id)?.sensitive === true;
    return {
      ...plan,
      steps: plan.steps.map((step) => (foreign.has(step.id) ? concealed(step) : step)),
      problems: plan.problems.map((problem) => ({
        ...problem,
        message: this.#withheld.get(problem.target ?? '') ?? problem.message,
      })),
      // A condition that fails may quote what it was looking at.
      verdicts: plan.verdicts.map((verdict) =>
        isPrivate(verdict.step) && verdict.failed ? { ...verdict, message: 'The policy failed to evaluate.' } : verdict,
      ),
    };
  }

  /** A module may run the pull request's expressions on the answer to a dry run, which holds the live object. */
  #confined(module: Module): Module {
    const { observe, inspect } = module;
    const dryRun: LiveReader['dryRun'] = async (verb, object, options) => {
      if (await this.#isPrivate(object))
        throw new TrimtabError(`${describe(refOf(object))} is not shown before a merge.`);
      return this.live.dryRun(verb, object, options);
    };
    return {
      ...module,
      observe: observe && ((context) => observe({ ...context, live: { ...this.live, dryRun } })),
      inspect: inspect && ((context, changes) => inspect(context, this.#scannable(changes))),
    };
  }

  /** No unmanaged object, and no Secret: a pull secret would name the host that its password goes to. */
  #scannable(changes: Change[]): Change[] {
    return changes
      .filter(({ after }) => !after || !isSecret(after))
      .map(({ step, before, after }) => {
        if (!this.#isForeign(step)) return { step, before, after };
        return { step, after: step.operation?.type === 'apply' ? step.operation.object : undefined };
      });
  }

  #isForeign({ id, precondition, operation }: Change['step']): boolean {
    if (precondition?.uid === undefined || operation?.type !== 'apply') return false;
    const entry = this.#state.inventory.get(withoutPhase(id));
    return operation.share ? !entry : entry?.uid !== precondition.uid;
  }

  /** The server judges the merge of a manifest and the live object, and may quote either. In doubt, it is private. */
  async #isPrivate(object: KubeObject): Promise<boolean> {
    const entry = this.#state.inventory.get(keyOf(refOf(object)));
    const found = await this.live.get(refOf(object), { metadataOnly: true }).catch(() => 'unknown' as const);
    if (!found) return false;
    return found === 'unknown' || entry?.sensitive === true || entry?.uid !== found.metadata.uid;
  }
}

function concealed(step: Step): Step {
  return {
    ...step,
    diff: '',
    alsoDeletes: undefined,
    summary: 'it exists and is not managed yet, so its content is not shown',
    risks: step.risks.map(({ type }) => ({ type, detail: type })),
  };
}
