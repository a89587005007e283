// Starts, kills and freezes the agent's processes, and notes that for the oracle.
import { on } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { installationRef } from '../declarations.ts';
import { patiently } from '../person.ts';
import type { Replica, Scene } from './scene.ts';
import type { Timeline } from './timeline.ts';

/** Longer than the proxy delays a request, so that nothing of a stopped process arrives afterwards. */
const draining = 600;

export class Replicas {
  readonly notes: Pick<Timeline, 'starts' | 'shutdowns' | 'lateWrites'> = { starts: [], shutdowns: [], lateWrites: [] };
  leader!: Replica;
  readonly #scene: Scene;
  #standby: Replica | undefined;

  constructor(scene: Scene) {
    this.#scene = scene;
  }

  async start() {
    this.notes.starts.push(Date.now());
    this.leader = await this.#scene.startAgent();
  }

  async standBy() {
    this.#standby = await this.#scene.startAgent();
  }

  async stop(signal: NodeJS.Signals) {
    const from = Date.now();
    await this.leader.stop(signal);
    await sleep(draining);
    if (signal === 'SIGTERM') this.notes.shutdowns.push({ from, until: Date.now() });
    else this.#scene.storm.count('Agent killed');
    // This spares the ten seconds in which the dead process's Leases would expire.
    const { installation, namespace } = installationRef;
    for (const part of ['leader', 'lock']) {
      const name = `trimtab.${installation}.${part}`;
      await this.#scene.cluster.client.delete({ apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', namespace, name });
    }
  }

  /** `meanwhile` runs before the standby can take over. */
  async freeze(meanwhile: () => unknown) {
    const [old, next] = [this.leader, this.#standby!];
    const times = (replica: Replica, message: string) => replica.stderr().split(`"msg":"${message}`).length - 1;
    // After an outage, either of them may have got the Lease.
    const leads = (replica: Replica) => times(replica, 'Leading') > times(replica, 'Lost the Lease');
    const [frozen, other] = leads(next) ? [next, old] : [old, next];
    process.kill(frozen.pid, 'SIGSTOP');
    this.#scene.storm.count('Leader frozen past its Lease');
    try {
      await Promise.all([meanwhile(), sleep(draining)]);
      this.notes.starts.push(Date.now());
      await expect.poll(() => leads(other), patiently).toBe(true);
    } finally {
      process.kill(frozen.pid, 'SIGCONT');
    }
    const [sentBefore, ledBefore] = [frozen.sent.length, times(frozen, 'Leading')];
    this.leader = other;
    await expect.poll(() => leads(frozen), patiently).toBe(false);
    await sleep(1000);
    await frozen.stop('SIGKILL');
    expect(times(frozen, 'Leading'), 'The woken replica has stayed a standby').toBe(ledBefore);
    this.notes.lateWrites.push(...frozen.sent.slice(sentBefore));
  }

  /** Until the agent sends so many writes that match. They may never come, if an approval was refused. */
  async awaitWrites(count: number, pattern = /./) {
    let left = count;
    try {
      for await (const [request] of on(this.#scene.traffic, 'write', { signal: AbortSignal.timeout(8000) })) {
        if (pattern.test(request) && --left === 0) return;
      }
    } catch (error) {
      if ((error as Error).name !== 'AbortError') throw error;
    }
  }
}
