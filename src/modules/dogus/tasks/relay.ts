import { TrimtabError } from '../../../model/problem.ts';
import { TaskFailed } from '../../../planner/module-task.ts';
import { type ExecPod, exec, inExecPod } from './pods.ts';
import { type TaskContext, waitUntil } from './run.ts';

export type PlainRequest = { method: 'POST' | 'DELETE'; path: string; headers: Record<string, string>; body?: object };

const connected = 'connected\n';
/** With `-e`, the connection stays open until the answer has ended. Standard input never ends, so its length is given. */
const pipe = `exec 3<&0 4>&1; exec nc -w 10 "$0" "$1" -e /bin/sh -c 'echo connected >&4; head -c "$0" <&3; cat >&4' "$2"`;

/** Sends one request from a pod. It goes in on standard input, which keeps its key out of the API server's audit log. */
export async function relay(
  run: TaskContext,
  pod: ExecPod,
  { address, port }: { address: string; port: string },
  { method, path, headers, body }: PlainRequest,
): Promise<{ status: number; text: string }> {
  const content = body ? JSON.stringify(body) : '';
  const all = { ...headers, 'Content-Type': 'application/json', 'Content-Length': Buffer.byteLength(content) };
  // An answer to HTTP/1.0 is never chunked, and ends with the connection.
  const lines = [`${method} ${path} HTTP/1.0`, ...Object.entries(all).map(([name, value]) => `${name}: ${value}`)];
  if (lines.some((line) => /[\r\n]/.test(line))) throw new TaskFailed('The API key has a line break.');
  const request = Buffer.from([...lines, '', content].join('\r\n'));

  let mayBeSent = false;
  const { output } = await inExecPod(run, pod, (where) =>
    // A network policy admits a new pod only after a moment.
    waitUntil(run, async () => {
      mayBeSent = true;
      const output = String(
        (await exec(run, where, ['/bin/sh', '-c', pipe, address, port, String(request.length)], request)).stdout,
      );
      mayBeSent = output.startsWith(connected);
      return mayBeSent ? { output } : `pod ${where.pod} cannot connect to ${address} on port ${port}`;
    }),
  ).catch((cause) => {
    throw mayBeSent ? cause : new TaskFailed(cause.message, { cause });
  });
  const [, status, text = ''] = output.slice(connected.length).match(/^HTTP\/1\.\d (\d{3}).*?\r?\n\r?\n(.*)$/s) ?? [];
  if (!status) throw new TrimtabError(`${address} gave no HTTP answer on port ${port}.`);
  return { status: Number(status), text };
}
