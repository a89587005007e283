// A user's webhook, for the tests. It also runs as the program of a pod, so it imports only from Node.
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';

function answer({ kind, request }) {
  if (kind === 'AdmissionReview') {
    return { allowed: !request.object?.data?.forbidden, status: { message: 'forbidden data' } };
  }
  const convert = ({ spec, ...object }) => ({
    ...object,
    apiVersion: request.desiredAPIVersion,
    spec: { [request.desiredAPIVersion.endsWith('v2') ? 'quantity' : 'size']: spec.size ?? spec.quantity },
  });
  return { result: { status: 'Success' }, convertedObjects: request.objects.map(convert) };
}

/** Every answer closes its connection, so that each request checks the certificate anew. */
export function createBackend(keyPair = {}) {
  return createServer(keyPair, async (request, response) => {
    const review = await json(request);
    const { apiVersion, kind } = review;
    response.writeHead(200, { 'content-type': 'application/json', connection: 'close' });
    response.end(JSON.stringify({ apiVersion, kind, response: { uid: review.request.uid, ...answer(review) } }));
  });
}

if (process.env.CERTIFICATE_FOLDER) {
  const read = (name) => readFileSync(`${process.env.CERTIFICATE_FOLDER}/${name}`);
  createBackend({ cert: read('tls.crt'), key: read('tls.key') }).listen(8443);
}
