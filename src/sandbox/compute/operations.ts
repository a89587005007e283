import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { invalidField, notFound, Refusal } from './refusal.ts';
import { newId } from './resources.ts';

export interface Operation {
  kind: 'compute#operation';
  id: string;
  name: string;
  status: 'RUNNING' | 'DONE';
  targetId?: string;
  clientOperationId?: string;
  error?: { errors: { code: string; message: string }[] };
  httpErrorStatusCode?: number;
  httpErrorMessage?: string;
}

export interface Work {
  /** The resource is busy until the operation ends. */
  targetId?: string;
  perform(): void;
}

const uuid = /^(?!0{8}(-0{4}){3}-0{12})[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;
const longestWait = 120_000;

/** Writes take effect only when their operation ends. */
export class Operations {
  readonly #byName = new Map<string, { operation: Operation; ended: Promise<void> }>();
  readonly #byRequestId = new Map<string, Operation>();
  readonly #busy = new Set<string | undefined>();

  /** A repeated request id gets the first operation back. With `failure`, the operation ends with that error code. */
  start(prepare: () => Work, options: { requestId?: string; duration: number; failure?: string }): Operation {
    const { requestId, duration, failure } = options;
    if (requestId !== undefined && !uuid.test(requestId)) invalidField('requestId', 'It must be a non-zero UUID.');
    const earlier = requestId && this.#byRequestId.get(requestId);
    if (earlier) return earlier;

    const { targetId, perform } = prepare();
    if (targetId && this.#busy.has(targetId)) throw new Refusal(400, 'resourceNotReady', 'The resource is not ready');
    const operation: Operation = {
      kind: 'compute#operation',
      id: newId(),
      name: `operation-${randomUUID()}`,
      status: 'RUNNING',
      targetId,
      clientOperationId: requestId,
    };
    this.#busy.add(targetId);
    const ended = sleep(duration, undefined, { ref: false }).then(() => {
      if (failure) Object.assign(operation, failedWith(failure));
      else perform();
      operation.status = 'DONE';
      this.#busy.delete(targetId);
    });
    this.#byName.set(operation.name, { operation, ended });
    if (requestId) this.#byRequestId.set(requestId, operation);
    return operation;
  }

  get(name: string): Operation {
    return this.#byName.get(name)?.operation ?? notFound(name);
  }

  async wait(name: string): Promise<Operation> {
    await Promise.race([this.#byName.get(name)?.ended, sleep(longestWait, undefined, { ref: false })]);
    return this.get(name);
  }
}

function failedWith(code: string): Partial<Operation> {
  return {
    error: { errors: [{ code, message: 'The stand-in was told to fail this operation.' }] },
    httpErrorStatusCode: 400,
    httpErrorMessage: 'BAD REQUEST',
  };
}
