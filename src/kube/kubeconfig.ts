import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { parse } from 'yaml';
import { isJsonObject } from '../model/json.ts';
import { TrimtabError } from '../model/problem.ts';
import { didYouMean } from '../model/suggestion.ts';
import { usingFile } from '../model/system-error.ts';

export interface ConnectionOptions {
  kubeconfig?: string;
  context?: string;
}

export interface ClusterConfig {
  server: string;
  'certificate-authority'?: string;
  'certificate-authority-data'?: string;
  'insecure-skip-tls-verify'?: boolean;
  'tls-server-name'?: string;
  'proxy-url'?: string;
  'disable-compression'?: boolean;
  extensions?: { name: string; extension: unknown }[];
}

export interface UserConfig {
  token?: string;
  tokenFile?: string;
  username?: string;
  password?: string;
  'client-certificate'?: string;
  'client-certificate-data'?: string;
  'client-key'?: string;
  'client-key-data'?: string;
  as?: string;
  'as-uid'?: string;
  'as-groups'?: string[];
  'as-user-extra'?: Record<string, string[]>;
  'auth-provider'?: { name: string; config?: Record<string, string> };
  exec?: {
    apiVersion: string;
    command: string;
    args?: string[] | null;
    env?: { name: string; value: string }[] | null;
    provideClusterInfo?: boolean;
    installHint?: string;
  };
}

export interface Context {
  name: string;
  cluster: ClusterConfig;
  user: UserConfig;
}

interface Kubeconfig {
  'current-context'?: string;
  clusters?: { name: string; cluster?: ClusterConfig }[];
  users?: { name: string; user?: UserConfig }[];
  contexts?: { name: string; context?: { cluster: string; user?: string } }[];
}

/** Stands for the pod's service account, where there is no kubeconfig. */
export const inClusterContext = 'in-cluster';
const serviceAccountFolder = '/var/run/secrets/kubernetes.io/serviceaccount';

/**
 * Merges as kubectl does: the first file to name a thing wins, and a listed file may be missing. client-node's own
 * loader fails on both, and drops `tokenFile` and `as-groups`.
 */
function readFiles(options: ConnectionOptions): Kubeconfig[] {
  if (options.kubeconfig && !existsSync(options.kubeconfig)) {
    throw new TrimtabError(`The kubeconfig ${options.kubeconfig} does not exist.`, 'Check --kubeconfig.');
  }
  const listed = process.env.KUBECONFIG
    ? process.env.KUBECONFIG.split(delimiter)
    : [join(homedir(), '.kube', 'config')];
  return (options.kubeconfig ? [options.kubeconfig] : listed).filter((path) => existsSync(path)).map(readFile);
}

export function contextNames(options: ConnectionOptions): string[] {
  const names = readFiles(options).flatMap(({ contexts = [] }) => contexts.map(({ name }) => name));
  if (names.length === 0)
    throw new TrimtabError('The kubeconfig has no context.', 'Pass --kubeconfig, or set KUBECONFIG.');
  return [...new Set(names)].sort();
}

export function readContext(options: ConnectionOptions): Context {
  const files = readFiles(options);
  const name = options.context ?? String(files.map((file) => file['current-context']).find(Boolean) ?? '');
  if (!name) return inCluster();
  const contexts = files.flatMap((file) => file.contexts ?? []);
  const context = contexts.find((entry) => entry.name === name)?.context;
  if (!context) {
    const names = contexts.map((entry) => entry.name);
    const remedy = didYouMean(name, names) ?? 'List them with "kubectl config get-contexts".';
    throw new TrimtabError(`The kubeconfig has no context "${name}".`, remedy);
  }
  const cluster = files.flatMap((file) => file.clusters ?? []).find((entry) => entry.name === context.cluster)?.cluster;
  if (!cluster?.server || typeof cluster.server !== 'string')
    throw new TrimtabError(`The context "${name}" names a cluster that has no server.`);
  const user = files.flatMap((file) => file.users ?? []).find((entry) => entry.name === context.user)?.user;
  return { name, cluster, user: user ?? {} };
}

/** With `--all`, a long file would otherwise be parsed once for each of its contexts. */
const parsed = new Map<string, { text: string; config: Kubeconfig }>();

function readFile(path: string): Kubeconfig {
  const text = usingFile(`The kubeconfig ${path}`, () => readFileSync(path, 'utf8'));
  const known = parsed.get(path);
  const config = known?.text === text ? known.config : parseFile(path, text);
  parsed.set(path, { text, config });
  return config;
}

function parseFile(path: string, text: string): Kubeconfig {
  let config: Kubeconfig;
  try {
    config = parse(text, { uniqueKeys: false, merge: true, logLevel: 'error' }) ?? {};
  } catch (error) {
    // The parser's message quotes the line, which may hold a token.
    const line = (error as { linePos?: { line: number }[] }).linePos?.[0]?.line ?? 1;
    throw new TrimtabError(`${path}:${line}: The kubeconfig is not valid YAML.`);
  }
  try {
    return withPathsFrom(path, config);
  } catch {
    throw new TrimtabError(`${path} is YAML, but no kubeconfig.`, 'Check it with "kubectl config view".');
  }
}

/** Throws for a part of the wrong type. */
function withPathsFrom(path: string, config: Kubeconfig): Kubeconfig {
  if (!isJsonObject(config as unknown)) throw new TypeError('It is no map.');
  const beside = (file: string | undefined): string | undefined => file && resolve(dirname(path), file);
  for (const { cluster } of config.clusters ?? []) {
    if (cluster) cluster['certificate-authority'] = beside(cluster['certificate-authority']);
  }
  for (const { user } of config.users ?? []) {
    if (!user) continue;
    for (const field of ['client-certificate', 'client-key', 'tokenFile'] as const) user[field] = beside(user[field]);
    if (user.exec && /[/\\]/.test(user.exec.command)) user.exec.command = resolve(dirname(path), user.exec.command);
  }
  return { ...config, contexts: config.contexts?.map(({ name, context }) => ({ name: String(name), context })) };
}

function inCluster(): Context {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = '443' } = process.env;
  if (!host) {
    throw new TrimtabError(
      'No cluster is configured.',
      'Pass --kubeconfig or --context, set KUBECONFIG, or start a throwaway one with "trimtab sandbox".',
    );
  }
  return {
    name: inClusterContext,
    cluster: {
      server: `https://${host.includes(':') ? `[${host}]` : host}:${port}`,
      'certificate-authority': join(serviceAccountFolder, 'ca.crt'),
    },
    user: { tokenFile: join(serviceAccountFolder, 'token') },
  };
}

/** A certificate or key, which a kubeconfig gives either inline or as a file. */
export function readPem(data: string | undefined, file: string | undefined): string | undefined {
  if (data) return Buffer.from(String(data), 'base64').toString();
  return file ? readNamedFile(file) : undefined;
}

export function readNamedFile(file: string): string {
  return usingFile(`The kubeconfig's file ${file}`, () => readFileSync(file, 'utf8'));
}

/** For a part of a context that Node refuses. Its own message may quote a credential. */
export function unusable({ name }: Context, part: string): TrimtabError {
  return new TrimtabError(
    `The ${part} of the kubeconfig's context "${name}" is not valid.`,
    'Correct it, or get the kubeconfig again. "kubectl config view" leaves credentials out unless it has --raw.',
  );
}
