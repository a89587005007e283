import { podHealth } from '../../../health/built-in.ts';
import { hasCode } from '../../../kube/api-error.ts';
import { ExecRefused, type ExecResult, execInPod } from '../../../kube/exec.ts';
import { refOf } from '../../../model/object.ts';
import { TrimtabError } from '../../../model/problem.ts';
import { TaskFailed } from '../../../planner/module-task.ts';
import { stateFolder } from '../builtin/volumes.ts';
import { hasEnded, isPodOf, type Pod } from '../ecosystem.ts';
import { kinds, taskManager } from '../names.ts';
import { retryable, type TaskContext, waitUntil } from './run.ts';

export type Container = { pod: string; container: string };

/** A pod that only sleeps, so that files can be read from its image. */
export type ExecPod = {
  image: string;
  pullSecret: string;
  suffix: string;
  labels?: Record<string, string>;
  resources?: object;
  securityContext?: object;
};

/** Stated only because a quota may demand it; `sleep` needs next to nothing. */
export const execPodResources = { limits: { cpu: '500m', memory: '128Mi' }, requests: { cpu: '10m', memory: '16Mi' } };

/** As long as the startup probe allows during an upgrade. */
const scriptTimeout = 3 * 3600_000;

function whyNotRunning(pod: Pod, container: string): string | undefined {
  const isRunning = pod.status?.containerStatuses?.some(({ name, state }) => name === container && state?.running);
  // Without its restart policy, an exec pod is not judged as a Job's would be.
  const { reason = 'it is not running' } = podHealth({ status: pod.status });
  return isRunning ? undefined : `pod ${pod.metadata.name}: ${reason}`;
}

export async function livePods({ client, dogu }: TaskContext, name: string): Promise<Pod[]> {
  const pods = await client.list<Pod>(kinds.pod, { namespace: dogu.namespace, labelSelector: `dogu.name=${name}` });
  return pods.filter((pod) => isPodOf(name, pod));
}

/** A dogu's running container, ready or not. */
export function containerOf(run: TaskContext, name: string, version?: string): Promise<Container> {
  return waitUntil(run, async () => {
    const pod = (await livePods(run, name)).find(
      ({ metadata }) => !metadata.deletionTimestamp && (!version || metadata.labels?.['dogu.version'] === version),
    );
    if (!pod) return `${[name, version].join(' ').trim()} has no pod`;
    return whyNotRunning(pod, name) ?? { pod: pod.metadata.name, container: name };
  });
}

export function exec(
  run: TaskContext,
  where: Container,
  command: string[],
  input?: Buffer,
  timeout = 60_000,
): Promise<ExecResult> {
  const signal = AbortSignal.any([run.signal, AbortSignal.timeout(timeout)]);
  return execInPod(run.client.transport, { namespace: run.dogu.namespace, ...where, command, input, signal });
}

export async function execOrFail(
  run: TaskContext,
  where: Container,
  purpose: string,
  command: string[],
  input?: Buffer,
): Promise<Buffer> {
  const { exitCode, stdout } = await exec(run, where, command, input);
  if (exitCode !== 0)
    throw new TaskFailed(`Cannot ${purpose}: the command exited with ${exitCode} in pod ${where.pod}.`);
  return stdout;
}

export interface Script {
  /** Whose container runs it. */
  dogu: string;
  version?: string;
  /** Names the log. */
  name: string;
  command: string[];
  /** Standard output is the answer, and is kept out of the log. */
  answers?: boolean;
}

/**
 * Runs a dogu's script. What it prints may hold secrets, so that stays in the pod, with its exit status: after a
 * crash, that is how a person finds out what happened. Only a failure that the script itself reports may be retried.
 */
export async function runScript(run: TaskContext, { dogu, version, name, command, answers }: Script): Promise<string> {
  const where = await retryable(containerOf(run, dogu, version));
  const log = `${stateFolder}/.${name}.log`;
  const wrapper = `"$@" ${answers ? '2>"$0"' : '>"$0" 2>&1'}; status=$?; echo "exit status $status" >>"$0"; exit $status`;
  const running = (): Promise<ExecResult> =>
    exec(run, where, ['/bin/sh', '-c', wrapper, log, ...command], undefined, scriptTimeout);
  const { exitCode, stdout } = await run.idle(running).catch((error) => {
    throw error instanceof ExecRefused ? new TaskFailed(error.message) : error;
  });
  if (exitCode === 0) return stdout.toString();
  const hint = `Read its output with: kubectl exec -n ${run.dogu.namespace} ${where.pod} -c ${dogu} -- cat ${log}`;
  if (exitCode > 128)
    throw new TrimtabError(`The ${name} script of ${dogu} was killed by signal ${exitCode - 128}.`, hint);
  throw new TaskFailed(`The ${name} script of ${dogu} exited with ${exitCode}. ${hint}`);
}

export async function inExecPod<T>(run: TaskContext, spec: ExecPod, use: (where: Container) => Promise<T>): Promise<T> {
  const { client, dogu } = run;
  const pod = execPodOf(run, spec);
  const ref = refOf(pod);
  await waitUntil(run, () =>
    client.create(pod, { manager: taskManager }).catch(async (error) => {
      // A new namespace gets its default ServiceAccount a moment later.
      if (hasCode(error, 403) && /serviceaccount "default" not found/.test(error.message)) return error.message;
      if (!hasCode(error, 409)) throw error;
      await client.delete(ref);
      return 'the pod of an earlier run is being deleted';
    }),
  );
  try {
    await waitUntil(run, async () => {
      const live = await client.get<Pod>(ref);
      if (!live || hasEnded(live)) throw new TaskFailed(`Pod ${ref.name} ended before it could be used.`);
      return whyNotRunning(live, dogu.name) ?? true;
    });
    return await use({ pod: ref.name, container: dogu.name });
  } finally {
    await client.delete(ref);
  }
}

function execPodOf({ dogu }: TaskContext, spec: ExecPod): Pod {
  const { image, pullSecret, suffix, resources, securityContext } = spec;
  // Without the label dogu.name, so that it gets none of the dogu's traffic.
  const labels = { app: 'ces', 'trimtab.dev/exec-pod': dogu.name, ...spec.labels };
  return {
    ...kinds.pod,
    metadata: { namespace: dogu.namespace, name: `${dogu.name}-${suffix}`, labels },
    spec: {
      restartPolicy: 'Never',
      terminationGracePeriodSeconds: 1,
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      imagePullSecrets: [{ name: pullSecret }],
      containers: [
        {
          name: dogu.name,
          image,
          imagePullPolicy: 'IfNotPresent',
          command: ['sleep', '600'],
          resources,
          securityContext,
        },
      ],
    },
  };
}
