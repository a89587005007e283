import { generateKeyPairSync, type KeyObject, sign } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { formatProblem } from '../../src/model/problem.ts';
import { programPath, programsFolder } from '../../src/programs/index.ts';
import { AllowedSecretUses } from '../../src/review/untrusted/secret-uses.ts';
import type { LoadOptions } from '../../src/source/load.ts';
import { serve } from '../charts/servers.ts';
import { serveGit } from '../support/git-server.ts';
import { configMap, inNamespace, manifest } from '../support/manifests.ts';
import { type Registry, startRegistry } from '../support/registry.ts';
import { type Contents, createFolder, createRepository } from '../support/repository.ts';
import { loadFiles } from './loading.ts';

beforeAll(() => void vi.stubEnv('TRIMTAB_PROGRAMS_DIR', programsFolder()));
beforeEach(() => void vi.stubEnv('XDG_CACHE_HOME', createFolder().path));

const app = (source: object, more = {}) => ({
  'app.yaml': manifest('trimtab.dev/v1', 'App', 'shop', { spec: { path: 'deploy', source, ...more } }),
});
const at = (version: string) => ({ 'deploy/app.yaml': configMap('app', { version }) });
const withSecret = (data: Record<string, string>): Partial<LoadOptions> => ({
  readLive: async ({ name }) =>
    manifest('v1', 'Secret', name, {
      data: Object.fromEntries(Object.entries(data).map(([key, its]) => [key, btoa(its)])),
    }),
});

async function load(files: Contents, options?: Partial<LoadOptions>) {
  const loaded = await loadFiles(files, options);
  const faults = [...loaded.problems, ...(loaded.repository?.problems ?? []).map(formatProblem)];
  return {
    ...loaded,
    faults,
    version: loaded.objects[0]?.data?.version,
    resolved: loaded.repository?.apps?.get('shop')?.resolved,
  };
}

async function remoteRepository(files: Contents, token?: string) {
  const repository = createRepository(files);
  const server = await serveGit(repository.path, { token });
  onTestFinished(server.close);
  return { ...repository, server, url: server.url };
}

describe('git', () => {
  test('each kind of reference is resolved, and an accepted revision stays while the server is down', async () => {
    const { url: git, server, ...remote } = await remoteRepository(at('one'));
    const first = remote.git('rev-parse', 'HEAD');
    remote.git('tag', '--annotate', '--message=One', 'v1.0.0');
    const second = remote.commit(at('two'));
    remote.git('tag', 'v1.10.0');
    const head = remote.commit(at('three'));
    const choices = [
      {},
      { branch: 'main' },
      { tag: 'v1.0.0' },
      { semver: '1.x' },
      { ref: 'v1.10.0' },
      { commit: first },
    ];
    const loads = [];
    for (const choice of choices) loads.push(await load(app({ git, ...choice })));
    expect(loads.map(({ version, resolved }) => [version, resolved?.source])).toEqual([
      ['three', head],
      ['three', head],
      ['one', first],
      ['two', second],
      ['two', second],
      ['one', undefined],
    ]);

    const { repository, resolved } = loads[1]!;
    expect(await repository.isCurrent!(true)).toBe(true);
    remote.commit(at('four'));
    expect(await repository.isCurrent!(true)).toBe(false);
    server.down = true;
    expect(await repository.isCurrent!(true)).toBe(true);
    const down = await load(app({ git, branch: 'main' }));
    expect(down.repository.problems).toMatchObject([{ type: 'unknown', app: 'shop', position: { file: 'app.yaml' } }]);
    expect((await load(app({ git, branch: 'main' }), { pinned: new Map([['shop', resolved!]]) })).version).toBe(
      'three',
    );
    expect((await load(app({ git, branch: 'main' }), { offline: true })).version).toBe('three');
    const never = await load(app({ git, branch: 'other' }), { offline: true });
    expect([never.faults, never.notices]).toEqual([[], [expect.stringMatching(/App shop is left out/)]]);
  });

  test('credentials go only where their Secret or the base branch sends them', async () => {
    const { url: git } = await remoteRepository(at('private'), 'letmein');
    const other = await serve({ isPrivate: true });
    const elsewhere = `${other.url}/repository.git`;
    const own = { name: 'login' };
    const bound = withSecret({ url: git, password: 'letmein' });
    expect((await load(app({ git, secretRef: own }), bound)).version).toBe('private');
    expect((await load(app({ git }))).faults).toEqual([expect.stringMatching(/Cannot fetch/)]);
    expect((await load(app({ git: elsewhere, secretRef: own }), bound)).faults[0]).toMatch(/no url that covers/);
    const unbound = withSecret({ username: 'me', password: 'letmein' });
    expect((await load(app({ git, secretRef: own }), unbound)).faults[0]).toMatch(/no url that covers/);

    const uses = new AllowedSecretUses();
    const secretRef = { name: 'login', namespace: 'flux-system' };
    expect((await load(app({ git, secretRef }), { ...unbound, decryptionGuard: uses.learner() })).version).toBe(
      'private',
    );
    const propose = (source: object) => load(app(source), { ...unbound, decryptionGuard: uses.enforcer() });
    expect((await propose({ git, secretRef, branch: 'main' })).version).toBe('private');
    for (const source of [{ git: elsewhere, secretRef }, { git: elsewhere }, { git: `${git}/other`, secretRef }]) {
      expect((await propose(source)).faults).toEqual([expect.stringMatching(/a pull request may not/)]);
    }
    expect((await propose({ git: `${git}/` })).faults).toEqual([expect.stringMatching(/Cannot fetch/)]);
    expect(other.authorizations).toEqual([]);
  });

  test.each([
    [{ git: 'https://me:hunter2@127.0.0.1:1/a.git' }, /holds credentials/],
    [{ git: '../beside' }, /not a valid URL/],
    [{ git: 'https://127.0.0.1:1/a.git', tag: 'a', branch: 'b' }, /both choose/],
    [{ git: 'https://127.0.0.1:1/a.git', verify: { key: 'a' } }, /verify has no meaning/],
    [{ oci: 'oci://127.0.0.1:1/a', semver: 'soon' }, /no range/],
    [{}, /either git or oci/],
  ])('%j is refused', async (source, message) => {
    const { faults } = await load(app(source));
    expect(faults).toEqual([expect.stringMatching(message)]);
    expect(faults[0]).toMatch(/^app.yaml:\d+(?!.*hunter2)/);
  });
});

describe('OCI', () => {
  let registry: Registry;
  beforeAll(async () => {
    registry = await startRegistry();
    return registry.stop;
  });

  async function pushWithFlux(name: string, files: Contents): Promise<string> {
    const flags = [`--path=${createFolder(files).path}`, '--source=test', '--revision=test', '--output=json'];
    const { stdout } = await execa(await programPath('flux'), [
      'push',
      'artifact',
      `oci://${registry.host}/${name}`,
      ...flags,
    ]);
    return JSON.parse(stdout).digest;
  }

  /** Stores a signature as cosign 2 does, or as cosign 3 does where a registry has no referrers API. */
  async function attach(
    repository: string,
    digest: string,
    key: KeyObject,
    { about = digest, predicateType = '' } = {},
  ) {
    const put = async (tag: string, body: object, type: string) => {
      const bytes = Buffer.from(JSON.stringify({ schemaVersion: 2, mediaType: type, ...body }));
      const response = await registry.send(`/v2/${repository}/manifests/${tag}`, 'PUT', bytes, type);
      return { mediaType: type, size: bytes.length, digest: response.headers.get('docker-content-digest') };
    };
    const blob = (type: string, value: object) => registry.upload(repository, type, Buffer.from(JSON.stringify(value)));
    const signed = (text: string) => sign('sha256', Buffer.from(text), key).toString('base64');
    const [tag, type] = [digest.replace(':', '-'), 'application/vnd.oci.image.manifest.v1+json'];
    const config = await blob('application/vnd.oci.empty.v1+json', {});
    if (!predicateType) {
      const payload = { critical: { image: { 'docker-manifest-digest': about } } };
      const layer = await blob('application/vnd.dev.cosign.simplesigning.v1+json', payload);
      const annotations = { 'dev.cosignproject.cosign/signature': signed(JSON.stringify(payload)) };
      return put(`${tag}.sig`, { config, layers: [{ ...layer, annotations }] }, type);
    }
    const statement = JSON.stringify({ predicateType, subject: [{ digest: { sha256: about.slice(7) } }] });
    const payloadType = 'application/vnd.in-toto+json';
    const sig = signed(`DSSEv1 ${payloadType.length} ${payloadType} ${statement.length} ${statement}`);
    const dsseEnvelope = { payloadType, payload: btoa(statement), signatures: [{ sig }] };
    const layers = [await blob('application/vnd.dev.sigstore.bundle.v0.3+json', { dsseEnvelope })];
    return put('bundle', { config, layers, subject: { mediaType: type, size: 1, digest } }, type);
  }

  test("Flux's artifacts are read by tag, range and digest", async () => {
    const oci = `oci://${registry.host}/shop`;
    const [first, second] = [await pushWithFlux('shop:1.0.0', at('one')), await pushWithFlux('shop:1.2.0', at('two'))];
    expect(await load(app({ oci, tag: '1.0.0' }))).toMatchObject({ version: 'one', resolved: { source: first } });
    const ranged = await load(app({ oci, semver: '^1' }));
    expect(ranged).toMatchObject({ version: 'two', resolved: { source: second } });
    expect(await load(app({ oci, digest: first }))).toMatchObject({ version: 'one', resolved: undefined });
    await pushWithFlux('shop:1.3.0', at('three'));
    expect(await ranged.repository.isCurrent!(true)).toBe(false);
    expect((await load(app({ oci }))).faults).toEqual([expect.stringMatching(/manifests\/latest answered 404/)]);
  });

  test('only an artifact that the key has signed is read', async () => {
    const [ours, theirs] = [1, 2].map(() => generateKeyPairSync('ec', { namedCurve: 'P-256' }));
    const verify = { key: ours!.publicKey.export({ type: 'spki', format: 'pem' }) };
    const read = (name: string) => load(app({ oci: `oci://${registry.host}/${name}`, verify }));
    const files = { 'deploy/app.yaml': JSON.stringify(configMap('app', { version: 'signed' })) };
    const { digest } = await registry.push('tagged:latest', { files });
    expect((await load(app({ oci: `oci://${registry.host}/tagged` }))).version).toBe('signed');
    expect((await read('tagged')).faults[0]).toMatch(/has no cosign signature/);
    await attach('tagged', digest, theirs!.privateKey);
    expect((await read('tagged')).faults[0]).toMatch(/not signed by the key/);
    await attach('tagged', digest, ours!.privateKey, { about: `sha256:${'0'.repeat(64)}` });
    expect((await read('tagged')).faults[0]).toMatch(/not signed by the key/);
    await attach('tagged', digest, ours!.privateKey);
    expect((await read('tagged')).version).toBe('signed');

    await registry.push('bundled:latest', { files });
    for (const [predicateType, version] of [
      ['https://cosign.sigstore.dev/attestation/vuln/v1', undefined],
      ['https://sigstore.dev/cosign/sign/v1', 'signed'],
    ]) {
      const manifests = [await attach('bundled', digest, ours!.privateKey, { predicateType })];
      const type = 'application/vnd.oci.image.index.v1+json';
      const index = Buffer.from(JSON.stringify({ schemaVersion: 2, mediaType: type, manifests }));
      await registry.send(`/v2/bundled/manifests/${digest.replace(':', '-')}`, 'PUT', index, type);
      expect((await read('bundled')).version).toBe(version);
    }
  });

  test('links and paths that lead out are left out, and an archive past the limit is refused', async () => {
    const text = (name: string) => JSON.stringify(configMap(name));
    const files = { 'deploy/a.yaml': text('a'), 'deploy/b.yaml': { link: 'a.yaml' }, '../deploy/c.yaml': text('c') };
    await registry.push('odd:latest', { files });
    expect((await load(app({ oci: `oci://${registry.host}/odd` }))).names).toEqual(['a']);
    await registry.push('large:latest', { files: { 'deploy/zeros': Buffer.alloc(129 << 20) } });
    expect((await load(app({ oci: `oci://${registry.host}/large` }))).faults[0]).toMatch(/size limit of 128 MiB/);
  });
});

describe('Kustomize', () => {
  test('remote bases and files are built with the overlay, and what they stand for is noted', async () => {
    const remote = await remoteRepository({
      'base/kustomization.yaml': { resources: ['../shared'], configMapGenerator: [{ name: 'made', files: ['a.txt'] }] },
      'base/a.txt': 'text',
      'shared/kustomization.yaml': { resources: ['app.yaml'] },
      'shared/app.yaml': configMap('app'),
      'nosy/kustomization.yaml': { resources: ['../../../installation.yaml'] },
    });
    const web = await serve();
    web.routes['/more.yaml'] = JSON.stringify(configMap('more'));
    const resources = [`${remote.url}//base?ref=main`, `${web.url}/more.yaml`];
    const files = { 'app/kustomization.yaml': { resources, namePrefix: 'our-' } };
    const { names, repository, faults } = await load(files);
    expect([faults, names]).toEqual([[], ['our-app', expect.stringMatching(/^our-made-/), 'our-more']]);
    expect(repository.manifests[0]!.position.file).toMatch(/^\(remote\)\/127.*\/shared\/app.yaml$/);
    expect(repository.resolved).toEqual({
      [`${remote.url}@main`]: remote.git('rev-parse', 'HEAD'),
      [`${web.url}/more.yaml`]: expect.stringMatching(/^sha256:/),
    });
    const nosy = await load({ 'app/kustomization.yaml': { resources: [`${remote.url}//nosy`] } });
    expect(nosy.faults).toEqual([expect.stringMatching(/nosy\/kustomization.yaml:.* leads out of the repository/)]);

    web.routes['/more.yaml'] = JSON.stringify(configMap('other'));
    expect(await repository.isCurrent!(true)).toBe(false);
    remote.server.down = true;
    expect((await load(files)).faults).toEqual([expect.stringMatching(/^app\/kustomization.yaml:2:.*Cannot fetch/)]);
    expect((await load(files, { pinned: new Map([['', repository.resolved!]]) })).names).toEqual(names);
  });

  test('helmCharts give what Kustomize itself makes of them', async () => {
    const template = configMap('x{{ .Release.Name }}', {
      values: 'v{{ toJson .Values | b64enc }}',
      in: 'n{{ .Release.Namespace }}',
    });
    const chart = {
      'Chart.yaml': { apiVersion: 'v2', name: 'web', version: '1.2.0' },
      'values.yaml': { a: 'default', b: 'default', list: [1], gone: 'default' },
      'templates/all.yaml': [template, inNamespace('kube-system', configMap('y{{ .Release.Name }}'))],
    };
    const below = (folder: string) =>
      Object.fromEntries(Object.entries(chart).map(([name, its]) => [`${folder}/${name}`, its]));
    const [helm, published, web] = [await programPath('helm'), createFolder(below('web')), await serve()];
    await execa(helm, ['package', 'web'], { cwd: published.path });
    await execa(helm, ['repo', 'index', '.'], { cwd: published.path });
    for (const name of ['index.yaml', 'web-1.2.0.tgz'])
      web.routes[`/${name}`] = readFileSync(join(published.path, name));
    const valuesInline = { a: 'inline', c: 'inline', list: [2] };
    const helmCharts = [
      { name: 'web', repo: web.url, version: '1.2.0', releaseName: 'pulled', namespace: 'shop', valuesInline },
      { name: 'web', releaseName: 'files', valuesFile: 'one.yaml', additionalValuesFiles: ['two.yaml'], valuesInline },
      { name: 'web', releaseName: 'merged', valuesMerge: 'merge', valuesInline },
      { name: 'web', releaseName: 'replaced', valuesFile: 'one.yaml', valuesMerge: 'replace', valuesInline },
    ].map((entry) => ({ namespace: 'shop', ...entry }));
    const files = {
      ...below('app/charts/web'),
      'app/one.yaml': { a: 'one', b: 'one' },
      'app/two.yaml': { c: 'two' },
      'app/kustomization.yaml': { helmCharts, namespace: 'outer', nameSuffix: '-ours', sortOptions: { order: 'fifo' } },
    };
    const { objects, faults, notices } = await load(files);
    const flags = ['--enable-helm', `--helm-command=${helm}`];
    const { stdout } = await execa(await programPath('kustomize'), [
      'build',
      ...flags,
      join(createFolder(files).path, 'app'),
    ]);
    expect([faults, notices, objects.length]).toEqual([[], [], 8]);
    expect(objects).toEqual(parseAllDocuments(stdout).map((document) => document.toJS()));

    const random = {
      ...below('app/charts/web'),
      'app/charts/web/templates/all.yaml': configMap('a', { key: 'k{{ randAlpha 9 }}' }),
    };
    const one = (entry: object) =>
      load({ ...random, 'app/kustomization.yaml': { helmCharts: [{ name: 'web', ...entry }] } });
    expect((await one({})).notices).toEqual([expect.stringMatching(/renders differently each time/)]);
    expect((await one({ releaseName: '--help' })).faults).toEqual([expect.stringMatching(/helm could not render/)]);
    expect((await one({ valueFile: 'a' })).faults).toEqual([expect.stringMatching(/:3:.*Did you mean "valuesFile"/)]);
  });
});
