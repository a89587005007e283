import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';

/** A stand-in for a dogu registry: the default URL schema below /api, and the index schema below /static. */
export async function serveDescriptors(descriptors: { Name: string; Version: string }[], login?: string) {
  const answers = new Map<string, unknown>();
  for (const descriptor of descriptors) {
    const { Name, Version } = descriptor;
    const versions = descriptors.filter((other) => other.Name === Name).map((other) => other.Version);
    answers.set(`/api/dogus/${Name}/${Version}`, descriptor).set(`/static/${Name}/${Version}/index.json`, descriptor);
    answers.set(`/api/dogus/${Name}/_versions`, versions).set(`/static/${Name}/_versions.json`, versions);
  }
  const state = { requests: [] as { path: string; authorization?: string }[], failures: 0 };
  const server = createServer(({ url: path = '', headers: { authorization } }, response) => {
    state.requests.push({ path, authorization });
    if (state.failures-- > 0) response.statusCode = 500;
    else if (login && authorization !== `Basic ${btoa(login)}`) response.statusCode = 401;
    else if (!answers.has(path)) response.statusCode = 404;
    response.end(response.statusCode === 200 ? JSON.stringify(answers.get(path)) : undefined);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const stop = () => server.close().closeAllConnections();
  return Object.assign(state, { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, stop });
}
