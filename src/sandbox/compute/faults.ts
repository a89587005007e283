import { TrimtabError } from '../../model/problem.ts';

export type Effect =
  /** An HTTP error, such as 403 `rateLimitExceeded`, 403 `forbidden` or 503 `backendError`. */
  | { type: 'refuse'; status: number; reason: string }
  /** No answer comes, and the connection drops when the faults are cleared. */
  | { type: 'hang' }
  /** The call is carried out, and the connection drops before the answer. */
  | { type: 'lose-answer' }
  /** The call succeeds, and its operation ends with this error code. */
  | { type: 'fail-operation'; code: string }
  /** `wait` answers at once, with the operation unfinished. */
  | { type: 'return-early' };

export type Fault = Effect & {
  /** Such as `instances.list`. Left out, every call. */
  call?: string;
  /** Only requests whose path holds this text, such as a VM's name. */
  path?: string;
  /** Left out, until the faults are cleared. */
  times?: number;
};

const types: Effect['type'][] = ['refuse', 'hang', 'lose-answer', 'fail-operation', 'return-early'];

export class Faults {
  /** Their calls fail with 503, and aggregated lists leave them out. */
  readonly unreachableZones = new Set<string>();
  #faults: Fault[] = [];
  #onClear: (() => void)[] = [];

  inject(fault: Fault): void {
    if (!types.includes(fault.type)) throw new TrimtabError(`A fault's type is one of ${types.join(', ')}.`);
    if (fault.type === 'refuse' && !(fault.status >= 400 && fault.status <= 599 && fault.reason))
      throw new TrimtabError('A refusal needs a status from 400 to 599, and a reason.');
    if (fault.type === 'fail-operation' && !fault.code) throw new TrimtabError('A failed operation needs a code.');
    this.#faults.push({ ...fault });
  }

  clear(): void {
    this.#faults = [];
    this.unreachableZones.clear();
    for (const listener of this.#onClear.splice(0)) listener();
  }

  onceCleared(listener: () => void): void {
    this.#onClear.push(listener);
  }

  /** The first fault that strikes this request. */
  take(call: string, path: string): Effect | undefined {
    const fault = this.#faults.find(
      (candidate) => candidate.times !== 0 && (candidate.call ?? call) === call && path.includes(candidate.path ?? ''),
    );
    if (fault?.times) fault.times--;
    return fault;
  }
}
