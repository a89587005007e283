import { setTimeout as sleep } from 'node:timers/promises';
import { backoff } from '../model/backoff.ts';
import type { HealthReport } from '../model/health.ts';
import { sameJson } from '../model/json.ts';
import type { KubeObject } from '../model/object.ts';
import type { Accepted } from '../model/plan.ts';
import { messageOf } from '../model/problem.ts';
import type { ModuleEntry } from '../planner/module-entry.ts';
import type { Service, ServiceContext } from '../planner/module-service.ts';
import type { InstallationRef } from '../state/stored.ts';
import type { AgentOptions } from './options.ts';
import { deleteAsUpkeep } from './replica/last-upkeep.ts';

export interface ServiceHost extends Pick<ServiceContext, 'client' | 'pod' | 'metrics' | 'log' | 'shutdown'> {
  installationRef: InstallationRef;
  options: AgentOptions;
  runsOn: Service['runsOn'];
  /** Undefined when the service has ended. */
  onReady?(service: string, ready: boolean | undefined): void;
  onReport(service: string, reports: HealthReport[]): void;
}

interface Running {
  view: ReturnType<ServiceContext['accepted']>;
  listeners: Set<() => void>;
  stop: AbortController;
  ended: Promise<unknown>;
}

const pauses = { first: 1000, longest: 60_000 };

/** Runs the services of each module for as long as the accepted revision has declarations of it. */
export class Services {
  readonly #modules: ModuleEntry[];
  readonly #host: ServiceHost;
  readonly #running = new Map<string, Running>();
  #updating = Promise.resolve();
  #isStopped = false;

  constructor(modules: ModuleEntry[], host: ServiceHost) {
    this.#modules = modules;
    this.#host = host;
  }

  /** Resolves once each service that should run has been started. */
  update(accepted: Accepted | undefined): Promise<void> {
    this.#updating = this.#updating.then(async () => {
      await Promise.all(this.#modules.map((entry) => this.#update(entry, this.#isStopped ? undefined : accepted)));
    });
    return this.#updating;
  }

  stop(): Promise<void> {
    this.#isStopped = true;
    return this.update(undefined);
  }

  async #update(entry: ModuleEntry, accepted: Accepted | undefined): Promise<void> {
    const declared = accepted?.declarations.filter(({ kind }) => entry.kinds.includes(kind)) ?? [];
    const running = this.#running.get(entry.name);
    if (!accepted || declared.length === 0) {
      this.#running.delete(entry.name);
      running?.stop.abort();
      await running?.ended;
      return;
    }
    const view = {
      settings: accepted.settings,
      declarations: declared.flatMap(({ value }): KubeObject[] => (value ? [value] : [])),
    };
    if (!running) return this.#start(entry, view);
    if (sameJson(view, running.view)) return;
    running.view = view;
    for (const listener of running.listeners) listener();
  }

  #start(entry: ModuleEntry, view: Running['view']): void {
    const services = entry.services?.filter(({ runsOn }) => runsOn === this.#host.runsOn) ?? [];
    const running: Running = { view, listeners: new Set(), stop: new AbortController(), ended: Promise.resolve() };
    running.ended = Promise.all(services.map((service) => this.#keepRunning(entry.name, service, running)));
    this.#running.set(entry.name, running);
  }

  async #keepRunning(module: string, service: Service, running: Running): Promise<void> {
    const { onReady, onReport, installationRef, options, runsOn: _, ...shared } = this.#host;
    const { signal } = running.stop;
    const log = shared.log.child({ service: service.name });
    for (let failures = 0; !signal.aborted; failures++) {
      // Each attempt has a signal of its own, so that the watches of one that failed end with it.
      const attempt = new AbortController();
      const ended = AbortSignal.any([signal, attempt.signal]);
      onReady?.(service.name, false);
      onReport(service.name, []);
      try {
        await service.run({
          ...shared,
          installation: installationRef.installation,
          host: options.host,
          deleteAsUpkeep: (objects, summary) => deleteAsUpkeep(this.#host, { module, objects, summary }),
          log,
          signal: ended,
          accepted: () => running.view,
          onAccepted: (listener) => {
            running.listeners.add(listener);
            attempt.signal.addEventListener('abort', () => running.listeners.delete(listener));
          },
          setReady: (ready) => onReady?.(service.name, ready),
          report: (reports) => onReport(service.name, reports),
        });
      } catch (error) {
        if (!signal.aborted) log.error({ error: messageOf(error) }, 'The service failed, and will be started again');
        onReport(service.name, [
          { kind: 'AgentService', name: service.name, state: 'failed', reason: messageOf(error) },
        ]);
        onReady?.(service.name, false);
      }
      attempt.abort();
      await sleep(backoff(failures, pauses), undefined, { signal }).catch(() => {});
    }
    onReport(service.name, []);
    onReady?.(service.name, undefined);
  }
}
