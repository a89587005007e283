import { availableParallelism } from 'node:os';
import pLimit from 'p-limit';
import type { DefinedKind } from '../../../model/defined-kinds.ts';
import { type JsonObject, parseJson, stringifyJson } from '../../../model/json.ts';
import { memoryForRendering } from '../../../source/limits.ts';
import { archiveName } from '../../../source/remote/helm/archive.ts';
import { RenderFailed, runRenderer } from '../../../source/renderer.ts';
import type { StandIn } from '../lookup/api-server.ts';
import type { Chart } from './load.ts';

/** Gives what `helm template` prints. The values go by standard input, so that decrypted ones never reach the disk. */
export type Template = (values: JsonObject, options?: { timeZone?: string; ask?: StandIn['ask'] }) => Promise<string>;

export interface Invocation {
  name: string;
  namespace: string;
  asUpgrade: boolean;
  includesCrds: boolean;
  skipsSchema: boolean;
  kubeVersion?: string;
  apiVersions: string[];
  /** With this, helm is given a stand-in for the API. */
  cluster?: { kinds: DefinedKind[]; revision: number };
}

/** Each helm keeps a core busy. */
const oneOfAFew = pLimit(Math.min(availableParallelism(), 4));

/** About how much smaller an archive is than its charts. */
const packing = 10;

export function templateOf(chart: Chart, invocation: Invocation, signal?: AbortSignal): Template {
  const { name, namespace, asUpgrade, includesCrds, kubeVersion = '', apiVersions, cluster } = invocation;
  const files = new Map([...chart.files].map(([path, bytes]) => [`chart/${path}`, bytes]));
  const size = [...files].reduce((sum, [path, { length }]) => sum + length * (path.endsWith('.tgz') ? packing : 1), 0);
  const common = [
    name,
    chart.files.has(archiveName) ? `./chart/${archiveName}` : './chart',
    `--namespace=${namespace}`,
    '--values=-',
    ...(invocation.skipsSchema ? ['--skip-schema-validation'] : []),
  ];
  const template = [
    'template',
    '--skip-tests',
    ...(includesCrds ? ['--include-crds'] : []),
    ...(asUpgrade ? ['--is-upgrade'] : []),
  ];
  const kinds = cluster ? withListed(cluster.kinds, apiVersions) : [];

  return (values, { timeZone: TZ = 'UTC', ask = async () => [] } = {}) => {
    const input = stringifyJson(values);
    const helm = (args: string[], env = {}): Promise<string> =>
      runRenderer('helm', [...args, ...common], {
        files,
        input,
        env: { TZ, ...env },
        memoryBytes: memoryForRendering(size + input.length),
        signal,
      });
    if (!cluster) {
      const versions = apiVersions.map((version) => `--api-versions=${version}`);
      return oneOfAFew(() =>
        helm([...template, ...(kubeVersion ? [`--kube-version=${kubeVersion}`] : []), ...versions]),
      );
    }
    const againstCluster = async (args: string[]): Promise<string> => {
      const { serving } = await import('../lookup/api-server.ts');
      const deployed = { name, namespace, version: cluster.revision - 1 };
      const flags = ['--dry-run=server', '--disable-openapi-validation', '--qps=10000', '--burst-limit=10000'];
      const run = (served: DefinedKind[]): Promise<string> =>
        serving({ kubeVersion, kinds: served, deployed, ask }, (url) =>
          helm([...args, ...flags], { HELM_KUBEAPISERVER: url }),
        );
      return run(kinds).catch((error) => {
        // The planner judges kinds: one may come with the chart's own templates, or with an operator.
        const unserved = error instanceof RenderFailed ? unservedIn(error.stderr) : [];
        if (unserved.length === 0) throw error;
        return run(withListed(kinds, unserved));
      });
    };
    return oneOfAFew(async () => {
      if (cluster.revision === 1 || !asUpgrade) return againstCluster(template);
      // Only an upgrade has a revision other than 1, and it leaves out crds/.
      const upgrade = asTemplateOutput(await againstCluster(['upgrade', '--output=json']));
      return (includesCrds ? definitionsIn(await againstCluster(template)) : '') + upgrade;
    });
  };
}

/** Adds entries in the form of `.Capabilities.APIVersions`. Discovery cannot list a version that has no kind. */
function withListed(kinds: DefinedKind[], entries: string[]): DefinedKind[] {
  const known = new Set(kinds.flatMap(({ apiVersion, kind }) => [apiVersion, `${apiVersion}/${kind}`]));
  const added = [...new Set(entries)]
    .filter((entry) => !known.has(entry))
    .map((entry) => {
      const [, apiVersion = entry, kind = 'Placeholder'] = /^(.+)\/([A-Z]\w*)$/.exec(entry) ?? [];
      return { apiVersion, kind, plural: `${kind.toLowerCase()}s`, namespaced: true };
    });
  return [...kinds, ...added];
}

function unservedIn(stderr: string): string[] {
  return [...stderr.matchAll(/no matches for kind "([^"]+)" in version "([^"]+)"/g)].map(
    ([, kind, version]) => `${version}/${kind}`,
  );
}

function asTemplateOutput(json: string): string {
  type Hook = { path: string; manifest: string; events: string[] };
  const { manifest = '', hooks = [] } = parseJson<{ manifest?: string; hooks?: Hook[] }>(json);
  const documents = hooks
    .filter(({ events }) => !events.includes('test'))
    .map((hook) => `---\n# Source: ${hook.path}\n${hook.manifest}\n`);
  return `${manifest.trim()}\n${documents.join('')}`;
}

function definitionsIn(output: string): string {
  const documents = output.split(/^(?=---\n# Source: )/m);
  return documents.filter((text) => /^---\n# Source: (?:[^/\n]+\/)?(charts\/[^/]+\/)*crds\//.test(text)).join('');
}
