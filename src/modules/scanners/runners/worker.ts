// What `trimtab scan-worker` does inside a Job's pod: one request on standard input, one reply on standard output.
import type { Readable } from 'node:stream';
import { gunzipSync, gzipSync } from 'node:zlib';
import { messageOf } from '../../../model/problem.ts';
import { collectNode } from '../nodes/collector.ts';
import { processRunner, type Task } from './runner.ts';

export type WorkerRequest = Task | { name: 'node' };
export type WorkerReply = { output: unknown; error?: undefined } | { error: string };

const formatVersion = 1;
export const hostMount = '/host';

/** The checksum in gzip also tells a whole message from one that was cut short. */
export function pack(message: WorkerRequest | WorkerReply): Buffer {
  return gzipSync(JSON.stringify({ formatVersion, message }));
}

export function unpack<Message>(packed: Buffer): Message {
  const envelope = JSON.parse(gunzipSync(packed).toString());
  if (envelope.formatVersion === formatVersion) return envelope.message;
  throw new Error("The Jobs' image holds another version of trimtab.");
}

/** Older API servers cannot signal the end of input, so its length is given. */
export async function serveRequest(input: Readable, length: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let received = 0;
  for await (const chunk of input) {
    chunks.push(chunk);
    received += chunk.length;
    if (received >= length) break;
  }
  try {
    const request = unpack<WorkerRequest>(Buffer.concat(chunks));
    const runner = processRunner(new AbortController().signal);
    return pack({ output: request.name === 'node' ? collectNode(hostMount, '/proc') : await runner.run(request) });
  } catch (error) {
    return pack({ error: messageOf(error) });
  }
}
