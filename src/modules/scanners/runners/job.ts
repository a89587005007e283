import type { CoreV1Event, V1PodStatus } from '@kubernetes/client-node';
import { hasCode } from '../../../kube/api-error.ts';
import type { KubeClient } from '../../../kube/client.ts';
import { type KubeObject, refOf } from '../../../model/object.ts';
import { NotYet, poll } from '../../../model/poll.ts';
import { TrimtabError } from '../../../model/problem.ts';
import { outOfMemory } from '../trivy/command.ts';
import { workerContainer } from './job-manifest.ts';
import { pack, unpack, type WorkerReply, type WorkerRequest } from './worker.ts';

/** An admission rule of the cluster forbids the Job or its pod. */
export class JobForbidden extends TrimtabError {}

/** The task failed, and the Job can still take other tasks. */
export class WorkerError extends TrimtabError {}

const willNotStart = /ImagePull|ErrImage|InvalidImageName|Create\w+Error/;

/**
 * A Job whose pod waits for tasks. They go in, and results come back, through the API server's exec stream, which
 * authenticates both ends. So the pod needs no token and no route to us, and nothing touches a Secret or a log.
 */
export class WorkerJob {
  /** By the monotonic clock. */
  readonly createdAt = performance.now();
  readonly #client: KubeClient;
  readonly #job: KubeObject;
  #pod = '';

  static async start(
    client: KubeClient,
    manifest: KubeObject,
    timeout: number,
    signal: AbortSignal,
  ): Promise<WorkerJob> {
    const job = await client.create(manifest).catch((error: unknown) => {
      throw hasCode(error, 400, 403, 422) && !error.isUnauthorized ? new JobForbidden(error.message) : error;
    });
    const worker = new WorkerJob(client, job);
    try {
      worker.#pod = await worker.#runningPod(timeout, signal);
      return worker;
    } catch (error) {
      await worker.remove();
      throw error;
    }
  }

  private constructor(client: KubeClient, job: KubeObject) {
    this.#client = client;
    this.#job = job;
  }

  async perform<Output>(request: WorkerRequest, timeout: number, signal: AbortSignal): Promise<Output> {
    const { execInPod } = await import('../../../kube/exec.ts');
    const input = pack(request);
    const { exitCode, stdout } = await execInPod(this.#client.transport, {
      namespace: this.#job.metadata.namespace as string,
      pod: this.#pod,
      container: workerContainer,
      command: ['trimtab', 'scan-worker', String(input.length)],
      input,
      maxOutputBytes: 64 * 1024 * 1024,
      // The worker keeps the timeout itself; this is for a pod that has stopped answering.
      signal: AbortSignal.any([signal, AbortSignal.timeout(timeout + 15_000)]),
    });
    if (exitCode === 137) throw new TrimtabError(outOfMemory);
    if (exitCode !== 0) throw new TrimtabError(`The worker in pod ${this.#pod} exited with status ${exitCode}.`);
    const reply = unpack<WorkerReply>(stdout);
    if (reply.error !== undefined) throw new WorkerError(reply.error);
    return reply.output as Output;
  }

  /** A Job that cannot be deleted now still ends by its deadline. */
  async remove(): Promise<void> {
    await this.#client.delete(refOf(this.#job)).catch(() => {});
  }

  async #runningPod(timeout: number, signal: AbortSignal): Promise<string> {
    const { namespace, name, uid } = this.#job.metadata;
    const labelSelector = `batch.kubernetes.io/controller-uid=${uid}`;
    const failure = (obstacle: string): Error =>
      new TrimtabError(`The Job ${namespace}/${name} did not start: ${obstacle}`);
    const attempt = async (): Promise<string> => {
      const [pod] = await this.#client.list<KubeObject<{ status: V1PodStatus }>>(
        { apiVersion: 'v1', kind: 'Pod' },
        { namespace, labelSelector },
      );
      if (!pod) {
        await this.#checkAdmission();
        throw new NotYet('it has no pod');
      }
      const { phase, message, conditions, initContainerStatuses = [], containerStatuses = [] } = pod.status;
      if (phase === 'Running') return pod.metadata.name;
      const states = [...initContainerStatuses, ...containerStatuses].map(({ state = {} }) => state);
      const stuck = states.find(
        ({ waiting, terminated }) => terminated?.exitCode || willNotStart.test(waiting?.reason ?? ''),
      );
      const { waiting, terminated } = stuck ?? states.find((state) => state.waiting) ?? {};
      const unmet = conditions?.find(({ status }) => status === 'False');
      const obstacle =
        message ?? waiting?.message ?? waiting?.reason ?? terminated?.message ?? unmet?.message ?? `${phase}`;
      throw phase !== 'Pending' || willNotStart.test(waiting?.reason ?? '') ? failure(obstacle) : new NotYet(obstacle);
    };
    return poll(attempt, { timeout, firstPause: 100, factor: 1.5, longestPause: 2000, signal }).catch((error) => {
      throw error instanceof NotYet ? failure(error.message) : error;
    });
  }

  /** Pod Security admits the Job and then refuses its pod, which only an event tells. */
  async #checkAdmission(): Promise<void> {
    const { namespace, uid } = this.#job.metadata;
    const [event] = await this.#client.list<CoreV1Event>(
      { apiVersion: 'v1', kind: 'Event' },
      { namespace, fieldSelector: `involvedObject.uid=${uid},reason=FailedCreate` },
    );
    if (!event) return;
    const isRule = /violates PodSecurity|denied|security context constraint/.test(event.message ?? '');
    throw new (isRule ? JobForbidden : TrimtabError)(event.message ?? 'The Job may not create its pod.');
  }
}
