import { readFile, writeFile } from 'node:fs/promises';
import { stringify } from 'yaml';
import { KubeClient } from '../../../kube/client.ts';
import type { ConnectionOptions } from '../../../kube/kubeconfig.ts';
import { parseJson } from '../../../model/json.ts';
import type { KubeObject } from '../../../model/object.ts';
import { formatProblem, messageOf, TrimtabError } from '../../../model/problem.ts';
import { readDocuments } from '../../../source/documents.ts';
import type { Driver } from '../dogu-set.ts';
import { readEcosystem } from '../ecosystem.ts';
import { kinds } from '../names.ts';
import { isVersion } from '../version.ts';
import { fromBlueprint } from './from-blueprint.ts';
import { fromCluster } from './from-cluster.ts';
import type { Imported } from './imported.ts';

interface ImportOptions extends ConnectionOptions {
  namespace?: string;
  name: string;
  driver?: Driver;
  output?: string;
}

const usualNamespace = 'ecosystem';

export async function importDoguSet(file: string | undefined, options: ImportOptions): Promise<void> {
  const { spec, notes } = await (file ? readBlueprint(file, options) : readCluster(options));
  const { namespace, driver, ...rest } = spec;
  const document = {
    apiVersion: 'trimtab.dev/v1',
    kind: 'DoguSet',
    metadata: { name: options.name },
    spec: { namespace, driver: options.driver ?? driver, ...rest },
  };
  // Manifests are read as YAML 1.1, where a bare `on` is no text.
  const text = stringify(document, { compat: 'yaml-1.1', lineWidth: 0, aliasDuplicateObjects: false });
  if (!options.output) process.stdout.write(text);
  else {
    await writeFile(options.output, text, { flag: 'wx' }).catch((error) => {
      throw new TrimtabError(
        `Cannot write ${options.output}: ${messageOf(error)}.`,
        'Name a new file in an existing folder.',
      );
    });
  }
  for (const note of notes) console.error(note);
}

async function readCluster({ namespace = usualNamespace, ...connection }: ImportOptions): Promise<Imported> {
  const live = await readEcosystem(KubeClient.connect(connection), namespace, 'builtin');
  const { spec, notes } = fromCluster(live, namespace);
  for (const name of live.blueprint.keys())
    notes.push(`Set "stopped: true" in Blueprint ${name} before you apply this.`);
  return { spec: { ...spec, driver: live.dogu.size > 0 ? 'operator' : 'builtin' }, notes };
}

async function readBlueprint(file: string, { namespace }: ImportOptions): Promise<Imported> {
  const text = await readFile(file, 'utf8').catch((error) => {
    throw new TrimtabError(`Cannot read ${file}: ${messageOf(error)}.`, 'Name a YAML or JSON file with a Blueprint.');
  });
  const { manifests, problems } = await readDocuments(text, file);
  if (problems[0]) throw new TrimtabError(formatProblem(problems[0]));
  const ofKind = (kind: string): typeof manifests => manifests.filter((manifest) => manifest.kind === kind);
  const [blueprint, second] = ofKind(kinds.blueprint.kind);
  if (!blueprint || second) {
    throw new TrimtabError(`${file} has ${second ? 'several Blueprints' : 'no Blueprint'}.`, 'Give a file with one.');
  }
  const refuse = (message: string, remedy: string, ...path: string[]): Error =>
    new TrimtabError(formatProblem({ message, position: blueprint.locate(path) }), remedy);
  if (blueprint.apiVersion !== kinds.blueprint.apiVersion) {
    const message = `Only a Blueprint of ${kinds.blueprint.apiVersion} can be imported.`;
    throw refuse(message, 'Import from the running EcoSystem instead.', 'apiVersion');
  }
  const masks = ofKind(kinds.blueprintMask.kind).map(({ json }) => parseJson<KubeObject>(json));
  const { spec, notes } = fromBlueprint(
    parseJson(blueprint.json),
    masks,
    namespace ?? blueprint.namespace ?? usualNamespace,
  );
  for (const [name, { version }] of Object.entries(spec.dogus)) {
    if (typeof version !== 'string' || !isVersion(version))
      throw refuse(`${name} has no exact version.`, 'Write it as text, like "14.17-5".', 'spec', 'blueprint', 'dogus');
  }
  return { spec: { ...spec, driver: 'builtin' }, notes };
}
