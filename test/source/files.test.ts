import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { readDocuments } from '../../src/source/documents.ts';
import { configMap, installation, manifest, policy } from '../support/manifests.ts';
import { createFolder } from '../support/repository.ts';
import { configMapText, loadFiles, loadPath, withInstallation } from './loading.ts';

const clean = configMapText('a', 'data:\n  text: |\n    grüß\n    dich\n');
const utf16 = (text: string) => Buffer.from(`\uFEFF${text}`, 'utf16le');

describe('a file as people save it', () => {
  test.each([
    ['a byte-order mark', 'a.yaml', `\uFEFF${clean}`],
    ['CRLF', 'a.yaml', clean.replaceAll('\n', '\r\n')],
    ['CR', 'a.yaml', clean.replaceAll('\n', '\r')],
    ['UTF-16 from PowerShell', 'a.yaml', utf16(clean.replaceAll('\n', '\r\n'))],
    ['big-endian UTF-16', 'a.yaml', utf16(clean).swap16()],
    ['files joined with their marks', 'a.yaml', `\uFEFF# one\n---\n\uFEFF${clean}`],
    ['empty documents', 'a.yaml', `---\n---\n# nothing\n---\n${clean}---\n{}\n---\n`],
    ['.yml', 'a.yml', clean],
    ['.YAML', 'A.YAML', clean],
    ['JSON with tabs', 'a.Json', JSON.stringify(configMap('a', { text: 'grüß\ndich\n' }), null, '\t')],
  ])('%s reads as the clean file does', async (_, name, content) => {
    expect((await loadFiles({ [name]: content })).objects).toEqual([configMap('a', { text: 'grüß\ndich\n' })]);
  });

  test.each([
    ['Latin-1', Buffer.from(clean, 'latin1'), /^a.yaml: .*Save the file as UTF-8/],
    ['UTF-16 with no mark', Buffer.from(configMapText('a'), 'utf16le'), /^a.yaml: .*Save the file as UTF-8/],
    ['tabs', clean.replace('  name', '\tname'), /^a.yaml:4:1: .*tab .*Indent with spaces/],
    ['no-break spaces', clean.replace('  name', '\u00a0\u00a0name'), /^a.yaml:4:1: .*no-break space/],
    ['a key in other letters', clean.replace('apiVersion', 'apiversion'), /^a.yaml:1:1: .*Did you mean "apiVersion"/],
    ['both keys in other letters', clean.replace('apiVersion', 'ApiVersion').replace('kind', 'KIND'), /"apiVersion"/],
    ['no kind', clean.replace('kind: ConfigMap\n', ''), /^a.yaml:1:1: The document has no kind/],
    ['no spaces after the colons', 'apiVersion:v1\nkind:ConfigMap\n', /^a.yaml:1:1: .*"key: value"/],
    ['an array of objects', JSON.stringify([configMap('a')]), /is a list/],
    ['a missing separator', clean + configMapText('b'), /^a.yaml:11:1: .*"---" missing/],
    ['a stray separator', clean.replace('data:\n  text', '---\ndata:\n  text'), /^a.yaml:6:1: .*stray "---"/],
    ['a merge conflict', `${clean}<<<<<<< HEAD\na: 1\n=======\na: 2\n>>>>>>> b\n`, /^a.yaml:9:1: .*merge conflict/],
    ['a Markdown fence', `\`\`\`yaml\n${clean}\`\`\`\n`, /^a.yaml:1:1: .*Markdown/],
    ['a file that is no YAML', '{% if a %}\n', /^a.yaml:1:.*\.trimtabignore/],
    ['a template', configMapText('{{ .Values.name }}'), /^a.yaml:4:.*template/],
    ['a Git LFS pointer', 'version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n', /Git LFS/],
    ['generateName', clean.replace('name: a', 'generateName: a-'), /^a.yaml:3:1: .*generateName/],
    ['a number for a name', configMapText('2024'), /^a.yaml:4:3: metadata.name must be a string/],
    [
      'a number for a label',
      configMapText('a', '  labels: {version: 1.10}'),
      /^a.yaml:5:12: .*version must be a string/,
    ],
    ['a password that is a tag', configMapText('a', 'data: {a: !abc }'), /^a.yaml:5:.*Quote it/],
  ])('%s is refused with its cause', async (_, content, message) => {
    expect((await loadFiles({ 'a.yaml': content })).problems[0]).toMatch(message);
  });

  test('a name that Notepad has extended is refused', async () => {
    expect((await loadFiles({ 'a.yaml.txt': clean })).problems).toEqual([
      expect.stringMatching(/^a.yaml.txt: .*Rename/),
    ]);
  });

  test('a kustomization in other letters is refused, and an empty file gets a notice', async () => {
    const { problems, notices } = await loadFiles({ 'a/Kustomization.YAML': 'namePrefix: a-', 'b.yaml': '# nothing' });
    expect([problems, notices]).toEqual([[expect.stringMatching(/Rename it/)], ['b.yaml: Skipped: it is empty.']]);
  });

  test('a repeated key gets a notice in a manifest, and is an error in a declaration', async () => {
    const { notices, objects } = await loadFiles({ 'a.yaml': configMapText('a', 'data:\n  k: a\n  k: b') });
    expect([notices, objects[0].data]).toEqual([[expect.stringMatching(/^a.yaml:7:3: .*twice/)], { k: 'b' }]);
    const twice =
      'apiVersion: trimtab.dev/v1\nkind: Policy\nmetadata: {name: p}\nspec: {effect: deny, when: a, effect: warn}';
    expect((await loadFiles({ 'p.yaml': twice })).problems).toEqual([
      expect.stringMatching(/"effect" is written twice/),
    ]);
  });
});

describe('a folder', () => {
  test('leaves out dot-folders, ignored paths, charts, saved plans and what is no manifest', async () => {
    const { names, notices } = await loadFiles({
      '.trimtabignore': 'drafts/\r\n*.skip.yaml\r\n',
      'apps/.trimtabignore': '!kept.skip.yaml\n/local.yaml',
      'apps/kept.skip.yaml': configMap('kept'),
      'apps/local.yaml': configMap('local'),
      'apps/deep/local.yaml': configMap('deep'),
      'apps/other.skip.yaml': configMap('other'),
      'apps/._kept.yaml': Buffer.from([0, 5, 22, 7]),
      '.github/ci.yaml': configMap('ci'),
      'drafts/a.yaml': configMap('draft'),
      'chart/Chart.yaml': 'apiVersion: v2\nname: chart',
      'chart/templates/a.yaml': '{{ broken',
      'README.md': 'kind: of',
      'plan.json': '{"apiVersion": "trimtab.dev/v1", "kind": "Plan"}',
      'values.yaml': 'replicas: 2',
    });
    expect(names).toEqual(['deep', 'kept']);
    expect(notices).toEqual([
      expect.stringMatching(/^plan.json.*saved plan/),
      expect.stringMatching(/^values.yaml: Skipped/),
    ]);
  });

  test('needs exactly one Installation', async () => {
    expect((await loadPath(createFolder({ 'a.yaml': clean }).path)).problems[0]).toMatch(
      /no Installation.*trimtab init/,
    );
    expect((await loadFiles({ 'b/i.yaml': installation('b') })).problems).toEqual([
      expect.stringMatching(/more than one/),
    ]);
    await expect(loadPath('/no/such/folder')).rejects.toThrow(/does not exist/);
  });

  test('refuses the same object twice, whatever its version or list', async () => {
    const list = {
      apiVersion: 'v1',
      kind: 'List',
      items: [manifest('autoscaling/v1', 'HorizontalPodAutoscaler', 'a')],
    };
    const { problems } = await loadFiles({
      'a.yaml': manifest('autoscaling/v2', 'HorizontalPodAutoscaler', 'a'),
      'b.yaml': list,
    });
    expect(problems).toEqual([expect.stringMatching(/^b.yaml:4:5: .* twice; the first is at a.yaml:1:1/)]);
  });

  test('follows links inside the root, and refuses those that leave it', async () => {
    const outside = createFolder({ 'a.yaml': configMap('outside') });
    const folder = createFolder(withInstallation({ '.shared/a.yaml': configMap('shared') }));
    symlinkSync('.shared', join(folder.path, 'apps'));
    symlinkSync('.', join(folder.path, 'loop'));
    const { names, repository } = await loadPath(folder.path);
    expect(names).toEqual(['shared']);
    await expect(repository.files.readText('../a.yaml')).rejects.toThrow(/outside the repository/);

    symlinkSync(outside.path, join(folder.path, '.shared/out'));
    expect((await loadPath(folder.path)).problems).toEqual([
      expect.stringMatching(/^.shared\/out: The link leads out/),
    ]);
  });

  test('announces the Installation before it reads the rest', async () => {
    const announced: string[] = [];
    const stop = new AbortController();
    const files = Object.fromEntries(Array.from({ length: 300 }, (_, n) => [`a${n}.yaml`, configMapText(`a${n}`)]));
    const onInstallation = ({ name }: { name: string }) => {
      announced.push(name);
      setImmediate(() => stop.abort(new Error('Enough.')));
    };
    await expect(loadFiles(files, { onInstallation, signal: stop.signal })).rejects.toThrow('Enough.');
    expect(announced).toEqual(['prod']);
  });
});

describe('declarations', () => {
  test('report every problem at once, each with its place and a suggestion', async () => {
    const { problems } = await loadFiles({
      'installation.yaml': `apiVersion: trimtab.dev/v1
kind: Installation
metadata: {name: prod}
spec:
  mode: allnamespaces
  defaultNamespce: shop
  sync:
    interval: 60
`,
      'p.yaml': [
        { ...policy('a', 'deny', 'true'), kind: 'Polcy' },
        { ...policy('b', 'deny', 'true'), apiVersion: 'trimtab.io/v1' },
        { ...policy('c', 'deny', 'true'), spec: { efect: 'deny', when: 1.1 } },
      ],
    });
    expect(problems.toSorted()).toEqual([
      expect.stringMatching(/^installation.yaml:5:3: .*Did you mean "AllNamespaces"/),
      expect.stringMatching(/^installation.yaml:6:3: .*Did you mean "defaultNamespace"/),
      expect.stringMatching(/^installation.yaml:8:5: .*must be a duration/),
      expect.stringMatching(/^p.yaml:10:1: .*apiVersion must be trimtab.dev\/v1/),
      expect.stringMatching(/^p.yaml:24:3: .*Did you mean "effect"/),
      expect.stringMatching(/^p.yaml:25:3: .*must be a string, not a number. Put it in quotes/),
      expect.stringMatching(/^p.yaml:2:1: .*Did you mean "Policy"/),
    ]);
  });

  test('leave the kinds of other projects alone', async () => {
    const others = [manifest('kyverno.io/v1', 'Policy', 'a'), manifest('operator.tigera.io/v1', 'Installation', 'b')];
    expect((await loadFiles({ 'a.yaml': others })).names).toEqual(['a', 'b']);
  });
});

test('a comment in JSON is named, and so is a review that nothing can give', async () => {
  const { problems } = await loadFiles({ 'a.json': '// exported\n{\n"apiVersion": "v1"}' });
  expect(problems).toEqual([expect.stringMatching(/^a.json:1:1: Neither YAML nor JSON has such comments/)]);
  const { notices } = await loadFiles({
    'installation.yaml': installation('prod', { sync: { approval: 'reviewed' } }),
  });
  expect(notices).toEqual([expect.stringContaining('Without spec.review')]);
});

test('no damage to a Secret crashes the reader, goes unreported or is answered with its value', async () => {
  const secret =
    'apiVersion: v1\nkind: Secret\nmetadata:\n  name: a\nstringData:\n  a: hunter2\n  b: "hunter2"\n  c: |\n    hunter2\n';
  const piece = fc.constantFrom(...'\t\n :#&*!|>%@`"\'[]{},?-\\', '---\n', ': ', '<<: ', '!!', '- ', '\uFEFF');
  const edits = fc.array(fc.tuple(fc.nat(secret.length), fc.nat(2), piece), { minLength: 1, maxLength: 4 });
  const property = fc.asyncProperty(edits, async (changes) => {
    const text = changes.reduce((it, [at, cut, insert]) => it.slice(0, at) + insert + it.slice(at + cut), secret);
    const { manifests, problems, notices } = await readDocuments(text, 'a.yaml');
    expect(manifests.length + problems.length + notices.length).toBeGreaterThan(0);
    expect(JSON.stringify([problems, notices])).not.toContain('hunter');
    for (const { locate } of manifests) expect(locate(['stringData', 'b']).line).toBeGreaterThan(0);
  });
  await fc.assert(property, { seed: 10, numRuns: 5000 });
});
