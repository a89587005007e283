import { Agent, request } from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';

/** A rule of ordinary weight: fixed values, every container, a condition, a computed value, a denial, and authors. */
export const typicalRule = {
  kinds: [{ apiVersion: 'apps/v1', kind: 'Deployment' }],
  defaults: {
    spec: {
      minReadySeconds: 5,
      template: { spec: { 'containers[*]': { securityContext: { allowPrivilegeEscalation: false } } } },
    },
  },
  rules: [
    { when: 'object.spec.replicas > 1', computed: { metadata: { labels: { team: 'request.namespace' } } } },
    { when: "object.spec.template.spec.containers.exists(one, one.image.endsWith(':latest'))", deny: 'Pin the image.' },
  ],
  trackAuthors: true,
};

/** An update of a stored Deployment, so both objects travel with the server's defaults and their managed fields. */
export function reviewOf(stored: any): string {
  const request = {
    uid: 'bench',
    kind: { group: 'apps', version: 'v1', kind: 'Deployment' },
    operation: 'UPDATE',
    namespace: stored.metadata.namespace,
    name: stored.metadata.name,
    userInfo: { username: 'bench', groups: ['system:authenticated'] },
    object: { ...stored, spec: { ...stored.spec, replicas: 3 } },
    oldObject: stored,
  };
  return JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request });
}

/** Sends a review over kept TLS connections, as the API server does, and insists on a patch. */
export function reviewer(url: string, ca: string, review: string): () => Promise<void> {
  const body = Buffer.from(review);
  const agent = new Agent({ keepAlive: true, maxSockets: 25, ca });
  const { hostname, port, pathname: path } = new URL(url);
  const options = { hostname, port, path, agent, method: 'POST', headers: { 'content-type': 'application/json' } };
  return () =>
    new Promise((resolve, reject) => {
      const sending = request(options, (response) => {
        let text = '';
        response.on('data', (chunk) => {
          text += chunk;
        });
        response.on('end', () => (text.includes('"patch"') ? resolve() : reject(new Error(text))));
      });
      sending.on('error', reject).end(body);
    });
}

export async function reviewsPerSecond(send: () => Promise<void>, seconds: number): Promise<number> {
  const start = performance.now();
  let count = 0;
  const caller = async (): Promise<void> => {
    for (; performance.now() - start < seconds * 1000; count++) await send();
  };
  await Promise.all(Array.from({ length: 16 }, caller));
  return Math.round((count * 1000) / (performance.now() - start));
}

/** Each latency counts from when its review was due, so a stall cannot hide by delaying the next ones. */
export async function p99At(rate: number, send: () => Promise<void>, seconds: number): Promise<number> {
  const start = performance.now();
  const latencies: Promise<number>[] = [];
  while (latencies.length < rate * seconds) {
    const due = start + (latencies.length * 1000) / rate;
    if (due > performance.now()) await sleep(1);
    else latencies.push(send().then(() => performance.now() - due));
  }
  const sorted = (await Promise.all(latencies)).sort((left, right) => left - right);
  return sorted[Math.floor(sorted.length * 0.99)]!;
}
