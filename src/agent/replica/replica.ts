import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Logger } from 'pino';
import { collectDefaultMetrics, Gauge, Registry } from 'prom-client';
import { KubeClient } from '../../kube/client.ts';
import type { HealthReport } from '../../model/health.ts';
import { messageOf } from '../../model/problem.ts';
import type { ModuleEntry } from '../../planner/module-entry.ts';
import { changeControl } from '../../state/control.ts';
import type { AcceptedRecord } from '../../state/state.ts';
import type { InstallationRef } from '../../state/stored.ts';
import { createLog } from '../log.ts';
import type { AgentOptions } from '../options.ts';
import { Services } from '../services.ts';
import { watchGitSecret } from '../source/git-secret.ts';
import { watchAccepted } from '../watch/accepted.ts';
import { aborted, Election } from './election.ts';
import { serveEndpoints } from './endpoints.ts';
import type { HookTopic } from './hooks.ts';
import { Readiness } from './readiness.ts';
import { ownPod, prepareCluster } from './startup.ts';

/** The main thread of one agent process: endpoints, leader election, and the services that every replica runs. */
export class Replica {
  readonly #options: AgentOptions;
  readonly #modules: ModuleEntry[];
  readonly #client: KubeClient;
  readonly #log: Logger;
  readonly #election: Election;
  readonly #readiness = new Readiness();
  readonly #metrics = new Registry();
  readonly #reports = new Map<string, HealthReport[]>();
  #installationRef: InstallationRef | undefined;
  #lastAccepted: AcceptedRecord | undefined;
  #hookSecret: string | undefined;

  constructor(options: AgentOptions, modules: ModuleEntry[]) {
    this.#options = options;
    this.#modules = modules;
    this.#client = KubeClient.connect(options.connection);
    this.#log = createLog(options.logLevel);
    this.#election = new Election(options, this.#log);
  }

  /** Resolves when `signal` has been aborted and everything has wound down. */
  async run(signal: AbortSignal): Promise<void> {
    const { host, port } = this.#options;
    const election = this.#election;
    const endpoints = {
      whyUnhealthy: () => (election.thread.isStuck ? 'The sync thread is stuck.' : undefined),
      whyUnready: () => this.#readiness.whyUnready(),
      metrics: async () =>
        (await this.#metrics.metrics()) + (election.isLeading ? await election.thread.metrics() : ''),
      hookSecret: () => this.#hookSecret,
      onHook: (topic: HookTopic) => this.#onHook(topic),
    };
    let server: Server | undefined;
    try {
      server = await serveEndpoints(host, port, endpoints, this.#log);
      this.#log.info({ host, port: (server.address() as AddressInfo).port }, 'Listening');
      const failed = election.thread.ended.then((error) => Promise.reject(error));
      this.#installationRef = await Promise.race([
        election.thread.installationRef,
        failed,
        aborted(signal).then(() => undefined),
      ]);
      if (
        this.#installationRef &&
        (await prepareCluster(this.#client, this.#installationRef, this.#options, this.#log, signal))
      ) {
        await this.#serve(this.#installationRef, signal);
      }
    } finally {
      server?.close();
      await election.thread.kill();
    }
  }

  async #serve(installationRef: InstallationRef, signal: AbortSignal): Promise<void> {
    this.#publishMetrics(installationRef);
    const services = new Services(this.#modules, {
      runsOn: 'every-replica',
      installationRef,
      options: this.#options,
      client: this.#client,
      shutdown: signal,
      pod: await ownPod(this.#client, installationRef, this.#options),
      metrics: this.#metrics,
      log: this.#log,
      onReady: (service, ready) => this.#readiness.setService(service, ready),
      onReport: (service, reports) => {
        this.#reports.set(service, reports);
        this.#sendReports();
      },
    });
    const onLead = (): void => {
      if (this.#lastAccepted)
        this.#election.thread.send({ type: 'accepted', last: this.#lastAccepted, isDeleted: false });
      this.#sendReports();
    };
    const electing = this.#election.run(this.#client, installationRef, onLead, signal);
    const accepted = watchAccepted(this.#client, installationRef, {
      onChange: (_, now) => {
        // A deleted record is lost state. The services go on, and the leader restores it.
        this.#lastAccepted = now ?? this.#lastAccepted;
        if (this.#lastAccepted)
          this.#election.thread.send({ type: 'accepted', last: this.#lastAccepted, isDeleted: !now });
        void services.update(this.#lastAccepted?.accepted);
      },
      onError: (error) => this.#log.warn({ error: messageOf(error) }, 'Cannot watch the accepted revision'),
      signal,
    });
    const secret = watchGitSecret(this.#client, installationRef, {
      name: this.#options.gitSecret,
      onChange: ({ hookSecret }) => {
        this.#hookSecret = hookSecret?.trim();
      },
      signal,
    });
    await Promise.all([accepted.ready, secret]);
    await services.update([...accepted.items.values()][0]?.accepted ?? this.#lastAccepted?.accepted);
    this.#readiness.phase = 'running';

    await aborted(signal);
    this.#log.info('Shutting down');
    this.#readiness.phase = 'stopping';
    await Promise.all([electing, services.stop()]);
  }

  /** The Service sends a hook to any replica, so one that does not lead leaves a note that the leader watches. */
  async #onHook(topic: HookTopic): Promise<void> {
    this.#election.thread.send({ type: 'hook', topic });
    if (this.#election.isLeading || !this.#installationRef) return;
    await changeControl(this.#client, this.#installationRef, ({ hooks }) => ({
      hooks: { ...hooks, [topic]: new Date().toISOString() },
    }));
  }

  #sendReports(): void {
    for (const [service, reports] of this.#reports) this.#election.thread.send({ type: 'report', service, reports });
  }

  #publishMetrics({ installation }: InstallationRef): void {
    this.#metrics.setDefaultLabels({ installation });
    collectDefaultMetrics({ register: this.#metrics, eventLoopMonitoringPrecision: 1000 });
    const leader = new Gauge({
      name: 'trimtab_leader',
      help: 'Whether this replica leads.',
      registers: [this.#metrics],
      collect: (): void => leader.set(Number(this.#election.isLeading)),
    });
  }
}
