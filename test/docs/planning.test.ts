import { cpSync } from 'node:fs';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { planPath } from '../../src/cli/planning.ts';
import { formatProblem } from '../../src/model/problem.ts';
import { programPath, programsFolder } from '../../src/programs/index.ts';
import { type Fleet, startFleet } from '../node-policies/fleet.ts';
import { useCluster } from '../support/cluster.ts';
import { deployment, inNamespace, namespace } from '../support/manifests.ts';
import { startProxy } from '../support/proxy.ts';
import { createFolder, createRepository } from '../support/repository.ts';
import { trimtab } from '../support/trimtab.ts';
import { type Surroundings, surroundingsOf } from './surroundings.ts';
import { yamlBlocks } from './yaml-blocks.ts';

// Each example is pasted into what `trimtab init` wrote, and planned on a cluster to which that has been applied.
// The guides' examples are applied in test/guides.

const cluster = useCluster({ nodes: [] });
const starter = createRepository();
const examples = yamlBlocks.filter(({ page, yaml }) => /^kind: /m.test(yaml) && !page.startsWith('docs/guides/'));
let fleet: Fleet;
let proxy: Awaited<ReturnType<typeof startProxy>>;

beforeAll(async () => {
  [fleet, proxy] = await Promise.all([startFleet(cluster.client), startProxy()]);
  await fleet.addNode(
    'game-1',
    { pool: 'game' },
    { networkInterfaces: [{ accessConfigs: [{}] }, { accessConfigs: [{}] }] },
  );
  for (const name of ['shop', 'ecosystem']) await cluster.client.create(namespace(name));
  await cluster.client.create(inNamespace('shop', deployment('legacy-shop')));
  await trimtab(['init', starter.path]);
  const applied = await trimtab(['apply', `${starter.path}/clusters/prod`, '--yes', '--no-wait'], { cluster });
  expect(applied.exitCode, applied.stderr).toBe(0);

  await programPath('helm');

  // The proxy refuses everything, so no host that an example names is ever called.
  const env = { ...fleet.env, ...proxy.env, METADATA_SERVER_DETECTION: 'none', TRIMTAB_PROGRAMS_DIR: programsFolder() };
  for (const [name, value] of Object.entries({ ...env, no_proxy: '127.0.0.1', XDG_CACHE_HOME: createFolder().path }))
    vi.stubEnv(name, value);
});
afterAll(() => Promise.all([fleet?.stop(), proxy?.stop()]));

/** What a reader does: an Installation replaces the cluster's, and all else joins the base. */
function paste(yaml: string, documents: any[], { files, manifests }: Surroundings) {
  const folder = createFolder();
  cpSync(starter.path, folder.path, { recursive: true });
  const edit = (file: string, from: string | RegExp, to: string) =>
    folder.write({ [file]: folder.read(file).replace(from, to) });
  folder.write(files);
  const installation = documents.find(({ kind }) => kind === 'Installation');
  if (installation) {
    // Under another name it would be a second installation, which may not have the first one's objects.
    folder.write({
      'clusters/prod/installation.yaml': yaml.replace(`name: ${installation.metadata.name}`, 'name: prod'),
    });
    edit('clusters/prod/kustomization.yaml', 'hello-prod', installation.spec.targetNamespaces?.[0] ?? 'hello-prod');
    return folder.path;
  }
  folder.write({ 'base/example.yaml': yaml, 'base/named.yaml': manifests });
  edit(
    'base/kustomization.yaml',
    'resources:',
    `resources:\n  - example.yaml${manifests.length > 0 ? '\n  - named.yaml' : ''}`,
  );
  // The starter's scope is one namespace, and its comment says how to widen that.
  if (/\bnamespace: /.test(yaml)) {
    edit(
      'clusters/prod/installation.yaml',
      /mode: .*\n.*targetNamespaces.*/,
      'mode: AllNamespaces\n  defaultNamespace: hello-prod',
    );
  }
  return folder.path;
}

test.each(examples)('the example at $place can be planned', async ({ yaml }) => {
  const documents = parseAllDocuments(yaml).map((document) => document.toJS());
  const surroundings = await surroundingsOf(documents, cluster.client);
  const local = Object.entries(surroundings.hosts).reduce((text, [host, ours]) => text.replaceAll(host, ours), yaml);
  const path = paste(local, documents, surroundings);
  proxy.asked.length = 0;

  const { plan } = await planPath(`${path}/clusters/prod`, { kubeconfig: cluster.kubeconfig });
  expect(plan.problems.map(formatProblem)).toEqual([]);
  expect(plan.verdicts.filter(({ effect }) => effect === 'deny')).toEqual([]);
  expect(plan.steps.length).toBeGreaterThan(0);
  expect(plan.steps.map(({ diff }) => diff).join('\n')).not.toMatch(/^\+ +denied: /m);
  expect(proxy.asked).toEqual([]);
});
