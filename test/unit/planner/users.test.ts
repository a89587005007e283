import { expect, test } from 'vitest';
import { keyOf, refOf } from '../../../src/model/object.ts';
import { usersOfWrites } from '../../../src/planner/risks/users.ts';
import { configMap, deployment, inNamespace, job, widget } from '../../support/manifests.ts';

const container = { envFrom: [{ configMapRef: { name: 'settings' } }] };
const desired = [
  inNamespace('other', deployment('elsewhere', { container })),
  ...[
    deployment('web', { container }),
    deployment('new', { container }),
    deployment('settings'),
    job('migrate', { container }),
    widget('example.test', 'db', { configMapRef: { name: 'settings' } }),
  ].map((object) => inNamespace('shop', object)),
].map((object) => ({
  id: keyOf(refOf(object)),
  key: keyOf(refOf(object)),
  ref: refOf(object),
  json: JSON.stringify(object),
}));
const inventory = new Map(desired.filter(({ ref }) => ref.name !== 'new').map(({ key }) => [key, { uid: key }]));

const usersFor = (cause: string) => {
  const target = refOf(inNamespace('shop', configMap('settings')));
  const step = { id: 'settings', target, cause, operation: { type: 'apply' } };
  return usersOfWrites({ state: { inventory } } as any, [{ step } as any], desired as any).get('settings');
};

test('the users of a change are the running objects that refer to it, and a repair has none', () => {
  expect(usersFor('repository')).toEqual(['Deployment.apps/shop/web', 'Widget.example.test/shop/db']);
  expect(usersFor('drift')).toBeUndefined();
});
