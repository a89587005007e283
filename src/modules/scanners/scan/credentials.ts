import type { V1ConfigMap, V1Secret } from '@kubernetes/client-node';
import type { LiveReader } from '../../../kube/client.ts';
import { loginsFor, pullSecretNames, type RegistryLogin, readPullSecrets } from '../../../kube/pull-secrets.ts';
import { groupBy } from '../../../model/group-by.ts';
import { TrimtabError } from '../../../model/problem.ts';
import type { Config } from '../config.ts';
import type { ScannedObject } from '../subjects/subject.ts';
import type { Engine } from '../trivy/command.ts';

/** Each login that a registry refuses costs a run of Trivy. */
const maxLogins = 5;

/** The logins for an image's own registry: those of the workloads that run it, then the declaration's. */
export async function loginsForImage(
  live: LiveReader,
  config: Config,
  image: string,
  users: Pick<ScannedObject, 'namespace' | 'pod'>[],
): Promise<RegistryLogin[]> {
  const found = new Map<string, RegistryLogin>();
  const add = (logins: RegistryLogin[]): void => {
    for (const login of loginsFor(image, logins)) found.set(`${login.username}:${login.password}`, login);
  };
  const accounts = groupBy(users, ({ namespace, pod }) =>
    JSON.stringify([namespace, pod?.serviceAccountName, pod?.imagePullSecrets]),
  );
  for (const [{ namespace = '', pod = {} } = {}] of accounts.values()) {
    if (found.size >= maxLogins) break;
    // One team's broken Secret must not stop the scan of an image that others can pull.
    const names = await pullSecretNames(live, namespace, pod).catch(() => []);
    for (const name of names) add(await readPullSecrets(live, namespace, [name]).catch(() => []));
  }
  for (const key of [...found.keys()].slice(maxLogins)) found.delete(key);
  add(await readPullSecrets(live, config.scope.namespace, config.pullSecrets));
  return [...found.values()];
}

/** The values of a Secret in the installation's own namespace, which must have the given key. */
export async function readOwnSecret(
  live: LiveReader,
  { scope: { namespace } }: Config,
  name: string,
  key: string,
): Promise<Record<string, string>> {
  const { data = {} } = (await live.get<V1Secret>({ apiVersion: 'v1', kind: 'Secret', namespace, name })) ?? {};
  if (!data[key]) throw new TrimtabError(`There is no Secret ${namespace}/${name} with the key "${key}".`);
  // A value made with `echo` ends in a line break.
  const values = Object.entries(data).map(([field, value]) => [field, Buffer.from(value, 'base64').toString().trim()]);
  return Object.fromEntries(values);
}

/** The certificates of `trivy.caBundle`, and nothing else that its key may hold. */
export async function readCaBundle(live: LiveReader, config: Config): Promise<string | undefined> {
  const { configMapRef, secretRef } = config.trivy.caBundle ?? {};
  const { name, key = 'ca.crt' } = secretRef ?? configMapRef ?? {};
  if (!name) return undefined;
  const { namespace } = config.scope;
  const kind = secretRef ? 'Secret' : 'ConfigMap';
  const data = secretRef
    ? await readOwnSecret(live, config, name, key)
    : (await live.get<V1ConfigMap>({ apiVersion: 'v1', kind, namespace, name }))?.data;
  const certificates = data?.[key]?.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g);
  if (certificates) return certificates.join('\n');
  throw new TrimtabError(`There is no ${kind} ${namespace}/${name} with a PEM certificate under the key "${key}".`);
}

/** For an audit, which needs neither database nor credentials. */
export function bareEngine({ timeout, resources }: Config): Engine {
  return { timeout, limits: resources.limits, logins: [] };
}

/** Read for each scan, so that a rotated Secret takes effect. */
export async function engineOf(live: LiveReader, config: Config): Promise<Engine> {
  const { server, caBundle: _, ...trivy } = config.trivy;
  const secret = server?.secretRef && (await readOwnSecret(live, config, server.secretRef.name, 'token'));
  const mirrors = [trivy.database?.repository, trivy.database?.javaRepository].flatMap((mirror) => mirror ?? []);
  const logins = await Promise.all(mirrors.map((mirror) => loginsForImage(live, config, mirror, [])));
  return {
    ...bareEngine(config),
    ...trivy,
    server: server && { url: server.url, token: secret?.token },
    ca: await readCaBundle(live, config),
    logins: logins.flat(),
  };
}
