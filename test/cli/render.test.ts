import { expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { encrypt, key } from '../source/encrypting.ts';
import { configMap, deployment, installation, manifest, namespace, secret } from '../support/manifests.ts';
import { createFolder } from '../support/repository.ts';
import { trimtab } from '../support/trimtab.ts';

const helmChart = (name: string, spec: object) => manifest('trimtab.dev/v1', 'HelmChart', name, { spec });
const files = {
  'installation.yaml': installation('shop', { defaultNamespace: 'shop' }),
  'app.yaml': [namespace('shop'), deployment('web'), secret('plain', { password: 'hunter2' })],
  'words.yaml': 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: words}\ndata: {answer: "yes", mode: "0644"}\n',
  'sealed.yaml': encrypt('sealed.yaml', configMap('sealed', { token: 'hunter3' }), ['--encrypted-regex', '^data$']),
  'chart/Chart.yaml': { apiVersion: 'v2', name: 'local', version: '1.0.0' },
  'chart/templates/all.yaml': [configMap('charted', { size: 's{{ .Values.size }}' }), secret('made', { a: 'hunter4' })],
  'local.yaml': helmChart('local', { chart: 'chart', values: { size: 3 } }),
};

async function render(more: object, ...args: string[]) {
  const { path } = createFolder({ ...files, ...more });
  const result = await trimtab(['render', path, ...args], { env: { SOPS_AGE_KEY: key } });
  const objects = parseAllDocuments(result.stdout, { version: '1.1' }).map((document) => document.toJS());
  return { ...result, objects, byName: Object.fromEntries(objects.map((one) => [one.metadata.name, one])) };
}

test('render prints manifests and charts with no cluster, and no secret value', async () => {
  const { exitCode, stdout, stderr, byName } = await render({});
  expect({ exitCode, stderr }).toEqual({ exitCode: 0, stderr: '' });
  expect(Object.keys(byName).sort()).toEqual(['charted', 'made', 'plain', 'sealed', 'shop', 'web', 'words']);
  expect(stdout).not.toContain('hunter');
  expect(stdout).toContain('# Source: app.yaml:');
  expect(byName.web).toEqual({ ...deployment('web'), metadata: { name: 'web', namespace: 'shop' } });
  expect(byName.shop).toEqual(namespace('shop'));
  expect(byName.words.data).toEqual({ answer: 'yes', mode: '0644' });
  expect(byName.charted.data).toEqual({ size: 's3' });
  expect(byName.plain.stringData).toEqual({ password: '(secret)' });
});

test('--offline names what it leaves out, --only selects, and a problem prints nothing', async () => {
  const far = { 'far.yaml': helmChart('far', { repository: 'http://127.0.0.1:1', chart: 'far', version: '1.0.0' }) };
  const offline = await render(far, '--offline', '--only', 'kind=Deployment', '--only', 'module=charts,kind=ConfigMap');
  expect(offline).toMatchObject({ exitCode: 0, stderr: expect.stringMatching(/HelmChart far: It was not rendered/) });
  expect(Object.keys(offline.byName)).toEqual(['web', 'charted']);
  const broken = await render({ 'broken.yaml': 'kind: [' });
  expect(broken).toMatchObject({ exitCode: 1, stdout: '', stderr: expect.stringContaining('error: broken.yaml:') });
});
