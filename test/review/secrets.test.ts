import { beforeAll, describe, expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { configMap, manifest, secret } from '../support/manifests.ts';
import type { Contents } from '../support/repository.ts';

import { encrypted, listener, password, scene, sealed } from './proposals.ts';

describe('no decrypted value', () => {
  test('a changed secret is reviewed by its key, and passes the gate', async () => {
    const { propose, afterMerge } = await scene({
      'db.yaml': await sealed(secret('db', { password: 'older', user: 'app' })),
    });
    const { markdown, shown } = await propose({
      'db.yaml': await sealed(secret('db', { password, user: 'app' })),
      'whole.yaml': await encrypted(configMap('whole', { password })),
    });
    expect(markdown).toMatch(/\+ +password: \(secret, new value\)/);
    expect(shown.steps).toEqual(await afterMerge());
  });

  test('when an encrypted object is replaced by a plain one', async () => {
    const { propose } = await scene({ 'settings.yaml': await sealed(configMap('settings', { password })) });
    expect((await propose({ 'settings.yaml': configMap('settings', { password: 'plain' }) })).markdown).toContain(
      '(secret, old value)',
    );
  });

  test("when a Defaults' condition asks about it", async () => {
    const { propose } = await scene({ 'settings.yaml': await sealed(configMap('settings', { password })) });
    const when = 'has(object.data.password) && object.data.password.startsWith("corr")';
    const spec = { kinds: [{ apiVersion: 'v1', kind: 'ConfigMap' }], rules: [{ when, defaults: { immutable: true } }] };
    const { markdown } = await propose({ 'new.yaml': manifest('trimtab.dev/v1', 'Defaults', 'asks', { spec }) });
    expect(markdown).toContain('which affect 0 of');
  });

  describe('when Kustomize moves it', () => {
    const resources = ['trimtab.yaml', 'app.yaml', 'db.yaml'];
    const copyTo = (select: object, path: string) => ({
      source: { kind: 'Secret', name: 'db', fieldPath: 'stringData.password' },
      targets: [{ select, fieldPaths: [path], options: { create: true } }],
    });
    const toApp = (path: string) => copyTo({ kind: 'ConfigMap', name: 'app' }, path);
    let its: Awaited<ReturnType<typeof scene>>;
    let db: string;
    beforeAll(async () => {
      db = await sealed(secret('db', { password }));
      its = await scene({ 'db.yaml': db, 'kustomization.yaml': { resources, replacements: [toApp('data.known')] } });
    });

    test.each(['data.copy', 'metadata.labels.copy', 'metadata.annotations.[trimtab.dev/depends-on]', 'metadata.name'])(
      'to %s',
      async (path) => {
        const { markdown } = await its.propose({ 'kustomization.yaml': { resources, replacements: [toApp(path)] } });
        expect(markdown).toMatch(path === 'metadata.name' ? /1 error/ : /An encrypted value is copied/);
        expect(markdown).not.toContain('No key');
      },
    );

    test('into the address of a chart, which would be sent it', async () => {
      const { heard, url } = await listener();
      const chart = manifest('trimtab.dev/v1', 'HelmChart', 'web', {
        spec: { repository: url, chart: 'web', version: '1.0.0' },
      });
      const replacements = [copyTo({ kind: 'HelmChart' }, 'spec.chart')];
      const { verdict } = await its.propose({
        'chart.yaml': chart,
        'kustomization.yaml': { resources: [...resources, 'chart.yaml'], replacements },
      });
      expect([verdict, heard]).toEqual(['error', []]);
    });

    test.each([(text: string) => text, (text: string) => `x-${text}`])(
      'or it is pasted into the name in another encrypted file',
      async (spell) => {
        const file = parse(
          await encrypted(configMap('placeholder'), '--mac-only-encrypted', '--encrypted-regex=^data$'),
        );
        file.metadata.name = spell(parse(db).stringData.password);
        for (const order of [
          ['paste.yaml', ...resources],
          [...resources, 'paste.yaml'],
        ]) {
          expect(
            (await its.propose({ 'paste.yaml': stringify(file), 'kustomization.yaml': { resources: order } })).verdict,
          ).toBe('error');
        }
      },
    );

    test('a Secret may take it, and the base branch may go on copying a new value', async () => {
      const replacements = [toApp('data.known'), copyTo({ kind: 'Secret', name: 'second' }, 'stringData.key')];
      const { headline, shown } = await its.propose({
        'db.yaml': await sealed(secret('db', { password: `${password}-2` })),
        'second.yaml': secret('second', { key: '' }),
        'kustomization.yaml': { resources: [...resources, 'second.yaml'], replacements },
      });
      expect(headline).toBe('1 to create, 2 to update.');
      expect(shown.steps).toEqual(await its.afterMerge());
    });
  });

  describe('when a chart gets it', () => {
    const release = (values: object = {}, name = 'web') =>
      manifest('trimtab.dev/v1', 'HelmChart', name, {
        spec: { chart: 'charts/web', valuesFiles: ['secrets.yaml'], values },
      });
    const template = (name: string) => `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n`;
    let its: Awaited<ReturnType<typeof scene>>;
    beforeAll(async () => {
      its = await scene({
        'web.yaml': release({ name: 'plain' }),
        'secrets.yaml': await encrypted({ password }),
        'charts/web/Chart.yaml': { apiVersion: 'v2', name: 'web', version: '1.0.0' },
        'charts/web/templates/named.yaml': template('{{ tpl .Values.name . }}'),
        'charts/web/templates/secret.yaml':
          'apiVersion: v1\nkind: Secret\nmetadata:\n  name: {{ .Release.Name }}\nstringData:\n  password: {{ .Values.password }}\n',
      });
    });

    test.each<[string, Contents]>([
      ['a name', { 'charts/web/templates/new.yaml': template('{{ .Values.password }}') }],
      ['a key', { 'charts/web/templates/new.yaml': `${template('new')}data:\n  {{ .Values.password | upper }}: x\n` }],
      ['an error', { 'charts/web/templates/new.yaml': '{{ fail .Values.password }}' }],
      [
        'a condition',
        { 'charts/web/templates/new.yaml': `{{ if hasPrefix "corr" .Values.password }}\n${template('told')}{{ end }}` },
      ],
      ['a value that is a template', { 'web.yaml': release({ name: '{{ .Values.password }}' }) }],
      ['a second release', { 'second.yaml': release({ name: '{{ .Values.password }}' }, 'second') }],
    ])('for %s, it gets a stand-in', async (_, change) => {
      const { markdown } = await its.propose(change);
      expect(markdown).toContain('rendered with stand-ins');
      expect(markdown).not.toContain('told');
    });

    test("the base branch's templates get the real one", async () => {
      const { markdown, shown } = await its.propose({
        'web.yaml': release({ name: 'renamed' }),
        'secrets.yaml': await encrypted({ password: `${password}-2` }),
      });
      expect(markdown).not.toContain('stand-ins');
      expect(shown.steps).toEqual(await its.afterMerge());
    });
  });
});
