import { expect, test } from 'vitest';
import { formatProblem } from '../../src/model/problem.ts';
import type { Departed } from '../../src/model/repository.ts';
import { configMap, manifest, secret } from '../support/manifests.ts';
import type { Contents } from '../support/repository.ts';
import { encrypt } from './encrypting.ts';
import { configMapText, loadFiles } from './loading.ts';

const web = { kind: 'ConfigMap', namespace: 'shop', name: 'web', file: 'web.yaml' };
const text = configMapText('web');

async function misnamed(files: Contents, departed: Departed = web) {
  const { repository } = await loadFiles(files);
  return (await repository.findMisnamed!([departed])).map(formatProblem);
}

test.each(['web.yam', 'web', 'web.txt', 'web.yaml.disabled', 'apps/site'])(
  'a manifest renamed to %s is found',
  async (name) => {
    expect(await misnamed({ [name]: text })).toEqual([
      expect.stringMatching(`^${name}: .*ConfigMap shop/web would be removed.*trimtabignore`),
    ]);
  },
);

test('also in UTF-16, or with its names encrypted', async () => {
  expect(await misnamed({ web: Buffer.from(`\uFEFF${text}`, 'utf16le') })).toHaveLength(1);
  expect(await misnamed({ web: encrypt('web.yaml', secret('web', { k: 'v' })) })).toHaveLength(1);
});

test('backups, templates, docs and pictures keep nothing from being removed', async () => {
  const beside = {
    'README.md': `Write this:\n\n\`\`\`yaml\n${text}\`\`\`\n`,
    'web.yaml.tmpl': configMapText('{{ .name }}'),
    'other.txt': configMapText('other'),
    'logo.png': Buffer.from([137, 80, 0, 255]),
    'kustomization.yaml.tmpl': 'resources: [web.yaml]',
    'old/web.yam': text,
    '.trimtabignore': 'old/',
  };
  expect(await misnamed(beside)).toEqual([]);
  expect(await misnamed({ ...beside, 'web.yaml': configMap('new'), 'web.yaml~': text, 'copies/a': text })).toEqual([]);
});

test('a renamed declaration is found, and its backup is not', async () => {
  const chart = JSON.stringify(manifest('trimtab.dev/v1', 'HelmChart', 'web', { spec: { chart: 'charts/web' } }));
  const departed = { kind: 'HelmChart', name: 'web' };
  expect(await misnamed({ charts: chart }, departed)).toHaveLength(1);
  expect(await misnamed({ 'charts.yaml': configMap('a'), 'charts.yaml.orig': chart }, departed)).toEqual([]);
});

test('a renamed kustomization is found', async () => {
  const files = { 'app/kustomization.yam': 'namePrefix: x-\nresources: [web.yaml]', 'app/web.yaml': text };
  expect(await misnamed(files, { ...web, name: 'x-web', file: 'app/web.yaml' })).toHaveLength(1);
  expect(await misnamed(files)).toEqual([]);
});

test("a manifest that a new Chart.yaml hides is found, and a chart's own object is not", async () => {
  const files = { 'app/Chart.yaml': 'name: app', 'app/web.yaml': text, 'app/templates/web.yaml': text };
  expect(await misnamed(files, { ...web, file: 'app/web.yaml' })).toEqual([
    expect.stringMatching(/^app.web.yaml: A chart/),
  ]);
  expect(await misnamed(files, { ...web, file: 'app/templates/web.yaml' })).toEqual([]);
});

test('a misspelt ending gets a notice at once', async () => {
  const { notices } = await loadFiles({ 'a.yam': text, 'b.ymal': text, 'c.xml': '<a/>', 'd.yaml.bak': text });
  expect(notices).toEqual(
    ['a.yam', 'b.ymal'].map((name) => `${name}: Skipped: only .yaml, .yml and .json files are read.`),
  );
});
