import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { openSync, readFileSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rm, rmdir, writeFile } from 'node:fs/promises';
import { type AddressInfo, createServer, type Server } from 'node:net';
import { delimiter, dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { execa, type Options } from 'execa';
import pLimit from 'p-limit';
import pRetry from 'p-retry';
import { healthOf } from '../../src/health/health.ts';
import { KubeClient } from '../../src/kube/client.ts';
import { describe, type ObjectRef } from '../../src/model/object.ts';
import { type ProgramName, pinnedProgramPath } from '../../src/programs/index.ts';
import { type GitServer, serveGit } from './git-server.ts';
import { addAgent, addBusybox, imagePath, writeImageArchive } from './node-cluster-image.ts';
import { relay } from './node-cluster-relay.js';
import { scratchFolder } from './scratch.ts';

/** Where pods reach the node, and so whatever a test has exposed. */
export const nodeAddress = '10.244.0.1';
export const busyboxImage = 'local.test/busybox:1';
export const agentImage = 'local.test/trimtab:1';

const here = (file: string) => fileURLToPath(new URL(file, import.meta.url));
const patiently = <T>(attempt: () => Promise<T>, maxRetryTime = 180_000) =>
  pRetry(attempt, { retries: Number.POSITIVE_INFINITY, factor: 1, minTimeout: 200, maxRetryTime });
const components: ProgramName[] = [
  'kubectl',
  'etcd',
  'kube-apiserver',
  'kube-controller-manager',
  'kube-scheduler',
  'kubelet',
  'kube-proxy',
];

export type NodeCluster = Awaited<ReturnType<typeof startNodeCluster>>;

/**
 * One node that runs real pods, in a network of its own with no route out. It needs root, and has no cluster DNS,
 * volume provisioner or NetworkPolicy enforcement. It ends with the process that started it.
 */
export async function startNodeCluster() {
  const folders = new Set<string>();
  for (const name of components) folders.add(dirname(await pinnedProgramPath(name)));
  const folder = await mkdtemp(join(scratchFolder(), 'node-'));
  const token = randomBytes(16).toString('hex');
  await writeFile(join(folder, 'tokens.csv'), `${token},admin,1,system:masters\n`);
  const writeKubeconfig = async (name: string, address: string) => {
    const cluster = { server: `https://${address}`, 'certificate-authority': join(folder, 'server.crt') };
    const config = {
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [{ name: 'node', cluster }],
      users: [{ name: 'admin', user: { token } }],
      contexts: [{ name: 'node', context: { cluster: 'node', user: 'admin' } }],
      'current-context': 'node',
    };
    await writeFile(join(folder, name), JSON.stringify(config));
    return join(folder, name);
  };
  const env = {
    PATH: [...folders, process.env.PATH, '/usr/sbin'].join(delimiter),
    GOGC: process.env.GOGC ?? '100',
    KUBECONFIG: await writeKubeconfig('node.kubeconfig', `${nodeAddress}:6443`),
  };

  const node = await startNode(folder, env);
  const network = connectNetworks(node.pid);
  const run = (command: string, args: string[], options: Options = {}) =>
    execa('nsenter', [`--target=${node.pid}`, '--net', '--mount', `--wd=${process.cwd()}`, command, ...args], {
      env,
      ...options,
    });
  const kubeconfig = await writeKubeconfig('kubeconfig', `127.0.0.1:${await network.forward(nodeAddress, 6443)}`);
  const client = KubeClient.connect({ kubeconfig });
  const apiServerReady = () => patiently(async () => (await client.transport.open({ path: '/readyz' })).resume());
  const gitServers: GitServer[] = [];

  const buildImage = async (name: string, fill: (root: string) => Promise<void>, config?: object) => {
    const root = await mkdtemp(join(folder, 'image-'));
    await fill(root);
    await cluster.loadImage(name, root, config);
    await rm(root, { recursive: true });
    return name;
  };

  const cluster = {
    /** Holds the components' logs. */
    folder,
    /** An administrator's, for processes outside the node. */
    kubeconfig,
    client,
    /** Runs a command on the node, where pods and Services can be reached and KUBECONFIG is set. */
    run,
    kubectl: async (...args: string[]) => String((await run('kubectl', args)).stdout),
    forward: network.forward,
    expose: network.expose,
    /** Loads a folder as an image. `config` holds fields of an OCI image configuration, such as `Cmd`. */
    async loadImage(name: string, root: string, config?: object) {
      const archive = join(folder, `${randomBytes(8).toString('hex')}.tar`);
      await writeImageArchive(archive, name, root, config);
      await patiently(() => run('ctr', ['--namespace', 'k8s.io', 'images', 'import', archive]), 20_000);
      await rm(archive);
    },
    /** Loads `agentImage`: dist/, node, git, busybox, and these programs, by name and path. NodePolicy needs `compute`. */
    loadAgentImage(programs: Record<string, string> = {}, compute?: { url: string }) {
      const fill = (root: string) => addAgent(root, programs);
      const Env = [imagePath, 'METADATA_SERVER_DETECTION=none'];
      if (compute) Env.push(`TRIMTAB_COMPUTE_ENDPOINT=${compute.url}`);
      return buildImage(agentImage, fill, { User: '65532:65532', Entrypoint: ['trimtab'], Env });
    },
    /** Exposes a plain-HTTP registry on loopback, and lets the node pull from it by either address. */
    async exposeRegistry(port: number) {
      const address = await network.expose(port);
      await mkdir(join(folder, 'registries', address), { recursive: true });
      await writeFile(join(folder, 'registries', address, 'hosts.toml'), `[host."http://${address}"]\n`);
      return address;
    },
    /** Serves a git repository; `url` is the one for pods. */
    async serveGit(repository: string, options?: { token?: string }) {
      const server = await serveGit(repository, options);
      gitServers.push(server);
      return Object.assign(server, { url: `http://${await network.expose(server.port)}/repository.git` });
    },
    waitUntilHealthy: (ref: ObjectRef) =>
      patiently(async () => {
        const object = await client.get(ref);
        const health = object ? healthOf(object) : { state: 'absent', reason: 'it does not exist' };
        if (health.state !== 'healthy') throw new Error(`${describe(ref)} is not healthy: ${health.reason}`);
      }),
    /** Kills the API server and starts it again. */
    async restartApiServer() {
      await node.order('restart-api-server');
      await apiServerReady();
    },
    async stop() {
      for (const server of gitServers) server.close();
      network.close();
      await node.stop();
      await removeControlGroups(folder);
      await rm(folder, { recursive: true, force: true, maxRetries: 5 });
    },
  };

  try {
    await Promise.all([apiServerReady(), buildImage(busyboxImage, addBusybox)]);
    await node.order('start-node');
    await cluster.waitUntilHealthy({ apiVersion: 'v1', kind: 'Node', name: 'node-1' });
    await cluster.waitUntilHealthy({ apiVersion: 'v1', kind: 'ServiceAccount', namespace: 'default', name: 'default' });
  } catch (error) {
    await cluster.stop();
    throw error;
  }
  return cluster;
}

async function startNode(folder: string, env: Record<string, string>) {
  const log = join(folder, 'node.log');
  const namespaces = ['--net', '--mount', '--pid', '--fork', '--kill-child', '--mount-proc'];
  const child = spawn('unshare', [...namespaces, here('node-cluster.sh')], {
    cwd: folder,
    env,
    stdio: ['pipe', 'pipe', openSync(log, 'w')],
  });
  const exited = once(child, 'exit');
  const lines = createInterface(child.stdout!)[Symbol.asyncIterator]();
  const acknowledged = async () => {
    if ((await lines.next()).done) throw new Error(`The node ended. It needs root.\n${readFileSync(log, 'utf8')}`);
  };
  await acknowledged();
  return {
    pid: child.pid!,
    async order(order: 'start-node' | 'restart-api-server') {
      child.stdin!.write(`${order}\n`);
      await acknowledged();
    },
    async stop() {
      child.stdin!.end();
      await exited;
    },
  };
}

function connectNetworks(pid: number) {
  const inside = spawn('nsenter', [`--target=${pid}`, '--net', process.execPath, here('node-cluster-relay.js')], {
    stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
  });
  const inTurn = pLimit(1);
  const servers: Server[] = [];
  const ask = (message: object, server?: Server) =>
    inTurn(() => {
      inside.send(message, server);
      return once(inside, 'message');
    });
  return {
    /** Gives a port on the test's loopback that leads to a pod's or a Service's address. */
    async forward(host: string, target: number) {
      const outside = createServer().listen(0, '127.0.0.1');
      await once(outside, 'listening');
      const { port } = outside.address() as AddressInfo;
      await ask({ host, port: target }, outside);
      outside.close();
      return port;
    },
    /** Makes a port on the test's loopback the same port of the node. Gives `HOST:PORT` for pods. */
    async expose(port: number) {
      const [, server] = await ask({ port });
      relay(server, '127.0.0.1', port);
      servers.push(server);
      return `${nodeAddress}:${port}`;
    },
    close() {
      for (const server of servers) server.close();
      inside.kill();
    },
  };
}

/** Control groups belong to the machine, so those of this node's containers outlive its namespaces. */
async function removeControlGroups(folder: string) {
  const list = (path: string) => readdir(path).catch(() => []);
  const records = join(folder, 'containerd/io.containerd.grpc.v1.cri');
  const ids = [...(await list(join(records, 'containers'))), ...(await list(join(records, 'sandboxes')))];
  for (const controller of ['', ...(await list('/sys/fs/cgroup'))]) {
    await Promise.allSettled(ids.map((id) => rmdir(join('/sys/fs/cgroup', controller, 'k8s.io', id))));
  }
}
