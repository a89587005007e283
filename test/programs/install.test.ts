import { execFileSync } from 'node:child_process';
import { hash } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { type AddressInfo, connect } from 'node:net';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { create } from 'tar';
import { afterAll, afterEach, beforeAll, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { programPath } from '../../src/programs/index.ts';
import { install } from '../../src/programs/install.ts';
import { createFolder } from '../support/repository.ts';

const script = '#!/bin/sh\necho it works\n';
let published: Record<string, string | Buffer>;
let requests: string[];
const server = createServer(({ url = '' }, response) => {
  requests.push(url);
  response.writeHead(published[url] ? 200 : 404).end(published[url]);
});

beforeAll(() => once(server.listen(0, '127.0.0.1'), 'listening'));
afterAll(() => void server.close());
beforeEach(() => {
  published = { '/tool': script, '/sums': hash('sha256', script) };
  requests = [];
  putOnPath({});
  vi.spyOn(console, 'error').mockImplementation(() => {});
});
afterEach(() => void vi.unstubAllEnvs());

function putOnPath(programs: Record<string, string>) {
  const bin = createFolder(programs);
  for (const name of Object.keys(programs)) chmodSync(join(bin.path, name), 0o755);
  vi.stubEnv('PATH', bin.path);
  return bin;
}

function tool(file = 'tool', site = `http://127.0.0.1:${(server.address() as AddressInfo).port}`) {
  const program = {
    package: 'tools',
    version: '1.0',
    release: { url: `${site}/${file}`, checksumsUrl: `${site}/sums` },
  };
  const link = join(createFolder().path, 'tools-1.0', 'tool');
  return { link, install: () => install(program, link), run: () => execFileSync(link, { encoding: 'utf8' }) };
}

test('a program on PATH comes first', async () => {
  const bin = putOnPath({ helm: script });
  expect(await programPath('helm')).toBe(join(bin.path, 'helm'));
});

test('installs that start together download once', async () => {
  const { install, run } = tool();
  await Promise.all([install(), install(), install()]);
  expect(run()).toBe('it works\n');
  expect(requests).toEqual(['/sums', '/tool']);
});

test('takes the program out of an archive, checked against its own line of the checksums', async () => {
  const { path } = createFolder({ 'linux/tool': script, 'linux/LICENSE': 'text' });
  await create({ gzip: true, cwd: path, file: join(path, 'tool.tar.gz') }, ['linux']);
  const archive = readFileSync(join(path, 'tool.tar.gz'));
  published['/tool.tar.gz'] = archive;
  published['/sums'] = `${'0'.repeat(64)}  other-tool.tar.gz\n${hash('sha256', archive)} *tool.tar.gz\n`;
  const { install, run } = tool('tool.tar.gz');
  await install();
  expect(run()).toBe('it works\n');
});

test('downloads through the proxy that the environment names', async () => {
  let tunnels = 0;
  const proxy = createServer().on('connect', (_, socket) => {
    tunnels++;
    const onward = connect((server.address() as AddressInfo).port, '127.0.0.1');
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeline(socket, onward, socket, () => {});
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void proxy.close());
  vi.stubEnv('http_proxy', `http://127.0.0.1:${(proxy.address() as AddressInfo).port}`);
  vi.stubEnv('no_proxy', '');
  const { install, run } = tool('tool', 'http://releases.invalid');
  await install();
  expect(run()).toBe('it works\n');
  expect(tunnels).toBeGreaterThan(0);
});

test.each([
  [{ '/tool': 'damaged' }, 'does not match its published checksum'],
  [{ '/sums': `${hash('sha256', script)}  other` }, 'No checksum is published for tool'],
  [{ '/sums': '' }, 'answered 404'],
])('installs nothing that it cannot check: %j', async (change, message) => {
  Object.assign(published, change);
  const { install, link } = tool();
  await expect(install()).rejects.toThrow(message);
  expect(existsSync(link)).toBe(false);
});

test('asks conda for the pinned version before it downloads, and downloads when that fails', async () => {
  const bin = putOnPath({ mamba: '#!/bin/sh\necho "$@" >"$0.arguments"; exit 1' });
  const { install, run } = tool();
  await install();
  expect(bin.read('mamba.arguments')).toMatch(/^create .* --override-channels --channel conda-forge tools=1.0$/m);
  expect(run()).toBe('it works\n');
});
