import { once } from 'node:events';
import { chmodSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { type AddressInfo, connect } from 'node:net';
import { delimiter, join } from 'node:path';
import { execa } from 'execa';
import { describe, expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { useCluster } from '../support/cluster.ts';
import { type Fault, startFaultyProxy } from '../support/faulty-proxy.ts';
import { configMap, deployment, inNamespace } from '../support/manifests.ts';
import { createProject } from '../support/project.ts';
import { createFolder } from '../support/repository.ts';

const pki = createFolder();
const subject = [
  '-subj',
  '/O=system:masters/CN=certified',
  '-newkey',
  'ec',
  '-pkeyopt',
  'ec_paramgen_curve:P-256',
  '-nodes',
];
await execa('openssl', ['req', '-x509', ...subject, '-keyout', 'client.key', '-out', 'client.crt'], { cwd: pki.path });
const cluster = useCluster({ controllers: false, apiServerFlags: [`--client-ca-file=${pki.path}/client.crt`] });

/** A kubeconfig for the same server with another user, written into `folder`. */
function kubeconfigWith(user: object, { folder = createFolder(), more = {} } = {}) {
  const config = parse(readFileSync(cluster.kubeconfig, 'utf8'));
  const { token } = config.users[0].user;
  config.users[0].user = user;
  Object.assign(config.clusters[0].cluster, more);
  folder.write({ config, token });
  return join(folder.path, 'config');
}
const adminToken = () => parse(readFileSync(cluster.kubeconfig, 'utf8')).users[0].user.token;
const planWith = (kubeconfig: string) =>
  createProject(cluster, [configMap('a')]).run('plan', ['--kubeconfig', kubeconfig]);
const works = { exitCode: 0, stdout: expect.stringContaining('2 to create') };

describe('a kubeconfig', () => {
  test('with a client certificate or a token file, by relative path', async () => {
    expect(
      await planWith(
        kubeconfigWith({ 'client-certificate': 'client.crt', 'client-key': 'client.key' }, { folder: pki }),
      ),
    ).toMatchObject(works);
    expect(await planWith(kubeconfigWith({ tokenFile: 'token' }))).toMatchObject(works);
  });

  test('with an exec plug-in, which runs once, and again when its token is refused', async () => {
    const folder = createFolder({
      plugin: `#!/bin/sh
cd "$(dirname "$0")"; echo "$KUBERNETES_EXEC_INFO" >> runs
if [ "$(wc -l < runs)" -eq 1 ]; then token=expired; else token=$(cat token); fi
echo '{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"'$token'"}}'`,
    });
    chmodSync(join(folder.path, 'plugin'), 0o755);
    const exec = {
      apiVersion: 'client.authentication.k8s.io/v1',
      command: './plugin',
      args: null,
      env: null,
      provideClusterInfo: true,
    };
    expect(await planWith(kubeconfigWith({ exec }, { folder }))).toMatchObject(works);
    expect(
      folder
        .read('runs')
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line)),
    ).toMatchObject(Array(2).fill({ apiVersion: exec.apiVersion, spec: { cluster: { server: cluster.server } } }));
    expect(
      (await planWith(kubeconfigWith({ exec: { ...exec, command: './absent', installHint: 'Install it.' } }))).stderr,
    ).toMatch(/plug-in .*absent failed.*Install it/);
  });

  test('with a proxy', async () => {
    const tunnels: string[] = [];
    const proxy = createServer().on('connect', ({ url }, socket) => {
      tunnels.push(url!);
      const upstream = connect(Number(new URL(cluster.server).port), '127.0.0.1', () =>
        socket.write('HTTP/1.1 200 OK\r\n\r\n'),
      );
      socket
        .on('error', () => upstream.destroy())
        .pipe(upstream)
        .on('error', () => socket.destroy())
        .pipe(socket);
    });
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void proxy.close());
    const more = { 'proxy-url': `http://127.0.0.1:${(proxy.address() as AddressInfo).port}` };
    expect(await planWith(kubeconfigWith({ token: adminToken() }, { more }))).toMatchObject(works);
    expect(tunnels).toContain(new URL(cluster.server).host);
  });

  test('with impersonation', async () => {
    expect((await planWith(kubeconfigWith({ token: adminToken(), as: 'visitor' }))).stderr).toContain(
      'User "visitor" cannot',
    );
    expect(
      await planWith(kubeconfigWith({ token: adminToken(), as: 'visitor', 'as-groups': ['system:masters'] })),
    ).toMatchObject(works);
  });

  test('merged from several files, of which the first wins and one is missing', async () => {
    const KUBECONFIG = ['/nowhere/config', cluster.kubeconfig, kubeconfigWith({ token: 'wrong' })].join(delimiter);
    const project = createProject(cluster, [configMap('a')]);
    expect(await project.run('plan', [], { env: { KUBECONFIG } })).toMatchObject(works);
    expect((await project.run('plan', ['--context', 'trimtab-sandbx'])).stderr).toContain(
      'Did you mean "trimtab-sandbox"?',
    );
  });

  test('for a server that does not answer is an error, not an empty plan', async () => {
    const unreachable = kubeconfigWith({}, { more: { server: 'https://127.0.0.1:1' } });
    expect(await planWith(unreachable)).toMatchObject({
      exitCode: 1,
      stdout: '',
      stderr: expect.stringContaining('Cannot reach'),
    });
  });
});

describe('requests', () => {
  const maps = (value: string) => Array.from({ length: 30 }, (_, index) => configMap(`map-${index}`, { value }));

  test('throttling, errors and lost answers are ridden out', async () => {
    const faults: (Fault | undefined)[] = [
      undefined,
      429,
      undefined,
      503,
      undefined,
      'lose-answer',
      undefined,
      'drop',
      undefined,
    ];
    const seen = new Map<string, number>();
    let turn = 0;
    const proxy = await startFaultyProxy(cluster, ({ method, url }) => {
      // No request is hit so often in a row that giving up would be right.
      const attempts = seen.set(`${method} ${url}`, (seen.get(`${method} ${url}`) ?? 0) + 1).get(`${method} ${url}`)!;
      return attempts % 2 === 1 ? faults[turn++ % faults.length] : undefined;
    });
    onTestFinished(proxy.stop);
    const project = createProject(cluster);
    for (const declared of [maps('first'), maps('second').slice(5)]) {
      project.declare(declared);
      expect(await project.run('apply', ['--yes', '--new'], { cluster: proxy })).toMatchObject({ exitCode: 0 });
      expect(await project.remaining()).toEqual([]);
    }
  });

  test('a plan with nothing changed reads each kind once, and no plan writes', async () => {
    const project = createProject(cluster, maps('first'));
    await project.apply();
    const proxy = await startFaultyProxy(cluster);
    onTestFinished(proxy.stop);
    await project.plan({ kubeconfig: proxy.kubeconfig });
    expect(proxy.requests.filter((line) => line.includes(`/namespaces/${project.name}/`))).toEqual([
      expect.stringMatching(/^GET .*configmaps\?labelSelector/),
    ]);
    project.declare(maps('second').slice(1));
    await project.plan({ kubeconfig: proxy.kubeconfig });
    expect(proxy.requests.filter((line) => !line.startsWith('GET') && !line.includes('dryRun=All'))).toEqual([]);
  });

  test('the server treats preconditions on an apply as the applier assumes', async () => {
    const apply = (name: string, metadata: object) =>
      cluster.client.apply(inNamespace('default', { ...deployment(name), metadata: { name, ...metadata } })).then(
        () => 'written',
        ({ code }) => code,
      );
    const uid = '00000000-0000-4000-8000-000000000000';
    expect(await apply('present', { resourceVersion: '1' })).toBe('written');
    expect([await apply('present', { resourceVersion: '1' }), await apply('present', { uid })]).toEqual([409, 422]);
    expect([await apply('absent', { uid }), await apply('absent', { resourceVersion: '99' })]).toEqual([
      409,
      'written',
    ]);
  });
});
