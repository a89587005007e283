import { LRUCache } from 'lru-cache';
import type { LiveReader } from '../kube/client.ts';
import type { Explanation } from '../model/explanation.ts';
import type { Health } from '../model/health.ts';
import { keyOf, type ObjectRef } from '../model/object.ts';
import type { ModuleEntry } from '../planner/module-entry.ts';
import { Diagnoser } from '../state/diagnosis.ts';
import type { State } from '../state/state.ts';
import type { ObjectDetails } from './sections.ts';

/** Looks at objects and their children, with the rights of whoever runs `trimtab ui`. */
export class ObjectReader {
  readonly #live: LiveReader;
  readonly #modules: ModuleEntry[];
  /** During a rollout the overview is read twice a second, and an explanation takes several lists. */
  readonly #explanations = new LRUCache<string, { explanation?: Explanation }>({ max: 100, ttl: 10_000 });

  constructor(live: LiveReader, modules: ModuleEntry[]) {
    this.#live = live;
    this.#modules = modules;
  }

  async details(state: State, ref: ObjectRef, known?: Health): Promise<ObjectDetails> {
    const diagnoser = new Diagnoser(this.#live, state, { modules: this.#modules });
    const [{ tree, explanation }, commit] = await Promise.all([
      diagnoser.diagnose(ref, known),
      diagnoser.lastCommitOf(keyOf(ref)),
    ]);
    return { tree, explanation, commit };
  }

  async explanation(state: State, ref: ObjectRef, known?: Health): Promise<Explanation | undefined> {
    const key = `${keyOf(ref)} ${known?.state}`;
    const kept = this.#explanations.get(key);
    if (kept) return kept.explanation;
    const { explanation } = await new Diagnoser(this.#live, state, { modules: this.#modules }).diagnose(ref, known);
    this.#explanations.set(key, { explanation });
    return explanation;
  }
}
