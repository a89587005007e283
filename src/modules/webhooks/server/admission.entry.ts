// The admission server's own thread, where nothing else that the agent does can delay a review.
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { AdmissionServer, type Outcome } from './admission-server.ts';
import type { FromThread, ToThread } from './thread.ts';

const parent = parentPort as MessagePort;
const post = (message: FromThread): void => parent.postMessage(message);

const tally = new Map<Outcome, number>();
const server = new AdmissionServer((outcome) => tally.set(outcome, (tally.get(outcome) ?? 0) + 1));
setInterval(() => {
  if (tally.size > 0) post({ type: 'tally', tally });
  tally.clear();
}, 1000).unref();

const port = await server.listen(workerData.host, workerData.port);
parent.on('message', async (message: ToThread) => {
  if (message.type === 'load') server.load(message.served);
  else await server.drain(message.milliseconds);
  post({ type: 'done', port });
});
post({ type: 'done', port });
