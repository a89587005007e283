import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, afterEach, beforeAll, expect, test, vi } from 'vitest';
import { agentLabel } from '../../src/model/agent.ts';
import { pinnedProgramPath } from '../../src/programs/index.ts';
import { ComputeStandIn } from '../../src/sandbox/compute/index.ts';
import { type Gitea, type GiteaUser, startGitea } from '../support/gitea.ts';
import { configMap, manifest } from '../support/manifests.ts';
import { agentImage, busyboxImage, type NodeCluster, startNodeCluster } from '../support/node-cluster.ts';
import { addBusybox } from '../support/node-cluster-image.ts';
import { createFolder, createRepository } from '../support/repository.ts';
import { trimtab } from '../support/trimtab.ts';

// The manual from its start, as one story: each test goes on from the one before.

let node: NodeCluster;
let gitea: Gitea;
let compute: ComputeStandIn;
let owner: GiteaUser;
let bot: GiteaUser;
/** Gitea's address for pods. */
let forge: string;
/** A second person's clone, for the pull requests. */
const repository = createRepository();
const api = '/repos/owner/platform';
const patiently = { timeout: 90_000, interval: 250 };
const fromPods = async (url: string) => `http://${await node.expose(Number(new URL(url).port))}`;
const inHome = (...args: string[]) => node.kubectl('--namespace=trimtab-system', ...args);

beforeAll(async () => {
  await Promise.all([
    startNodeCluster().then((started) => (node = started)),
    startGitea().then((started) => (gitea = started)),
    ComputeStandIn.start().then((started) => (compute = started)),
  ]);
  await node.loadAgentImage({ kustomize: await pinnedProgramPath('kustomize') }, { url: await fromPods(compute.url) });
  compute.resources.addSecurityPolicy({ project: 'acme', region: 'europe-west1', name: 'edge' });
  compute.resources.addInstance({ project: 'acme', zone: 'europe-west1-b', name: 'node-1' });
  await node.kubectl('patch', 'node', 'node-1', '-p', '{"spec": {"providerID": "gce://acme/europe-west1-b/node-1"}}');
  forge = await fromPods(gitea.url);
  owner = await gitea.addUser('owner');
  bot = await gitea.addUser('bot', ['write:repository', 'write:issue', 'read:user']);
  await owner.call('POST', '/user/repos', { name: 'platform', private: true, default_branch: 'main' });
  await owner.call('PUT', `${api}/collaborators/bot`, { permission: 'write' });
  repository.git('remote', 'add', 'origin', owner.remote('owner/platform'));
});
afterAll(() => Promise.all([node?.stop(), gitea?.stop(), compute?.stop()]));

afterEach(async ({ task }) => {
  if (task.result?.state === 'fail')
    console.error(await inHome('logs', '-l', agentLabel, '--prefix', '--tail=50', '--ignore-errors'));
});

async function run(...args: string[]) {
  const env = { TRIMTAB_COMPUTE_ENDPOINT: compute.url };
  const { exitCode, stdout, stderr } = await trimtab(args, { cluster: node, cwd: repository.path, env });
  expect(exitCode, stdout + stderr).toBe(0);
  return stdout;
}

const install = () => run('install', 'clusters/prod', '--yes');
const status = async () => (await trimtab(['status'], { cluster: node })).stdout;
const createSecret = (name: string) => inHome('create', 'secret', 'generic', name, `--from-literal=token=${bot.token}`);

function edit(file: string, from: string | RegExp, to: string) {
  expect(repository.read(file)).toMatch(from);
  repository.write({ [file]: repository.read(file).replace(from, to) });
}

async function propose(branch: string) {
  repository.commit();
  repository.git('push', '--quiet', 'origin', `HEAD:refs/heads/${branch}`);
  const request = { base: 'main', head: branch, title: branch };
  const { number } = await vi.waitFor(() => owner.call('POST', `${api}/pulls`, request), patiently);
  return {
    comment: async () => (await owner.call('GET', `${api}/issues/${number}/comments`))[0]?.body ?? '',
    async merge() {
      await vi.waitFor(() => owner.call('POST', `${api}/pulls/${number}/merge`, { Do: 'merge' }), patiently);
      repository.git('pull', '--quiet', '--ff-only', 'origin', 'main');
    },
  };
}

const tag = (from: string, to: string) => node.run('ctr', ['--namespace=k8s.io', 'images', 'tag', from, to]);
const installationFile = 'clusters/prod/installation.yaml';

test("the README's walkthrough leads from init to a comment in at most six commands", async () => {
  const readme = readFileSync(new URL('../../README.md', import.meta.url), 'utf8');
  const commands = /## Your first cluster.*?```sh\n(.*?)\n```/s.exec(readme)![1]!.split('\n');
  expect(commands.length).toBeLessThanOrEqual(6);

  const home = createFolder({
    'token.txt': `${bot.token}\n`,
    // Pods know the forge under another address than this machine does.
    gitconfig: `[user]\nname = Owner\nemail = owner@example.com\n[url "${owner.remote('owner/platform')}"]\npushInsteadOf = ${forge}/owner/platform\n`,
  });
  const script = commands
    .join('\n')
    .replace('https://github.com/acme/platform', `${forge}/owner/platform --provider gitea`)
    .replace('registry.example.com/trimtab:1', agentImage)
    .replace('trimtab install', '$& --yes');
  for (const [program, ...args] of script.split('\n').map((line) => line.replaceAll('"', '').split(' '))) {
    const options = { cwd: home.path, env: { GIT_CONFIG_GLOBAL: join(home.path, 'gitconfig') } };
    if (program === 'git') await execa('git', args, options);
    else expect(await trimtab(args, { cluster: node, ...options })).toMatchObject({ exitCode: 0 });
    if (args[0] === 'init')
      await tag(busyboxImage, `docker.io/${/image: (\S+)/.exec(home.read('platform/base/hello.yaml'))![1]}`);
  }
  expect(await run('status', '--wait')).toMatch(/synced.*healthy; \d objects/s);

  repository.git('fetch', '--quiet', 'origin', 'main');
  repository.git('reset', '--quiet', '--hard', 'FETCH_HEAD');
  edit(installationFile, 'approval: auto', 'approval: reviewed');
  edit(installationFile, 'interval: 1m', 'interval: 2s');
  edit(installationFile, 'interval: 15s', 'interval: 1s');
  const pull = await propose('stricter');
  await expect.poll(pull.comment, patiently).toMatch(/1 to update.*\+ +approval: reviewed/s);
  await pull.merge();
  await expect.poll(pull.comment, patiently).toContain('`prod`: Applied.');
});

test('the status says why nothing is reviewed', async () => {
  await inHome('delete', 'secret', 'forge');
  await expect.poll(status, patiently).toContain('The Secret trimtab-system/forge, for the forge, does not exist.');
  await run('status', '--wait');
  await createSecret('forge');
  await expect.poll(status, patiently).toMatch(/^(?!.*forge).*synced/s);
});

test('the agent upgrades itself through a pull request, and outlives an image that crashes', async () => {
  const [crashing, next] = [agentImage.replace(/:.*/, ':crashing'), agentImage.replace(/:.*/, ':next')];
  const { path: root } = createFolder();
  await addBusybox(root);
  await Promise.all([node.loadImage(crashing, root, { User: '65532', Entrypoint: ['false'] }), tag(agentImage, next)]);
  edit(installationFile, agentImage, crashing);
  const bad = await propose('crashing');
  await expect.poll(bad.comment, patiently).toContain('the old pods of the agent stay');
  await bad.merge();
  await expect.poll(status, patiently).toMatch(/Deployment trimtab-system\/trimtab-prod: failed/);
  expect(await status()).toContain(agentImage);

  // OpenShift's admission gives pods an id from the namespace's range. The tests below run under it too.
  const securityContext = { runAsUser: 1000680000, fsGroup: 1000680000 };
  await inHome(
    'patch',
    'deployment/trimtab-prod',
    '-p',
    JSON.stringify({ spec: { template: { spec: { securityContext } } } }),
  );
  edit(installationFile, crashing, next);
  const good = await propose('next');
  await expect.poll(good.comment, patiently).toContain(next);
  await good.merge();
  await expect.poll(status, patiently).toMatch(new RegExp(`^(?=.*${next})(?=.*synced)(?!.*failed)`, 's'));
  await expect.poll(good.comment, patiently).toContain('`prod`: Applied.');
  expect(await inHome('exec', 'deployment/trimtab-prod', '--', 'id', '-u')).toBe('1000680000');
});

test('a pod reviews a pull request, and applies it after the merge', async () => {
  edit('clusters/prod/kustomization.yaml', 'count: 2', 'count: 3');
  const pull = await propose('more-replicas');
  await expect.poll(pull.comment, patiently).toMatch(/1 to update.*- +replicas: 2\n\+ +replicas: 3/s);
  await pull.merge();
  await expect.poll(pull.comment, patiently).toContain('`prod`: Applied.');
  expect(await node.kubectl('-n', 'hello-prod', 'get', 'deployment', 'hello')).toContain('3/3');
});

test('a pull request with new kinds asks for rights, and its NodePolicy then protects the node', async () => {
  const securityPolicy = 'projects/acme/regions/europe-west1/securityPolicies/edge';
  const attached = () => JSON.stringify([...compute.resources.instances.values()]);
  edit('clusters/prod/kustomization.yaml', '- ../../base', '- ../../base\n  - armor.yaml');
  const armor = manifest('trimtab.dev/v1', 'NodePolicy', 'all', { spec: { allNodes: true, securityPolicy } });
  repository.write({ 'clusters/prod/armor.yaml': [armor, configMap('notes')] });
  const pull = await propose('armor');
  await expect.poll(pull.comment, patiently).toMatch(/lacks rights.*trimtab install/);
  await install();
  await expect.poll(pull.comment, patiently).toMatch(/\*\*3 to create\.\*\*.*Cloud changes.*attach edge/s);
  expect(attached()).not.toContain(securityPolicy);

  await pull.merge();
  await expect.poll(pull.comment, patiently).toContain('`prod`: Applied.');
  expect(attached()).toContain(securityPolicy);
  await expect.poll(status, patiently).toContain('NodePolicy all: healthy: 1 of 1');
});
