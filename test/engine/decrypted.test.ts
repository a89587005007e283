import { expect, test, vi } from 'vitest';
import { serializePlan } from '../../src/applier/saved-plan.ts';
import { encrypt, key } from '../source/encrypting.ts';
import { useCluster } from '../support/cluster.ts';
import { configMap, deployment, policy } from '../support/manifests.ts';
import { createProject } from '../support/project.ts';

const cluster = useCluster();
vi.stubEnv('SOPS_AGE_KEY', key);

test("a controller's message about a decrypted value is withheld", async () => {
  const project = createProject(
    cluster,
    encrypt('app.yaml', deployment('web', { pod: { serviceAccountName: 'hunter2' } })),
  );
  const { results } = await project.tryApply({ wait: 'all', timeout: 2000 });
  expect(results.at(-1)).toMatchObject({ outcome: 'unhealthy' });
  expect(JSON.stringify(results)).not.toContain('hunter2');
});

test('a policy that fails over a deleted object does not quote it', async () => {
  const project = createProject(cluster, encrypt('app.yaml', configMap('settings', { password: 'hunter2' })));
  await project.apply();
  project.declare([policy('nosy', 'warn', "step.target.kind == 'ConfigMap' && {1: 2}[step.before.data.password] > 0")]);
  const plan = await project.plan();
  expect(plan.verdicts).toMatchObject([{ effect: 'deny' }]);
  expect(serializePlan(plan)).not.toContain('hunter2');
});

test('a value that a person brings back after it has left git stays hidden', async () => {
  const web = (value: string) => deployment('web', { container: { env: [{ name: 'PASSWORD', value }] } });
  const project = createProject(cluster, encrypt('app.yaml', web('hunter2')));
  await project.apply();
  project.declare([web('none')]);
  const plans = [await project.apply()];
  await project.kubectl('set', 'env', 'deployment/web', 'PASSWORD=hunter2');
  plans.push(await project.apply());
  expect(plans.map(({ steps }) => steps.length)).toEqual([1, 1]);
  expect(plans.map(serializePlan).join()).not.toContain('hunter2');
});
