import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { pipeline } from 'node:stream';

export interface GitServer {
  url: string;
  port: number;
  /** While true, every request is answered with 503. */
  down: boolean;
  close(): void;
}

/** Serves a repository on loopback, for fetching, with git's own HTTP backend. */
export async function serveGit(
  folder: string,
  options: { token?: string; tls?: { key: string; cert: string } } = {},
): Promise<GitServer> {
  const answer: RequestListener = (request, response) => {
    const password = atob(request.headers.authorization?.split(' ')[1] ?? '').split(':')[1];
    if (served.down) return void response.writeHead(503).end();
    if (options.token && password !== options.token) {
      return void response.writeHead(401, { 'WWW-Authenticate': 'Basic realm="git"' }).end();
    }
    const url = new URL(request.url!, 'http://git');
    const env = {
      PATH: process.env.PATH,
      GIT_PROJECT_ROOT: folder,
      GIT_HTTP_EXPORT_ALL: '1',
      GIT_PROTOCOL: request.headers['git-protocol'] as string,
      PATH_INFO: url.pathname.replace('/repository.git', ''),
      QUERY_STRING: url.search.slice(1),
      REQUEST_METHOD: request.method,
      CONTENT_TYPE: request.headers['content-type'],
      HTTP_CONTENT_ENCODING: request.headers['content-encoding'],
    };
    const backend = spawn('git', ['http-backend'], { env, stdio: ['pipe', 'pipe', 'ignore'] });
    pipeline(request, backend.stdin, () => {});
    void backend.stdout.toArray().then((chunks) => {
      const output = Buffer.concat(chunks);
      const end = output.indexOf('\r\n\r\n');
      const lines = output.subarray(0, end).toString().split('\r\n');
      const { Status = '200', ...headers } = Object.fromEntries(lines.map((line) => line.split(': ')));
      response.writeHead(Number.parseInt(Status, 10), headers).end(output.subarray(end + 4));
    });
  };
  const server = options.tls ? createTlsServer(options.tls, answer) : createServer(answer);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  const served: GitServer = {
    url: `${options.tls ? 'https' : 'http'}://127.0.0.1:${port}/repository.git`,
    port,
    down: false,
    close: () => server.close().closeAllConnections(),
  };
  return served;
}
