import { setMaxListeners } from 'node:events';
import { uptime } from 'node:os';
import type { MessagePort } from 'node:worker_threads';
import pRetry from 'p-retry';
import type { Logger } from 'pino';
import { Registry } from 'prom-client';
import { KubeClient } from '../../kube/client.ts';
import { milliseconds } from '../../model/duration.ts';
import { formatProblem, TrimtabError } from '../../model/problem.ts';
import { installationRefOf } from '../../planner/live/cluster-view.ts';
import type { ModuleEntry } from '../../planner/module-entry.ts';
import { hasExpired } from '../../state/lease.ts';
import type { InstallationRef } from '../../state/stored.ts';
import { createLog } from '../log.ts';
import type { FromThread, ThreadData, ToThread } from '../messages.ts';
import { watchGitSecret } from '../source/git-secret.ts';
import { Revisions } from '../source/revisions.ts';
import { watchAccepted } from '../watch/accepted.ts';
import type { Context } from './context.ts';
import { Loop } from './loop.ts';

/** The sync thread, from standby to the end of its leadership. */
export async function runSyncThread(
  port: MessagePort,
  { options, pulse }: ThreadData,
  modules: ModuleEntry[],
): Promise<void> {
  const post = (message: FromThread): void => port.postMessage(message);
  setInterval(() => pulse.fill(uptime()), 10_000);
  const stop = new AbortController();
  const { signal } = stop;
  // Every alarm, watch and running program listens to it, and from eleven on Node would warn of a leak.
  setMaxListeners(0, signal);
  const [client, log, metrics] = [KubeClient.connect(options.connection), createLog(options.logLevel), new Registry()];
  const revisions = new Revisions(options, client, modules, signal);
  const installationRef = options.installationRef ?? (await identify(revisions, log));
  post({ type: 'installationRef', installationRef });
  metrics.setDefaultLabels({ installation: installationRef.installation });

  const context = { options, installationRef, client, modules, metrics, log, signal };
  const secret = watchGitSecret(client, installationRef, {
    name: options.gitSecret,
    onChange: (credentials) => {
      revisions.credentials = credentials;
      revisions.fetchSoon();
    },
    signal,
  });
  let loop: Loop | undefined;
  const standby = new AbortController();
  void secret.then(() => {
    if (!loop) standBy(context, revisions, standby.signal);
    return revisions.follow();
  });

  port.on('message', async (message: ToThread) => {
    if (message.type === 'lead') {
      client.transport.writeChecks.add(() => {
        if (hasExpired(message.expiry))
          throw new TrimtabError('This replica no longer leads, so nothing more is written.');
      });
      loop = new Loop(context, revisions);
      standby.abort();
      revisions.forgetHead();
      await secret;
      await loop.run();
      post({ type: 'stopped' });
    } else if (message.type === 'stop') stop.abort();
    else if (message.type === 'hook') loop?.onHook(message.topic);
    else if (message.type === 'accepted') loop?.onAccepted(message.last, message.isDeleted);
    else if (message.type === 'report') loop?.report(message.service, message.reports);
    else post({ type: 'metrics', text: await metrics.metrics().catch(() => '') });
  });
}

/** Waits for a commit that says which installation this is. */
function identify(revisions: Revisions, log: Logger): Promise<InstallationRef> {
  const attempt = async (): Promise<InstallationRef> => {
    await revisions.fetch();
    const loaded = revisions.head ? await revisions.load(revisions.head) : undefined;
    if (loaded?.repository) return installationRefOf(loaded.repository.installation.value);
    const errors = loaded?.problems.slice(0, 10).map(formatProblem) ?? [revisions.error];
    log.error({ errors }, 'Cannot tell which installation this is. Fix the repository, or pass --installation.');
    revisions.keepOnly([]);
    throw new TrimtabError('No commit declares an Installation.');
  };
  return pRetry(attempt, { retries: Number.POSITIVE_INFINITY, minTimeout: 500, maxTimeout: 30_000 });
}

/** A standby keeps the accepted revision at hand, so that it takes over quickly, and even while git is down. */
function standBy({ client, installationRef }: Context, revisions: Revisions, signal: AbortSignal): void {
  const warmUp = async (): Promise<void> => {
    const accepted = [...watch.items.values()][0]?.accepted;
    if (!accepted?.revision || signal.aborted) return;
    revisions.setInterval(milliseconds(accepted.settings.sync.interval));
    await revisions.load(accepted.revision);
    if (!signal.aborted) revisions.keepOnly([accepted.revision]);
  };
  const watch = watchAccepted(client, installationRef, {
    onChange: () =>
      void revisions
        .fetch()
        .then(warmUp)
        .catch(() => {}),
    signal,
  });
  revisions.onChange = () => void warmUp().catch(() => {});
}
