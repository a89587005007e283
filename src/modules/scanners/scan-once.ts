import { setTimeout as sleep } from 'node:timers/promises';
import type { V1DeploymentSpec } from '@kubernetes/client-node';
import { tolerate } from '../../kube/api-error.ts';
import type { KubeClient } from '../../kube/client.ts';
import { agentName } from '../../model/agent.ts';
import { Alarm } from '../../model/alarm.ts';
import type { KubeObject } from '../../model/object.ts';
import { TrimtabError } from '../../model/problem.ts';
import { Broadcast } from './broadcast.ts';
import { findCompetitor } from './competitor.ts';
import { type Config, collectsNodes, scansOnNodes } from './config.ts';
import type { JobBase } from './runners/job-manifest.ts';
import type { TaskName } from './runners/runner.ts';
import type { Gap } from './scan/context.ts';
import { type Outcome, ScanSession } from './scan/session.ts';
import { asOwner, settingsRef } from './settings-map.ts';
import { listSubjects } from './subjects/read.ts';

export interface ScanOptions {
  /** Writes nothing to the cluster, and sends nothing. */
  dryRun?: boolean;
  onProgress?(pending: number): void;
  signal: AbortSignal;
}

export interface ScanResult extends Outcome {
  /** How many scans of each kind have succeeded. */
  runs: Record<TaskName, number>;
}

/** Brings every report up to date, with Trivy in child processes, and tries each scan once. */
export async function scanOnce(client: KubeClient, config: Config, options: ScanOptions): Promise<ScanResult> {
  const { dryRun } = options;
  const [map, competitor, jobBase] = await Promise.all([
    client.get(settingsRef(config.installation, config.scope), { metadataOnly: true }),
    findCompetitor(client, config.scope),
    jobBaseOf(client, config),
  ]);
  if (!dryRun && competitor) throw competitor;
  if (!dryRun && !map) {
    const remedy = 'Run "trimtab apply" first, which installs the report CRDs, or add --dry-run.';
    throw new TrimtabError('The Scanners have not been applied to this cluster.', remedy);
  }

  const stop = new AbortController();
  const signal = AbortSignal.any([options.signal, stop.signal]);
  const alarm = new Alarm(signal);
  const startedAt = Date.now();
  const runs = { database: 0, image: 0, sbom: 0, audit: 0 };
  const undelivered: Gap[] = [];
  const listener = dryRun ? undefined : broadcastOf(client, config, undelivered, signal);
  const session = new ScanSession(client, config, {
    runner: 'process',
    jobBase,
    owner: map && asOwner(map),
    withChecks: true,
    dryRun,
    listener,
    backoff: Infinity,
    patience: 0,
    // The time stands still, or a short TTL would expire again before the last scan ends.
    now: () => startedAt,
    onProgress: () => alarm.ring(),
    onRun: (task, succeeded) => succeeded && runs[task]++,
    signal,
  });
  // A pass looks at every report, so it waits for more than a single result.
  const progress = async (): Promise<void> => {
    await Promise.race([session.idle(), sleep(1000, undefined, { ref: false })]);
    await alarm.sleep();
  };
  try {
    const [subjects] = await Promise.all([listSubjects(client, config), session.load()]);
    for (let written = 0; ; await progress()) {
      signal.throwIfAborted();
      const outcome = await session.pass(subjects);
      written += outcome.written;
      options.onProgress?.(outcome.pending);
      if (outcome.pending > 0 || alarm.hasRung) continue;
      await listener?.drained();
      return { ...outcome, gaps: [...outcome.gaps, ...undelivered], written, runs };
    }
  } catch (error) {
    stop.abort();
    await session.idle();
    throw error;
  }
}

/** Jobs on nodes run the installed agent's image. */
async function jobBaseOf(client: KubeClient, config: Config): Promise<JobBase> {
  if (!collectsNodes(config) && !scansOnNodes(config)) return {};
  const ref = {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    namespace: config.scope.namespace,
    name: agentName(config.installation),
  };
  const agent = await client.get<KubeObject<{ spec: V1DeploymentSpec }>>(ref).catch(tolerate(403));
  return { agent: agent?.spec.template.spec };
}

/** Nobody waits for a dead webhook once for each report: the first failure ends all deliveries. */
function broadcastOf(client: KubeClient, config: Config, gaps: Gap[], signal: AbortSignal): Broadcast | undefined {
  const giveUp = new AbortController();
  const onEnd = (outcome: string, message?: string): void => {
    if (message === undefined) return;
    gaps.push({ stage: 'report', type: 'failed', about: { kind: 'Broadcast', name: 'payload' }, message });
    if (outcome === 'failed') giveUp.abort(new Error(message));
  };
  const options = { retries: 3, onEnd, signal: AbortSignal.any([signal, giveUp.signal]) };
  return config.broadcast && new Broadcast(client, config, config.broadcast, options);
}
