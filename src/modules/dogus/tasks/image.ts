import { once } from 'node:events';
import { Parser } from 'tar';
import { type Layer, readImage } from '../../../kube/image-registry.ts';
import { loginsFor, readPullSecrets } from '../../../kube/pull-secrets.ts';
import { maxAnswerBytes } from '../../../kube/registry-http.ts';
import { digestOf } from '../../../model/digest.ts';
import { parseJson } from '../../../model/json.ts';
import { isSecret, type KubeObject } from '../../../model/object.ts';
import { formatProblem, TrimtabError } from '../../../model/problem.ts';
import { PlanAgain } from '../../../planner/module-task.ts';
import { readDocuments } from '../../../source/documents.ts';
import { endpointsOf } from '../builtin/service.ts';
import { remember } from '../records.ts';
import { type ExecPod, execOrFail, inExecPod } from './pods.ts';
import type { TaskContext } from './run.ts';

export type InspectWork = {
  do: 'inspect';
  pod: ExecPod;
  /** Digest of the shipped manifests that the plan showed. */
  shown: string;
};

const maxManifestBytes = 200_000;
const printManifests = `for file in /k8s/*; do if [ -f "$file" ]; then cat "$file" || exit; printf '\\n---\\n'; fi; done`;

/** Records what only the image can tell. It also proves that the image exists, before anything depends on that. */
export async function inspect({ pod, shown }: InspectWork, run: TaskContext): Promise<void> {
  const { client, dogu, signal } = run;
  const [login] = loginsFor(pod.image, await readPullSecrets(client, dogu.namespace, [pod.pullSecret]));
  const { config, layers } = await readImage(pod.image, login, signal);
  const endpoints = endpointsOf(dogu.name, config);
  const text = (await mayShipManifests(layers))
    ? await inExecPod(run, pod, (where) => execOrFail(run, where, 'read /k8s', ['/bin/sh', '-c', printManifests]))
    : Buffer.alloc(0);
  const manifests = await shippedManifests(text, `${pod.image} /k8s`, run);
  await remember(run, dogu, ['image', pod.image], { ...endpoints, manifests });
  if (digestOf(manifests) !== shown) {
    throw new PlanAgain(`${pod.image} ships manifests that this plan could not show. The next plan has them.`);
  }
}

/** A small image is searched sooner than a pod starts. A large one is left to the node, which has to pull it anyway. */
async function mayShipManifests(layers: Layer[]): Promise<boolean> {
  const size = layers.reduce((sum, layer) => sum + layer.size, 0);
  if (size > maxAnswerBytes || !layers.every(({ mediaType }) => mediaType.endsWith('gzip'))) return true;
  let found = false;
  const filter = (path: string): false => {
    found ||= /^(\.?\/)?k8s(\/|$)/.test(path);
    return false;
  };
  for (const layer of layers) {
    const parser = new Parser({ filter });
    const bytes = await layer.read();
    await Promise.all([once(parser, 'end'), parser.end(bytes)]);
  }
  return found;
}

async function shippedManifests(bytes: Buffer, origin: string, { client, dogu }: TaskContext): Promise<KubeObject[]> {
  if (bytes.length > maxManifestBytes) throw new TrimtabError(`${origin} holds more than 200 kB.`);
  const text = bytes.toString().replace(/\{\{\s*\.Namespace\s*\}\}/g, dogu.namespace);
  const { manifests, problems } = await readDocuments(text, origin);
  if (problems[0]) throw new TrimtabError(formatProblem(problems[0]));
  const discovery = await client.discovery();
  return manifests.map((manifest) => {
    const object = parseJson<KubeObject>(manifest.json);
    if (isSecret(object) && (object.data || object.stringData)) {
      throw new TrimtabError(`${origin} holds the values of Secret ${manifest.name}, which trimtab will not store.`);
    }
    const isNamespaced = discovery.findAnyVersion(object)?.namespaced ?? true;
    object.metadata.namespace = isNamespaced ? (manifest.namespace ?? dogu.namespace) : undefined;
    return object;
  });
}
