// What a registry or a chart repository sends: archives, OCI manifests and indexes.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { stringify } from 'yaml';
import { TrimtabError } from '../../src/model/problem.ts';
import { Downloads } from '../../src/source/remote/downloads.ts';
import { unpack } from '../../src/source/remote/helm/archive.ts';
import { archiveUrlIn, versionsIn } from '../../src/source/remote/helm/repository-index.ts';
import { ociDigest } from '../../src/source/remote/oci-client.ts';
import { archiveTree } from '../../src/source/remote/untar.ts';
import { filesBelow } from '../../src/source/tree/glob.ts';
import { createFolder } from '../support/repository.ts';
import { cases, jumble, misshapen, oneOf } from './fuzzing.ts';
import { packed, tarEntry, tarOf } from './tar.ts';

test('an archive gives only its own regular files, at paths inside its folder', async () => {
  const path = jumble(['a', 'b', '/', '/', '..', '.', '\\', '__proto__', 'é'], 6).filter((it) => /[^/]$/.test(it));
  const entry = fc.record({ path, type: oneOf('File', 'File', 'File', 'Directory', 'SymbolicLink', 'Link', 'FIFO') });
  const property = fc.asyncProperty(fc.array(entry, { maxLength: 6 }), async (entries) => {
    const body = (type: string) => Buffer.from(type === 'File' ? 'content' : '');
    const sound = tarEntry({ path: 'c/d', body: body('File') });
    const tree = await archiveTree(
      packed([...entries.map((one) => tarEntry({ ...one, body: body(one.type) })), sound]),
    );
    const files = filesBelow(tree, '.');
    expect(files).toContain('c/d');
    expect(files.filter((file) => /(^|\/)\.{0,2}(\/|$)/.test(file))).toEqual([]);
    expect((await tree.read(files)).map(String)).toEqual(files.map(() => 'content'));
  });
  await fc.assert(property, cases(200));
});

test('a chart that is damaged or cut short is refused, or has no file cut short', async () => {
  const tar = tarOf(['a', 'b'.repeat(60)].map((name) => tarEntry({ path: `c/${name}`, body: Buffer.alloc(600, 'x') })));
  const spoilt = (bytes: Buffer) =>
    fc
      .tuple(fc.noBias(fc.nat(bytes.length - 1)), fc.option(fc.nat(255), { freq: 2 }))
      .map(([at, byte]) => (byte === null ? bytes.subarray(0, at) : Buffer.from(bytes).fill(byte, at, at + 1)));
  const archives = fc.oneof(
    spoilt(gzipSync(tar)),
    spoilt(tar).map((bytes) => gzipSync(bytes)),
  );
  const property = fc.asyncProperty(archives, async (archive) => {
    const files = await unpack(archive).catch((error) => error);
    if (files instanceof Error) expect(files).toBeInstanceOf(TrimtabError);
    else for (const [, bytes] of files) expect(bytes).toHaveLength(600);
  });
  await fc.assert(property, cases(200));
});

test('a misshapen OCI manifest gives its layer, or a refusal that names the artifact', async () => {
  vi.stubEnv('XDG_CACHE_HOME', createFolder().path);
  vi.stubEnv('DOCKER_CONFIG', createFolder().path);
  const layer = packed([tarEntry({ path: 'a.yaml' })]);
  let manifest = '';
  const server = createServer(({ url }, response) => response.end(url!.includes('/blobs/') ? layer : manifest));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close().closeAllConnections();
    vi.unstubAllEnvs();
  });
  const oci = `oci://127.0.0.1:${(server.address() as AddressInfo).port}/a`;
  const sound = { schemaVersion: 2, layers: [{ mediaType: 'a', size: layer.length, digest: ociDigest(layer) }] };
  const property = fc.asyncProperty(misshapen(sound), async (value) => {
    manifest = JSON.stringify(value) ?? '';
    const outcome = await new Downloads({ namespace: () => 'a' }).get({ oci, plainHttp: true }).then(
      ({ tree }) => filesBelow(tree, '.'),
      (error) => error.message,
    );
    const hasLayer = manifest.includes(ociDigest(layer));
    expect(outcome).toEqual(hasLayer ? ['a.yaml'] : `Cannot download ${oci}: it has no layer.`);
  });
  await fc.assert(property, cases(40));
});

test("an index gives a chart's own versions, in any layout and whatever the other charts say", () => {
  const names = fc.shuffledSubarray(['web', 'web-2', 'a.web', 'entries', '1'], { minLength: 1 });
  const description = jumble(['\n', '  web:', ' ', '- ', '#', 'version: 9.0.0', 'a']);
  const layout = fc.record({ indent: oneOf(2, 2, 4), indentSeq: fc.boolean() });
  const property = fc.property(names, description, layout, oneOf('\n', '\r\n'), (charts, text, options, end) => {
    const entry = (name: string, at: number) => [{ description: text, version: `1.${at}.0`, urls: [`${name}.tgz`] }];
    const entries = Object.fromEntries(charts.map((name, at) => [name, entry(name, at)]));
    const index = stringify({ apiVersion: 'v1', entries, generated: 'today' }, options).replaceAll('\n', end);
    for (const [at, name] of charts.entries())
      expect([versionsIn(index, name), archiveUrlIn(index, name, `1.${at}.0`)]).toEqual([[`1.${at}.0`], `${name}.tgz`]);
  });
  fc.assert(property, cases(60));
});
