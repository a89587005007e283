import { expect, test } from 'vitest';
import { policy } from '../support/manifests.ts';
import { createFolder } from '../support/repository.ts';
import { trimtab } from '../support/trimtab.ts';
import { defaults, installation, rule, webhook } from './fixtures.ts';

const hook = (name: string, more: object) =>
  webhook(name, { type: 'Validating', service: { namespace: 'shop', name: 'hook' }, ...more });
const shop = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop' } };

function validate(documents: object[]) {
  const files = { 'installation.yaml': installation('test', { targetNamespaces: ['shop'] }), 'hooks.yaml': documents };
  return trimtab(['validate', createFolder(files).path]);
}

test('validate reports each refusal that needs no cluster, with its place', async () => {
  const { stdout, exitCode } = await validate([
    shop,
    hook('all', { rules: [rule('*', 'configmaps')] }),
    hook('olm', { rules: [rule('operators.coreos.com', 'subscriptions')] }),
    hook('hooks', { rules: [rule('admissionregistration.k8s.io', 'MutatingWebhookConfiguration')] }),
    hook('pods', { rules: [rule('', 'pods')] }),
    hook('nodes', { rules: [rule('', 'nodes')] }),
    defaults('classes', { kinds: [{ apiVersion: 'storage.k8s.io/v1', kind: 'StorageClass' }], trackAuthors: true }),
  ]);
  const found = [...stdout.matchAll(/hooks\.yaml:\d+:\d+: \w+ (\w+) is denied by ([\w-]+)/g)];
  expect(found.map(([, name, by]) => `${name} ${by}`)).toEqual([
    'all webhook-on-all-groups',
    'olm webhook-on-olm',
    'hooks webhook-on-webhooks',
    'hooks webhook-beyond-scope',
    'pods webhook-locks-out-backend',
    'nodes webhook-beyond-scope',
    'classes webhook-beyond-scope',
  ]);
  expect(exitCode).toBe(4);
});

test('an error goes before a refusal in the exit status', async () => {
  const { stdout, exitCode } = await validate([hook('all', { rules: [rule('*', 'configmaps')] }), hook('idle', {})]);
  expect([exitCode, stdout]).toEqual([1, expect.stringContaining('2 problems')]);
});

test('validate leaves alone what a cluster or a replaced policy may admit', async () => {
  const result = await validate([
    hook('pods', { rules: [rule('', 'pods')] }),
    hook('orders', { rules: [{ ...rule('shop.example.com', 'orders'), scope: '*' }] }),
    hook('olm', { rules: [rule('operators.coreos.com', 'subscriptions')] }),
    policy('webhook-on-olm', 'warn', "'intercepts-olm' in step.risks"),
  ]);
  expect(result).toMatchObject({ exitCode: 0, stdout: expect.stringContaining('is valid') });
});
