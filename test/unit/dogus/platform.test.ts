import { describe, expect, test } from 'vitest';
import { HealthChecker } from '../../../src/health/checker.ts';
import { ConfigDocument } from '../../../src/modules/dogus/config/document.ts';
import { fromBlueprint } from '../../../src/modules/dogus/import/from-blueprint.ts';
import { pathsOf } from '../../../src/modules/dogus/routing/paths.ts';
import { applyDeclared } from '../../../src/modules/dogus/tasks/configure.ts';
import { modules } from '../../../src/modules/index.ts';
import { manifest } from '../../support/manifests.ts';

test.each([
  ['is absent', '{}', [], 'new'],
  ['appeared after the plan', 'password: theirs', [], 'theirs'],
  ['has left the declaration', 'password: declared', ['password'], 'declared'],
])('a password that %s', (_, text, keys, expected) => {
  const document = new ConfigDocument(text, 'test');
  applyDeclared(document, { keys }, new Map(), { passwords: ['password'] }, () => 'new');
  expect(document.entries().get('password')).toBe(expected);
});

test.each([
  [{ location: '/a/', pass: '/a' }, '/a/x', '/a/x'],
  [{ location: '/v2', pass: '/a/docker/v2/' }, '/v2/', '/a/docker/v2/'],
  [{ location: '/a.b', pass: '/' }, '/a.b/x', '/x'],
  [{ location: '/a.b', pass: '/' }, '/aXb/x', '/aXb/x'],
  [{ location: '/', pass: '/a' }, '/x', '/a/x'],
  [{ location: '/a', pass: '/a', rewrite: `'{"pattern": "ui", "rewrite": ""}'` }, '/ui/x', '/x'],
])('the route %j takes %s to %s', (route, asked, expected) => {
  const { regex } = pathsOf('a', [{ name: 'a', port: 80, ...route }])[0]!;
  expect(regex ? asked.replace(new RegExp(regex.pattern), regex.replacement) : asked).toBe(expected);
});

test.each([
  [undefined, 'progressing'],
  [{ status: 'tryToInstall' }, 'progressing'],
  [{ status: 'installed', health: 'available', installedVersion: '1.0.0' }, 'progressing'],
  [{ status: 'installed', health: 'unavailable', installedVersion: '2.0.0' }, 'progressing'],
  [{ status: 'installed', health: 'available', installedVersion: '2.0.0' }, 'healthy'],
])('a Component with the status %j is %s', async (status, state) => {
  const component = manifest('k8s.cloudogu.com/v1', 'Component', 'a', { spec: { version: '2.0.0' }, status });
  expect(await new HealthChecker({ modules }).healthOf(component)).toMatchObject({ state });
});

describe('importing a Blueprint', () => {
  const secretRef = { name: 'login', key: 'password' };
  const blueprint = {
    dogus: [
      { name: 'official/ldap', version: '1-1', platformConfig: { resource: { minVolumeSize: '5Gi' } } },
      { name: 'official/scm', version: '1-1' },
      { name: 'official/wiki', version: '1-1' },
      { name: 'official/old', absent: true },
    ],
    config: {
      global: [{ key: 'fqdn', value: 'ces.test' }],
      dogus: {
        ldap: [
          { key: 'admin_password', sensitive: true, secretRef },
          { key: 'rootpwd', sensitive: true, value: 'hunter2' },
          { key: 'gone', absent: true },
        ],
      },
    },
  };
  const spec = { blueprint, blueprintMask: { crRef: { name: 'site' } } };
  const object = manifest('k8s.cloudogu.com/v3', 'Blueprint', 'b', { spec });

  test('applies its mask, purges nothing, and names what it leaves out', () => {
    const dogus = [
      { name: 'premium/scm', version: '2-1' },
      { name: 'official/wiki', absent: true },
    ];
    const mask = manifest('k8s.cloudogu.com/v3', 'BlueprintMask', 'site', { spec: { dogus } });
    const imported = fromBlueprint(object, [mask], 'ecosystem');
    expect(imported.spec).toEqual({
      namespace: 'ecosystem',
      registry: expect.anything(),
      globalConfig: { fqdn: 'ces.test' },
      dogus: {
        ldap: {
          version: '1-1',
          sensitiveConfig: { admin_password: { secretRef } },
          resources: { minDataVolumeSize: '5Gi' },
        },
        scm: { name: 'premium/scm', version: '2-1' },
      },
    });
    expect(imported.notes.map((note) => note.split(' ')[0])).toEqual(['rootpwd', 'gone', 'wiki', 'old']);
    expect(JSON.stringify(imported)).not.toContain('hunter2');
  });

  test('refuses to go on without its mask', () => {
    expect(() => fromBlueprint(object, [], 'ecosystem')).toThrow('BlueprintMask site');
  });
});
