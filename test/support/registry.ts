// A real OCI registry on loopback, and small images made from maps of files.
import { hash } from 'node:crypto';
import { mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { hashSync } from 'bcryptjs';
import pRetry from 'p-retry';
import { Header } from 'tar';
import { pinnedProgramPath } from '../../src/programs/index.ts';
import { freePort } from '../../src/sandbox/free-port.ts';
import { tetheredServer } from '../../src/sandbox/tether.ts';
import { scratchFolder } from './scratch.ts';

export interface Login {
  username: string;
  password: string;
}

export interface Image {
  /** By path. A string or buffer is a file with mode 755, or a folder if the path ends in `/`. */
  files?: Record<string, string | Buffer | { link: string }>;
  /** The `config` of the image configuration: Env, Cmd, Labels, ExposedPorts and so on. */
  config?: Record<string, unknown>;
}

export type Registry = Awaited<ReturnType<typeof startRegistry>>;

const oci = 'application/vnd.oci.image';
const digestOf = (bytes: Buffer) => `sha256:${hash('sha256', bytes)}`;

/** With a login it is Debian's docker-registry, so the test belongs in test/cluster. Without one it is crane. */
export async function startRegistry({ login }: { login?: Login } = {}) {
  const folder = mkdtempSync(join(scratchFolder(), 'registry-'));
  const host = `127.0.0.1:${await freePort()}`;
  const server = login
    ? tetheredServer('docker-registry', ['serve', writeSettings(folder, host, login)], folder)
    : tetheredServer(await pinnedProgramPath('crane'), ['registry', 'serve', '--address', host], folder);

  const auth = login && Buffer.from(`${login.username}:${login.password}`).toString('base64');
  async function send(path: string, method = 'GET', body?: Buffer, type = 'application/octet-stream') {
    const headers = { 'content-type': type, ...(auth && { authorization: `Basic ${auth}` }) };
    const response = await fetch(new URL(path, `http://${host}`), { method, body, headers });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${text}`);
    return response;
  }
  await Promise.race([pRetry(() => send('/v2/'), { retries: 300, factor: 1, minTimeout: 50 }), server.crashed]);

  async function upload(repository: string, mediaType: string, bytes: Buffer) {
    const started = await send(`/v2/${repository}/blobs/uploads/`, 'POST');
    const location = new URL(started.headers.get('location')!, `http://${host}`);
    location.searchParams.set('digest', digestOf(bytes));
    await send(location.href, 'PUT', bytes);
    return { mediaType, size: bytes.length, digest: digestOf(bytes) };
  }

  /** `name` is `repository:tag`. */
  async function push(name: string, { files = {}, config = {} }: Image) {
    const [repository, tag = 'latest'] = name.split(':') as [string, string?];
    const layer = tarOf(files);
    const architecture = process.arch === 'x64' ? 'amd64' : process.arch;
    const settings = { architecture, os: 'linux', config, rootfs: { type: 'layers', diff_ids: [digestOf(layer)] } };
    const mediaType = `${oci}.manifest.v1+json`;
    const manifest = Buffer.from(
      JSON.stringify({
        schemaVersion: 2,
        mediaType,
        config: await upload(repository, `${oci}.config.v1+json`, Buffer.from(JSON.stringify(settings))),
        layers: [await upload(repository, `${oci}.layer.v1.tar+gzip`, gzipSync(layer, { level: 1 }))],
      }),
    );
    await send(`/v2/${repository}/manifests/${tag}`, 'PUT', manifest, mediaType);
    return { reference: `${host}/${repository}:${tag}`, digest: digestOf(manifest) };
  }

  return {
    host,
    /** The `.dockerconfigjson` of a pull secret for this registry. */
    dockerConfig: JSON.stringify({ auths: { [host]: { auth } } }),
    /** What the registry has logged: a line for each request, with its method and path. */
    log: () => readFileSync(join(folder, login ? 'docker-registry.log' : 'crane.log'), 'utf8'),
    push,
    upload,
    send,
    stop: server.stop,
  };
}

function tarOf(files: NonNullable<Image['files']>): Buffer {
  const blocks = Object.entries(files).flatMap(([path, file]) => {
    const linkpath = typeof file === 'object' && 'link' in file ? file.link : undefined;
    const bytes = Buffer.from(linkpath ? '' : (file as string));
    const type = linkpath ? 'SymbolicLink' : path.endsWith('/') ? 'Directory' : 'File';
    const header = new Header({ path, type, linkpath, mode: 0o755, size: bytes.length, mtime: new Date(0) });
    header.encode();
    return [header.block!, bytes, Buffer.alloc(-bytes.length & 511)];
  });
  return Buffer.concat([...blocks, Buffer.alloc(1024)]);
}

function writeSettings(folder: string, host: string, { username, password }: Login): string {
  writeFileSync(join(folder, 'htpasswd'), `${username}:${hashSync(password, 4)}\n`);
  const settings = {
    version: '0.1',
    log: { level: 'error' },
    storage: { inmemory: {} },
    http: { addr: host },
    auth: { htpasswd: { realm: 'test', path: join(folder, 'htpasswd') } },
  };
  writeFileSync(join(folder, 'settings.yaml'), JSON.stringify(settings));
  return join(folder, 'settings.yaml');
}
