import type { Executor } from '../../applier/executor.ts';
import { type Control, changeControl } from '../../state/control.ts';
import { readRecord } from '../../state/record.ts';
import { type AcceptedRecord, State } from '../../state/state.ts';
import type { News } from '../status/notifier.ts';
import type { Context } from './context.ts';

/** Reads the state for each reconcile, and makes again from memory whatever of it has been deleted. */
export class StateKeeper {
  /** As this replica's watch last saw it, which may be from before it led. */
  lastAccepted: AcceptedRecord | undefined;
  readonly #context: Context;
  readonly #executor: Executor;
  readonly #tell: (news: News) => void;
  #control: Control = {};

  constructor(context: Context, executor: Executor, tell: (news: News) => void) {
    this.#context = context;
    this.#executor = executor;
    this.#tell = tell;
  }

  /** `isFull` also looks for losses that comparing versions does not show: the key's, and any during a batch. */
  async state(known: State | undefined, isFull: boolean): Promise<State> {
    const { client, installationRef } = this.#context;
    const read = async (copy: State | undefined): Promise<State> =>
      this.#executor.state ?? copy?.reread(client) ?? State.read(client, installationRef);
    let state = await read(known);
    if (known ? isFull || state !== known : !state.accepted && this.lastAccepted) {
      const restored = await (known ?? state).restore(client, this.lastAccepted);
      if (restored.length > 0) {
        this.#report(restored);
        state = await read(known ?? state);
      }
    }
    // Digests are made with this key, and one that somebody approves must come out the same again.
    await state.storeKey(client);
    return state;
  }

  /** Deleting the record must not end a suspension or a rollback. An approval is simply asked for again. */
  async control(): Promise<Control> {
    const { client, installationRef } = this.#context;
    const { suspended, pinned, rolledBack } = this.#control;
    let control = await readRecord<Control>(client, installationRef, 'control');
    if (!control && (suspended || pinned || rolledBack)) {
      control = await changeControl(client, installationRef, (now) => ({ suspended, pinned, rolledBack, ...now }));
      this.#report(['control']);
    }
    this.#control = control ?? {};
    return this.#control;
  }

  #report(parts: string[]): void {
    const message = `State of the installation was deleted (${parts.join(', ')}). The agent has restored it from memory.`;
    this.#tell({ event: 'failure', message });
  }
}
