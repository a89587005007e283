import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { useCluster } from '../support/cluster.ts';
import { claim, configMap, installation, job, manifest } from '../support/manifests.ts';
import { createFolder, createRepository } from '../support/repository.ts';
import { trimtab } from '../support/trimtab.ts';
import { scene } from './scene.ts';

const cluster = useCluster({ controllers: false });
const install = (cwd: string, ...flags: string[]) => trimtab(['install', '--yes', '--new', ...flags], { cluster, cwd });
const podOf = async (name: string) =>
  (
    await cluster.client.get<any>({
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      namespace: name,
      name: `trimtab-${name}`,
    })
  ).spec.template;
const can = (name: string, ...what: string[]) =>
  cluster
    .kubectl('auth', 'can-i', `--as=system:serviceaccount:${name}:trimtab-${name}`, `-n=${name}`, ...what)
    .catch(() => 'no');

test("install keeps what it is not told to change, shows its diff, and revokes no other pull request's rights", async () => {
  const { repository, start, reaches, push } = await scene(cluster, 'again', { 'app.yaml': configMap('app') });
  const { path } = repository;
  await install(path, `--repo=${path}`, '--branch=main', '--image=example.test/a:1', '--memory-limit=2Gi', '--no-wait');
  await start();
  await reaches({ sync: 'synced' });

  const upgrade = await install(path, '--image=example.test/a:2', '--timeout=300ms');
  expect(upgrade.stdout.match(/^ {6}[-+] .*/gm)).toEqual([
    expect.stringMatching(/- +image: \S+a:1/),
    expect.stringMatching(/\+ +image: \S+a:2/),
  ]);
  expect(upgrade).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('The agent has not come up.') });
  expect(upgrade.stdout).not.toContain('Installed');
  expect((await podOf('again')).spec.containers).toMatchObject([
    { args: expect.arrayContaining(['--branch=main']), resources: { limits: { memory: '2Gi' } } },
  ]);

  for (const [branch, object] of Object.entries({ claims: claim('data'), jobs: job('once') })) {
    repository.git('checkout', '--quiet', '-b', branch, 'main');
    repository.commit({ [`${branch}.yaml`]: object });
    expect((await install(path, '--no-wait')).stdout).toMatch(/Its rights:\n {2}\+ create, /);
  }
  repository.git('checkout', '--quiet', 'main');
  expect((await install(path, '--no-wait')).stdout).toContain('The agent: unchanged.\nIts rights: unchanged.');
  const rights = () => Promise.all([can('again', 'create', 'pvc'), can('again', 'create', 'jobs')]);
  expect(await rights()).toEqual(['yes', 'yes']);

  repository.git('merge', '--quiet', 'jobs');
  await reaches({ head: await push({ 'jobs.yaml': '' }), sync: 'synced' });
  expect((await install(path, '--no-wait')).stdout).toMatch(/Its rights:\n {2}- create, .* jobs.batch in again/);
  await expect.poll(rights).toEqual(['yes', 'no']);

  const beside = createRepository({ 'a.yaml': installation('beside', { mode: 'OwnNamespace', namespace: 'again' }) });
  const flags = [`--repo=${beside.path}`, '--image=example.test/a:1', '--no-wait'];
  expect(await install(beside.path, ...flags)).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining("read each other's Secrets"),
  });
  expect(await install(beside.path, ...flags, '--share-namespace')).toMatchObject({ exitCode: 0 });
});

test('the agent applies spec.agent to itself, and never gains a right by it', async () => {
  const agent = { image: 'example.test/a:1', nodeSelector: { pool: 'system' } };
  const spec = { mode: 'SingleNamespace', targetNamespaces: ['default'], agent };
  const { repository, declare, start, reaches, push, run } = await scene(
    cluster,
    'self',
    { 'app.yaml': configMap('app') },
    spec,
  );
  expect(await install(repository.path, `--repo=${repository.path}`, '--no-wait')).toMatchObject({ exitCode: 0 });
  expect((await install(repository.path, '--image=example.test/a:9')).stderr).toContain('Change it in git');
  await start({ kubeconfig: await cluster.kubeconfigForAccount('self', 'trimtab-self') });
  await reaches({ sync: 'synced', reports: [{ kind: 'Deployment', state: 'progressing' }] });
  expect((await run('status')).stdout).toMatch(/^Version +\d+\.\d+/m);

  await reaches({ revision: await push(declare({ agent: { image: 'example.test/a:2' } })), sync: 'synced' });
  expect((await podOf('self')).spec).toMatchObject({ containers: [{ image: 'example.test/a:2' }] });
  expect((await podOf('self')).spec.nodeSelector).toBeUndefined();
  await reaches({ revision: await push(declare({ agent: { podAnnotations: { a: 'b' } } })), sync: 'synced' });
  expect(await podOf('self')).toMatchObject({
    metadata: { annotations: { a: 'b' } },
    spec: { containers: [{ image: 'example.test/a:2' }] },
  });

  for (const loosening of [{ image: 'elsewhere.test/a:2' }, { serviceAccountAnnotations: { role: 'admin' } }]) {
    const revision = await push(declare({ agent: loosening }));
    await reaches({ pending: { revision, held: [{ policy: 'loosened-safeguard' }] } });
  }
  const binding = manifest('rbac.authorization.k8s.io/v1', 'RoleBinding', 'more', {
    roleRef: { kind: 'ClusterRole', name: 'admin' },
    subjects: [{ kind: 'ServiceAccount', namespace: 'self', name: 'trimtab-self' }],
  });
  repository.write({ 'more.yaml': binding });
  expect(await trimtab(['plan', repository.path], { cluster })).toMatchObject({
    exitCode: 4,
    stdout: expect.stringContaining('denied by agent-rights'),
  });

  await push({ ...declare({ agent: { rights: 'scope' } }), 'more.yaml': '' });
  await reaches({ errors: [{ area: 'rights' }] });
  expect(await can('self', 'create', 'jobs', '-n=default')).toBe('no');
  await install(repository.path, '--no-wait');
  await reaches({ revision: await push({ 'job.yaml': job('once') }), errors: [], objects: 4 });
  expect(await can('self', 'create', 'jobs', '-n=kube-system')).toBe('no');
  await reaches({ revision: await push(declare({ agent: undefined })), errors: [], objects: 2 });
  expect((await podOf('self')).spec.containers[0].image).toBe('example.test/a:2');
});

test('status --all has a row for each installation, and for a cluster that does not answer', async () => {
  let connections = 0;
  const silent = createServer(() => connections++).listen(0, '127.0.0.1');
  await once(silent, 'listening');
  onTestFinished(() => void silent.close());
  const config = parse(readFileSync(cluster.kubeconfig, 'utf8'));
  const server = `https://127.0.0.1:${(silent.address() as AddressInfo).port}`;
  config.clusters.push({ name: 'silent', cluster: { server } });
  config.contexts = [
    { name: 'a-silent', context: { cluster: 'silent' } },
    { ...config.contexts[0], name: 'b' },
  ];
  const kubeconfig = `${createFolder({ config: JSON.stringify(config) }).path}/config`;
  const status = (...flags: string[]) =>
    trimtab(['status', '--all', '--installation=self', '--timeout=3s', ...flags], { cluster: { kubeconfig } });
  const [text, json] = await Promise.all([status(), status('--format=json')]);
  expect(text.stdout).toMatch(
    /^CONTEXT.*\nb +self .*No agent is running.*\na-silent +- +- +unreachable .*No answer within 3 s/,
  );
  expect(JSON.parse(json.stdout)).toMatchObject([
    { context: 'a-silent', error: expect.any(String) },
    { context: 'b', installation: 'self', sync: expect.any(String) },
  ]);
  // Each command sent discovery's three requests once, and did not stay to repeat them.
  expect(connections).toBeLessThanOrEqual(6);
});
