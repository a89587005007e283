// How fast a command could be at best: the time of only the requests that it cannot do without.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse, parseAllDocuments } from 'yaml';
import { pathOf } from '../src/kube/discovery.ts';
import type { KubeObject } from '../src/model/object.ts';
import { createFolder } from '../test/support/repository.ts';
import type { Cluster } from '../test/support/start-cluster.ts';
import type { Report } from './run.ts';
import { timed } from './timing.ts';

/** Requests that are sent together. */
type Stage = { list: KubeObject[] } | { apply: KubeObject[]; dryRun?: boolean };

export const objectsIn = (texts: string[]): KubeObject[] =>
  texts.flatMap((text) => parseAllDocuments(text).flatMap((document) => document.toJS() ?? []));

export const firstApplyOf = (objects: KubeObject[]): Stage[] => [
  { apply: objects.filter(({ kind }) => kind === 'Namespace') },
  { apply: objects.filter(({ kind }) => kind !== 'Namespace') },
];

export async function timeFloor({ client, kubeconfig }: Cluster, stages: Stage[]): Promise<number> {
  const discovery = await client.rediscover();
  const list = (object: KubeObject) => pathOf(discovery.find(object)!);
  const requestsOf = (stage: Stage) =>
    'list' in stage
      ? [...new Set(stage.list.map(list))].map((path) => ({
          path: `${path}?labelSelector=trimtab.dev/installation`,
          headers: path.endsWith('/customresourcedefinitions') ? metadataOnly : {},
        }))
      : stage.apply.map((object) => {
          const path = pathOf(discovery.find(object)!, object.metadata.namespace ?? 'default', object.metadata.name);
          return {
            path: `${path}?fieldManager=floor&force=true${stage.dryRun ? '&dryRun=All' : ''}`,
            headers: { 'Content-Type': 'application/apply-patch+yaml' },
            body: JSON.stringify(object),
          };
        });
  const { clusters, users } = parse(readFileSync(kubeconfig, 'utf8'));
  const { server, 'certificate-authority-data': ca } = clusters[0].cluster;
  const input = { server, ca: atob(ca), token: users[0].user.token, stages: stages.map(requestsOf) };
  const { path } = createFolder({ 'requests.json': JSON.stringify(input) });
  return timed(process.execPath, [join(import.meta.dirname, 'bare-client.js'), join(path, 'requests.json')]);
}

const metadataOnly = { Accept: 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1' };

export function reportFloor(report: Report, what: string, [floor, theirs]: [number, number]) {
  report({ name: `${what}, floor: ${floor.toFixed(2)} s`, value: theirs / floor, unit: 'x' });
}
