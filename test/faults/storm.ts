// Deals out a round's faults, and counts those that struck.
import type { IncomingMessage } from 'node:http';
import type { Effect } from '../../src/sandbox/compute/faults.ts';
import type { Fault } from '../support/faulty-proxy.ts';
import type { Weather } from './rounds.ts';

function nameOf(fault: Fault) {
  if (typeof fault === 'number') return '429, 500 or 503';
  if (typeof fault === 'object') return 'Request delayed';
  return fault === 'drop' ? 'Request dropped' : 'Answer lost after the server had acted';
}

export class Storm {
  readonly struck = new Map<string, number>();
  /** Set once there is something to strike. Each tells whether it hit. */
  targets = { killAgent: () => false, cutWatches: () => false };
  #weather: Weather | undefined;
  #writes = 0;
  #awayUntil = 0;

  get total() {
    return [...this.struck.values()].reduce((sum, count) => sum + count, 0);
  }

  begin(weather: Weather) {
    this.#weather = structuredClone(weather);
    this.#writes = 0;
  }

  end() {
    this.#weather = undefined;
  }

  atApiServer({ method, url }: IncomingMessage) {
    const isWrite = method !== 'GET' && !/dryRun|leases/.test(url!);
    if (isWrite) this.#atWrite(++this.#writes);
    return Date.now() < this.#awayUntil ? 'drop' : this.#next(isWrite ? 'writes' : 'reads', nameOf);
  }

  atExec() {
    return this.#next('execs', () => 'Exec refused, delayed or cut');
  }

  /** Whether the agent has died. */
  inScript() {
    if (!this.#weather?.killsInScripts || !this.targets.killAgent()) return false;
    this.#weather.killsInScripts--;
    this.count("Agent killed during a dogu's script");
    return true;
  }

  atGitea({ url }: IncomingMessage) {
    return url!.startsWith('/api/')
      ? this.#next('forge', () => 'Forge request failed or delayed')
      : this.#next('git', () => 'git request failed or delayed');
  }

  atCloud(): Effect | undefined {
    const effect = this.#weather?.cloud.shift();
    if (effect) this.count('Cloud request refused, or its answer lost');
    return effect;
  }

  /** As docs/fault-suite.md has it. */
  table() {
    const rows = [...this.struck].sort(([, left], [, right]) => right - left);
    return ['| Fault | Times |', '|---|---|', ...rows.map(([name, times]) => `| ${name} | ${times} |`)].join('\n');
  }

  #atWrite(number: number) {
    const { cutAt, outage, killAt } = this.#weather ?? {};
    if (number === cutAt && this.targets.cutWatches()) this.count('Watches cut');
    if (number === killAt && this.targets.killAgent()) this.count('Agent killed as it sent a write');
    if (number !== outage?.at) return;
    this.#awayUntil = Date.now() + outage.seconds * 1000;
    this.targets.cutWatches();
    this.count('API server away for 4 or 9 s');
  }

  #next(queue: 'reads' | 'writes' | 'execs' | 'forge' | 'git', name: (fault: Fault) => string) {
    const fault = this.#weather?.[queue].shift();
    if (fault) this.count(name(fault));
    return fault;
  }

  count(name: string) {
    this.struck.set(name, (this.struck.get(name) ?? 0) + 1);
  }
}
