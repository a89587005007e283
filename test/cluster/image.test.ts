import { cp, mkdir, mkdtemp, rename, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { thisPlatform } from '../../src/programs/catalog.ts';
import { pinnedProgramPath } from '../../src/programs/index.ts';
import { configMap, installation } from '../support/manifests.ts';
import { type NodeCluster, startNodeCluster } from '../support/node-cluster.ts';
import { addBusybox, addProgram, writeImageArchive } from '../support/node-cluster-image.ts';
import { type Registry, startRegistry } from '../support/registry.ts';
import { createRepository } from '../support/repository.ts';
import { scratchFolder } from '../support/scratch.ts';
import { trimtab } from '../support/trimtab.ts';

const anyUser = 1000770000;
const agent = ['-ntrimtab-system', 'deployment/trimtab-prod'];
let node: NodeCluster;
let registry: Registry;
let image: string;

/** No public registry is at hand. Like Node's own image, this has a merged /usr, Debian's sources, and no git. */
async function pushBase(name: string) {
  const root = await mkdtemp(join(scratchFolder(), 'base-'));
  for (const folder of ['bin', 'sbin', 'lib', 'lib64']) {
    await mkdir(join(root, 'usr', folder), { recursive: true });
    await symlink(`usr/${folder}`, join(root, folder));
  }
  await addBusybox(join(root, 'shell'));
  await rename(join(root, 'shell/bin'), join(root, 'usr/bin'));
  await addProgram(root, process.execPath, '/usr/local/bin/node');
  for (const path of ['etc/apt/sources.list.d/debian.sources', 'usr/share/keyrings/debian-archive-keyring.gpg']) {
    await cp(`/${path}`, join(root, path), { dereference: true });
  }
  await mkdir(join(root, 'var/lib/dpkg'), { recursive: true });
  await writeFile(join(root, 'var/lib/dpkg/status'), '');
  await writeFile(join(root, 'etc/passwd'), 'root:x:0:0::/:/bin/sh\n');
  await writeFile(join(root, 'etc/nsswitch.conf'), 'passwd: files\ngroup: files\n');
  await writeImageArchive(`${root}.tar`, name, root);
  await execa(await pinnedProgramPath('crane'), ['push', `${root}.tar`, name]);
}

const build = (...args: string[]) =>
  execa('node_modules/.bin/tsx', ['scripts/image/main.ts', ...args, `--base=${registry.host}/base:1`], {
    reject: false,
  });

const inAgent = (script: string) => node.kubectl('exec', ...agent, '--', 'sh', '-ec', script);

beforeAll(async () => {
  const built = async () => {
    registry = await startRegistry();
    await pushBase(`${registry.host}/base:1`);
    const { exitCode, stdout, stderr } = await build(`${registry.host}/trimtab:1`, `--arch=${thisPlatform.arch}`);
    expect(exitCode, stderr).toBe(0);
    return stdout;
  };
  const [reference] = await Promise.all([built(), startNodeCluster().then((started) => (node = started))]);
  image = reference.replace(registry.host, await node.exposeRegistry(Number(registry.host.split(':')[1])));
});
afterAll(() => Promise.all([node?.stop(), registry?.stop()]));

test('the image runs the agent, under any user id', async () => {
  const repository = createRepository({
    'installation.yaml': installation('prod', { defaultNamespace: 'default' }),
    'kustomization.yaml': { resources: ['installation.yaml', 'map.yaml'] },
    'map.yaml': configMap('hello', { version: '1' }),
  });
  const { url } = await node.serveGit(repository.path);
  const flags = [`--repo=${url}`, `--image=${image}`, '--yes'];
  expect(await trimtab(['install', '.', ...flags], { cluster: node, cwd: repository.path })).toMatchObject({
    exitCode: 0,
  });
  const hello = () => node.client.get({ apiVersion: 'v1', kind: 'ConfigMap', namespace: 'default', name: 'hello' });
  await expect.poll(hello, { timeout: 150_000 }).toMatchObject({ data: { version: '1' } });
  expect(await inAgent('id -u')).toBe('65532');

  // As OpenShift would.
  const securityContext = { runAsUser: anyUser, runAsGroup: 0, fsGroup: anyUser };
  const patch = JSON.stringify({ spec: { template: { spec: { securityContext } } } });
  await node.kubectl('scale', ...agent, '--replicas=0');
  await node.kubectl('delete', 'pods', '--all', '-ntrimtab-system');
  await node.kubectl('patch', ...agent, '--patch', patch);
  await node.kubectl('scale', ...agent, '--replicas=1');
  repository.commit({ 'map.yaml': configMap('hello', { version: '2' }) });
  await expect.poll(hello, { timeout: 150_000 }).toMatchObject({ data: { version: '2' } });
  expect(await inAgent('id -u')).toBe(String(anyUser));
});

test('its programs work, and sops decrypts with a PGP key', async () => {
  const script = `
    cd /tmp && export GNUPGHOME=$(mktemp -d)
    gpg --batch --passphrase '' --quick-generate-key test@example.com rsa2048 encr
    key=$(gpg --list-keys --with-colons | awk -F: '/^fpr/ {print $10; exit}')
    echo 'word: legible' >plain.yaml && sops encrypt --pgp $key plain.yaml >sealed.yaml && sops decrypt sealed.yaml
    helm version && trivy --version && ssh -G example.invalid | grep '^user '
    test $(grep -c BEGIN /etc/ssl/certs/ca-certificates.crt) -gt 100`;
  expect(await inAgent(script)).toMatch(/word: legible.*user \S+/s);
});

test('a name without a tag is refused', async () => {
  expect(await build(`${registry.host}/trimtab`)).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('not REPOSITORY:TAG'),
  });
});
