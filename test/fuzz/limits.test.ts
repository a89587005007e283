// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the variables under test
// Each figure of docs/limits.md for Apps, ApplicationSets, archives and lookups: at the limit, and one past it.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { gzipSync } from 'node:zlib';
import { describe, expect, onTestFinished, test } from 'vitest';
import { transport } from '../../src/kube/registry-transport.ts';
import { formatProblem } from '../../src/model/problem.ts';
import { templateOf } from '../../src/modules/charts/chart/template.ts';
import { envsubst } from '../../src/source/apps/envsubst.ts';
import { translateApplicationSet } from '../../src/source/interpret/argocd/application-set.ts';
import { applicationSet as table } from '../../src/source/interpret/argocd/fields.ts';
import { fill } from '../../src/source/interpret/argocd/templates.ts';
import { Foreign } from '../../src/source/interpret/foreign.ts';
import { unpack } from '../../src/source/remote/helm/archive.ts';
import { untar } from '../../src/source/remote/untar.ts';
import { app } from '../apps/fixtures.ts';
import { application, applicationSet, interpret, repoURL } from '../interpret/fixtures.ts';
import { loadFiles } from '../source/loading.ts';
import { configMap } from '../support/manifests.ts';
import { packed, tarEntry } from './tar.ts';

const mebibyte = 2 ** 20;
const upTo = (length: number) => Array.from({ length }, (_, index) => index + 1);

describe('Apps', () => {
  test('nest 20 levels, also where each takes its files from the loose ones and asks the cluster', async () => {
    const level = (number: number) =>
      app(`a${number}`, { substituteFrom: [{ configMapRef: { name: 'live', namespace: 'shop' } }] });
    const files = upTo(21).map((at) => [
      `apps/a${at}/all.yaml`,
      [configMap(`c${at}`), at < 21 ? level(at + 1) : []].flat(),
    ]);
    const { repository, names, problems } = await loadFiles(
      { 'top.yaml': level(1), ...Object.fromEntries(files) },
      { readLive: async () => configMap('live') },
    );
    expect(problems).toEqual([]);
    expect(repository.problems!.map(formatProblem)).toEqual([
      expect.stringMatching(/^apps\/a20\/all.yaml:\d+.* App a21 is nested past the limit of 20 levels/),
    ]);
    expect(names).toEqual(upTo(20).map((at) => `c${at}`));
  });

  test('that ApplicationSets declare count the same, and none is dropped unnoticed', async () => {
    const template = (at: number) => {
      const { metadata, spec } = application(`a${at}`, { source: { repoURL, path: `apps/a${at}` } });
      return { metadata, spec };
    };
    const set = (at: number) =>
      applicationSet(`s${at}`, { generators: [{ list: { elements: [{}] } }], template: template(at) });
    const files = upTo(10).map((at) => [`apps/a${at}/all.yaml`, [configMap(`c${at}`), set(at + 1)]]);
    const { problems, names } = await interpret({ 'cluster/top.yaml': set(1), ...Object.fromEntries(files) });
    expect(problems[0]).toContain('App s11.set is nested past the limit of 20 levels');
    expect(names).toEqual(
      upTo(10)
        .map((at) => `a${at}/c${at}`)
        .sort(),
    );
  });

  test('variables nest 20 levels, and insert 4 MiB into one string', () => {
    const nested = (depth: number) => envsubst(`${'${A:-'.repeat(depth)}x${'}'.repeat(depth)}`, () => '');
    expect(nested(20)).toBe('x');
    expect(() => nested(21)).toThrow('limit of 20 levels');
    const expand = (text: string) => envsubst(text, (name) => 'a'.repeat(name === 'M' ? mebibyte : 1));
    expect(expand('${M}'.repeat(4))).toHaveLength(4 * mebibyte);
    expect(() => expand(`${'${M}'.repeat(4)}\${A}`)).toThrow('4 MiB in one string');
    expect(() => expand(`\${A:-${'${M}'.repeat(1000)}}`)).toThrow('4 MiB in one string');
  });

  test("an App's strings with variables may come to 32 MiB", async () => {
    const problemsWith = async (more: object) => {
      const data = {
        ...Object.fromEntries(upTo(32).map((key) => [`k${key}`, `${'${K}'.repeat(1023)}\${L}\n`])),
        ...more,
      };
      const substitute = { K: 'a'.repeat(1024), L: 'a'.repeat(1023), A: 'a' };
      const loaded = await loadFiles({ 'app.yaml': app('a', { substitute }), 'apps/a/a.yaml': configMap('a', data) });
      return loaded.repository.problems!.map(formatProblem);
    };
    expect(await problemsWith({})).toEqual([]);
    expect(await problemsWith({ one: '${A}' })).toEqual([expect.stringContaining('past the limit of 32 MiB')]);
  });
});

describe('an ApplicationSet', () => {
  const setOf = (generators: object[]) => {
    const object = applicationSet('s', { generators, template: { metadata: { name: 'a{{a}}' }, spec: {} } });
    const position = { file: 'set.yaml' };
    return new Foreign(
      { ...object, name: 's', json: JSON.stringify(object), position, locate: () => position },
      table,
      'a',
    );
  };
  const applications = async (...generators: object[]) =>
    (await translateApplicationSet(setOf(generators), {} as never)).documents.length - 1;
  const list = (length: number, key = 'a', start = 0) => ({
    list: { elements: upTo(length).map((value) => ({ [key]: String(start + value) })) },
  });
  const none = { selector: { matchLabels: { a: 'none' } } };

  test('gives 5,000 Applications, from one generator or from several', async () => {
    expect(await applications(list(5000))).toBe(5000);
    await expect(applications({ ...list(5001), ...none })).rejects.toThrow('more than 5,000 rows');
    await expect(applications(list(5000), list(1, 'a', 5000))).rejects.toThrow('limit of 5,000 Applications');
  });

  test('makes 100,000 rows, even if selectors drop them all', async () => {
    const matrix = { matrix: { generators: [list(100), { ...list(999, 'b'), ...none }] } };
    expect(await applications(matrix)).toBe(0);
    await expect(applications(matrix, list(1))).rejects.toThrow('limit of 100,000 rows');
  });

  test('fills 32 MiB of templates, and a matrix past that is refused before it is multiplied', async () => {
    const filled = (length: number) => fill(setOf([]), '{{a}}', [], [{ a: 'a'.repeat(length - '"{{a}}"'.length) }]);
    expect(await filled(32 * mebibyte)).toHaveLength(1);
    await expect(filled(32 * mebibyte + 1)).rejects.toThrow('limit of 32 MiB');
    const matrix = { matrix: { generators: [list(5000), list(5000, 'b')] } };
    await expect(applications(matrix)).rejects.toThrow('limit of 32 MiB');
  });
});

describe('an artifact', () => {
  test('is downloaded up to 32 MiB, whether or not the server states its size', async () => {
    const server = createServer(({ url }, response) => {
      const [, size, stated] = url!.split('/');
      response.writeHead(200, stated ? { 'Content-Length': size } : {}).end(Buffer.alloc(Number(size)));
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => server.close().closeAllConnections());
    const get = (path: string) =>
      transport(undefined)(new URL(`http://127.0.0.1:${(server.address() as AddressInfo).port}/${path}`), {});
    expect((await get(`${32 * mebibyte}`)).body.length).toBe(32 * mebibyte);
    for (const stated of ['', '/stated'])
      await expect(get(`${32 * mebibyte + 1}${stated}`)).rejects.toThrow('size limit of 32 MiB');
  });

  // Gzip streams may be joined, which saves compressing all of it.
  const repeated = (bytes: Buffer, times: number) => Array<Buffer>(times).fill(gzipSync(bytes));

  test('unpacks to 128 MiB, which a second compression does not get around', async () => {
    const full = Buffer.concat(repeated(tarEntry({ path: 'a', body: Buffer.alloc(mebibyte - 512) }), 128));
    expect((await untar(full)).length).toBe(128);
    const past = Buffer.concat([full, gzipSync('\0')]);
    await expect(untar(past)).rejects.toThrow('size limit of 128 MiB');
    await expect(untar(gzipSync(past))).rejects.toThrow('compressed twice');
  });

  test('has 100,000 files, with paths of 4,096 characters, and so has a chart', async () => {
    const full = Buffer.concat(repeated(Buffer.concat(Array(1000).fill(tarEntry({ path: 'a' }))), 100));
    expect((await untar(full)).length).toBe(100_000);
    await expect(unpack(Buffer.concat([full, packed([tarEntry({ path: 'b' })])]))).rejects.toThrow('100,000 files');
    const named = (length: number) => untar(packed([tarEntry({ path: 'a'.padStart(length, 'a/') })]));
    expect((await named(4096))[0]!.path).toHaveLength(4096);
    await expect(named(4097)).rejects.toThrow('4,096 characters');
  });
});

test('a render makes 1,000 different lookups, and the next does not reach the cluster', async () => {
  const text = `{{ range until 5000 }}{{ $_ := lookup "v1" "ConfigMap" "a" (print "c" (max 0 (sub . 1))) }}{{ end }}`;
  const files = new Map([
    ['Chart.yaml', Buffer.from('apiVersion: v2\nname: a\nversion: 1.0.0\n')],
    ['templates/a.yaml', Buffer.from(text)],
  ]);
  const kinds = [{ apiVersion: 'v1', kind: 'ConfigMap', plural: 'configmaps', namespaced: true }];
  const invocation = {
    name: 'a',
    namespace: 'a',
    kubeVersion: 'v1.34.0',
    apiVersions: [],
    cluster: { kinds, revision: 1 },
  };
  const asked: unknown[] = [];
  const rendering = templateOf({ files } as never, invocation as never)(
    {},
    {
      async ask({ name }) {
        asked.push(name);
        return [];
      },
    },
  );
  await expect(rendering).rejects.toThrow('limit of 1,000 different lookups');
  expect([asked.length, new Set(asked).size]).toEqual([1001, 1000]);
});
