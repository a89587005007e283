import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseAllDocuments } from 'yaml';
import { agentName } from '../../src/model/agent.ts';
import { openEcosystem } from './dogu-ecosystem.ts';
import { descriptor } from './dogus.ts';
import { manifest } from './manifests.ts';
import { busyboxImage, startNodeCluster } from './node-cluster.ts';
import { type Image, startRegistry } from './registry.ts';
import { trimtab } from './trimtab.ts';

export interface TestDogu {
  name: string;
  version: string;
  /** Fields of its descriptor. */
  fields?: object;
  image: Image;
}

/** A real node that pulls these dogus from a real registry, which asks for a password. */
export async function startDoguNode(dogus: TestDogu[]) {
  const [node, registry] = await Promise.all([
    startNodeCluster(),
    startRegistry({ login: { username: 'puller', password: 'pull-password' } }),
  ]);
  await node.exposeRegistry(Number(registry.host.split(':')[1]));
  for (const { name, version, image } of dogus) await registry.push(`official/${name}:${version}`, image);
  const descriptors = dogus.map(({ name, version, fields }) => descriptor(name, version, fields, registry.host));

  /** `claims` get a folder of this machine each, which `dataOf` names. */
  async function open(namespace: string, claims: string[] = []) {
    const defaults = { images: { init: busyboxImage }, startupProbeSeconds: 1 };
    const ces = await openEcosystem(node, namespace, descriptors, defaults);
    const pullSecret = {
      type: 'kubernetes.io/dockerconfigjson',
      stringData: { '.dockerconfigjson': registry.dockerConfig },
    };
    await ces.create(manifest('v1', 'Secret', 'ces-container-registries', pullSecret));
    const root = mkdtempSync(join(node.folder, 'volumes-'));
    for (const name of claims) {
      mkdirSync(join(root, name));
      const spec = {
        capacity: { storage: '2Gi' },
        accessModes: ['ReadWriteOnce'],
        hostPath: { path: join(root, name) },
        claimRef: { namespace, name },
      };
      await node.client.create(manifest('v1', 'PersistentVolume', `${namespace}-${name}`, { spec }));
    }
    return { ...ces, dataOf: (name: string, file = '') => join(root, name, 'data', file) };
  }

  /** A kubeconfig that has only the rights that `trimtab install` gives the agent. */
  async function agentKubeconfig(path: string, namespace: string) {
    const { stdout } = await trimtab(
      ['install', path, '--export', '--repo=https://git.invalid/ces.git', '--image=unused'],
      { cluster: node },
    );
    const objects = parseAllDocuments(stdout).map((document) => document.toJS());
    for (const object of objects.filter(({ kind }) => /^ServiceAccount$|Role/.test(kind)))
      await node.client.apply(object);
    const config = JSON.parse(readFileSync(node.kubeconfig, 'utf8'));
    config.users[0].user.token = await node.kubectl('create', 'token', agentName(namespace), '-n', namespace);
    const kubeconfig = join(node.folder, `${namespace}.kubeconfig`);
    writeFileSync(kubeconfig, JSON.stringify(config));
    return kubeconfig;
  }

  return { node, open, agentKubeconfig, stop: () => Promise.all([node.stop(), registry.stop()]) };
}
