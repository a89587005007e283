import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { type Auths, loginsAmong, loginsFor, scopeOf } from '../../kube/pull-secrets.ts';
import type { Login } from '../../kube/registry-http.ts';
import { identityTokenUser } from '../../kube/registry-session.ts';
import { parseJsonObject } from '../../model/json.ts';
import { TrimtabError } from '../../model/problem.ts';

interface DockerConfig {
  auths?: Auths;
  credHelpers?: Record<string, string>;
  credsStore?: string;
}

/** What `helm registry login` or `docker login` has stored for this registry, or what its credential helper gives. */
export async function configuredLogin(
  registry: string,
  repository: string,
  signal?: AbortSignal,
): Promise<Login | undefined> {
  for (const file of configFiles()) {
    const { auths = {}, credHelpers = {}, credsStore } = await readConfig(file);
    const own = <T>(byAddress: Record<string, T>): T | undefined =>
      Object.entries(byAddress ?? {}).find(([address]) => scopeOf(address) === registry)?.[1];
    const helper = own(credHelpers) ?? credsStore;
    const token = own(auths)?.identitytoken;
    const stored = token
      ? { username: identityTokenUser, password: token }
      : loginsFor(`${registry}/${repository}`, loginsAmong(auths))[0];
    // Public registries challenge too, and a broken keychain must not keep anybody from a public chart.
    const isExpected = own(credHelpers) ?? own(auths);
    const given =
      helper &&
      (await askHelper(helper, registry, signal).catch((error) => (isExpected ? Promise.reject(error) : undefined)));
    const login = given || stored;
    if (login) return login;
  }
  return undefined;
}

function configFiles(): string[] {
  const { HELM_REGISTRY_CONFIG, HELM_CONFIG_HOME, XDG_CONFIG_HOME, APPDATA, DOCKER_CONFIG } = process.env;
  const preferences = APPDATA ?? join(homedir(), process.platform === 'darwin' ? 'Library/Preferences' : '.config');
  const helm = HELM_CONFIG_HOME || join(XDG_CONFIG_HOME || preferences, 'helm');
  return [
    HELM_REGISTRY_CONFIG || join(helm, 'registry/config.json'),
    join(DOCKER_CONFIG || join(homedir(), '.docker'), 'config.json'),
  ];
}

async function readConfig(file: string): Promise<DockerConfig> {
  const text = await readFile(file, 'utf8').catch((error) =>
    /^(ENOENT|ENOTDIR)$/.test(error.code) ? '' : Promise.reject(error),
  );
  const config = parseJsonObject<DockerConfig>(text.trim() || '{}');
  if (!config) throw new TrimtabError(`${file} is not valid JSON`, 'Repair or remove it.');
  return config;
}

/** The protocol: https://github.com/docker/docker-credential-helpers. What a helper prints may be a secret, so none of it is quoted. */
async function askHelper(helper: string, registry: string, cancelSignal?: AbortSignal): Promise<Login | undefined> {
  const program = `docker-credential-${helper}`;
  if (!/^[\w.-]+$/.test(helper)) throw new TrimtabError(`"${helper}" is not the name of a credential helper`);
  const input = registry === 'index.docker.io' ? 'https://index.docker.io/v1/' : registry;
  const { stdout, failed, code } = await execa(program, ['get'], {
    input,
    cancelSignal,
    timeout: 30_000,
    reject: false,
  });
  if (failed && stdout?.includes('credentials not found')) return undefined;
  const { Username, Secret } = (failed ? undefined : parseJsonObject(stdout)) ?? {};
  if (typeof Secret === 'string') return Secret ? { username: String(Username ?? ''), password: Secret } : undefined;
  if (code === 'ENOENT')
    throw new TrimtabError(`${program} is not on PATH`, 'Install it, or remove it from the Docker configuration.');
  throw new TrimtabError(`${program} gave no login`, `"echo ${input} | ${program} get" shows why.`);
}
