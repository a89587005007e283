import { sameJson } from '../../model/json.ts';
import { describe, type KubeObject, keyOf, type ObjectRef } from '../../model/object.ts';
import { messageOf } from '../../model/problem.ts';
import { Unavailable } from '../source-error.ts';
import type { AppContext } from './context.ts';
import type { Supply, VariableSource } from './variables.ts';

/** The objects of the cluster that Apps take variables from. Each is read once in a load. */
export class LiveInputs {
  readonly #read: AppContext['options']['readLive'];
  readonly #guard: AppContext['decryptionGuard'];
  readonly #objects = new Map<string, { ref: ObjectRef; object: Promise<KubeObject | undefined> }>();

  readonly #asked = new Map<string, ObjectRef>();

  constructor({ options, decryptionGuard }: AppContext) {
    this.#read = options.readLive;
    this.#guard = decryptionGuard;
  }

  get refs(): ObjectRef[] {
    return [...this.#asked.values()];
  }

  async supply({ ref, locate }: VariableSource): Promise<Supply> {
    const key = keyOf(ref);
    this.#asked.set(key, ref);
    if (!this.#read) return 'offline';
    if (this.#guard && !this.#guard.permits(`read ${key}`)) {
      const message = `The base branch does not read ${describe(ref)} from the cluster, so the App is not planned before the merge.`;
      throw new Unavailable(message, locate());
    }
    if (!this.#objects.has(key)) this.#objects.set(key, { ref, object: this.#read(ref) });
    try {
      return { live: await this.#objects.get(key)?.object };
    } catch (error) {
      throw new Unavailable(`${describe(ref)} could not be read: ${messageOf(error)}`, locate());
    }
  }

  /** One that cannot be read now counts as unchanged: the values at hand are the best there are. */
  async areCurrent(): Promise<boolean> {
    const content = (object: KubeObject | undefined): unknown => object && [object.data, object.metadata.labels];
    const answers = [...this.#objects.values()].map(async ({ ref, object }) => {
      const [before, now] = await Promise.allSettled([object, this.#read?.(ref)]);
      return (
        now.status === 'rejected' ||
        (before.status === 'fulfilled' && sameJson(content(before.value), content(now.value)))
      );
    });
    return (await Promise.all(answers)).every(Boolean);
  }
}
