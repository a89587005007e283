import { createLogUpdate } from 'log-update';
import type { Colors } from 'picocolors/types';
import type { ApplyEvent, StepOutcome, StepResult } from '../model/event.ts';
import { describe } from '../model/object.ts';
import { count, pastTense, printable } from './words.ts';

const waitsShown = 8;
/** In a log every line stays, so a wait gets one only if it lasts this long. */
const briefWait = 2000;

/** A line for each finished step. On a terminal, what is being waited for stays below them. */
export class Progress {
  readonly #stream: NodeJS.WriteStream;
  readonly #colors: Colors;
  readonly #total: number;
  readonly #live: ReturnType<typeof createLogUpdate> | undefined;
  /** By step: what it waits for, and since when it has been waiting. */
  readonly #waits = new Map<string, { line: string; since: number; isLogged?: boolean }>();
  readonly #finished = new Set<string>();
  readonly #timer: NodeJS.Timeout;
  #pending: string[] = [];

  constructor(stream: NodeJS.WriteStream, colors: Colors, total: number) {
    this.#stream = stream;
    this.#colors = colors;
    this.#total = total;
    this.#live = stream.isTTY ? createLogUpdate(stream, { showCursor: true }) : undefined;
    this.#timer = setInterval(() => this.#flush(), 100);
  }

  show(event: ApplyEvent): void {
    const { step } = event;
    const name = printable(describe(step.target));
    const colors = this.#colors;
    if (event.type === 'waiting' || event.type === 'progress') {
      const line = colors.dim(`… ${name}: ${printable(event.type === 'waiting' ? event.reason : event.message)}`);
      const since = this.#waits.get(step.id)?.since ?? performance.now();
      if (this.#live || event.type === 'waiting') this.#waits.set(step.id, { line, since });
      else this.#pending.push(line);
    } else if (event.type === 'watching') {
      const { user, reason } = event;
      const line = colors.dim(`… ${printable(user)}, which uses ${name}: ${printable(reason ?? '')}`);
      if (reason) this.#waits.set(user, { line, since: this.#waits.get(user)?.since ?? performance.now() });
      else this.#waits.delete(user);
    } else if (event.type === 'finished') {
      this.#waits.delete(step.id);
      this.#finished.add(step.id);
      // The summary counts them.
      if (event.outcome === 'skipped') return;
      const mark = colors.red(event.outcome);
      const done = `${colors.green(pastTense[step.action])} ${name}${step.summary ? colors.dim(` (${printable(step.summary)})`) : ''}`;
      this.#pending.push(
        event.outcome === 'done'
          ? done
          : `${mark} ${name}${step.source ? colors.dim(` ${printable(step.source)}`) : ''}`,
      );
    }
  }

  end(): void {
    clearInterval(this.#timer);
    this.#flush();
    this.#live?.clear();
  }

  #flush(): void {
    if (!this.#live) this.#logLongWaits();
    if (this.#pending.length > 0) {
      this.#live?.clear();
      this.#stream.write(`${this.#pending.join('\n')}\n`);
      this.#pending = [];
    }
    const waits = [...this.#waits.values()].slice(0, waitsShown).map(({ line }) => line);
    this.#live?.([...waits, `${this.#finished.size} of ${this.#total} steps`].join('\n'));
  }

  #logLongWaits(): void {
    for (const wait of this.#waits.values()) {
      if (wait.isLogged || performance.now() - wait.since < briefWait) continue;
      wait.isLogged = true;
      this.#pending.push(wait.line);
    }
  }
}

export function renderResults(results: StepResult[], colors: Colors): string {
  const having = (outcome: StepOutcome): StepResult[] => results.filter((result) => result.outcome === outcome);
  const others = (['failed', 'unhealthy', 'skipped', 'held'] as const).filter((outcome) => having(outcome).length > 0);
  const details = others.flatMap((outcome) =>
    having(outcome)
      .slice(0, outcome === 'skipped' ? 10 : 100)
      .map(({ step, message = '' }) => printable(`${outcome}: ${step}: ${message}`)),
  );
  const remarks = having('done').flatMap(({ step, message }) =>
    message ? printable(`note: ${step}: ${message}`) : [],
  );
  const summary = [
    `Applied ${count(having('done').length, 'step')}`,
    ...others.map((outcome) => `${having(outcome).length} ${outcome}`),
  ].join(', ');
  return `${[...remarks.slice(0, 100), ...details, colors.bold(`${summary}.`)].join('\n')}\n`;
}
