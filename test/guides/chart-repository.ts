import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { basename, join } from 'node:path';
import { execa } from 'execa';
import { programPath } from '../../src/programs/index.ts';
import { deployment, secret } from '../support/manifests.ts';
import { createFolder } from '../support/repository.ts';

/** Serves the chart `cache`, which generates a password. Its image's tag is the chart's version. */
export async function startChartRepository(versions: string[]) {
  const { path } = createFolder({
    'cache/Chart.yaml': { apiVersion: 'v2', name: 'cache', version: '0.0.0' },
    'cache/templates/all.yaml': [
      deployment('cache', { container: { image: 'example.test/cache:{{ .Chart.Version }}' } }),
      secret('cache', { password: 'p{{ randAlphaNum 20 }}' }),
    ],
  });
  const helm = async (...args: string[]) => execa(await programPath('helm'), args, { cwd: path, env: { HOME: path } });
  for (const version of versions) await helm('package', 'cache', `--version=${version}`);
  await helm('repo', 'index', '.');
  const server = createServer(({ url = '' }, response) =>
    readFile(join(path, basename(url))).then(
      (file) => response.end(file),
      () => response.writeHead(404).end(),
    ),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, stop: () => server.close() };
}
