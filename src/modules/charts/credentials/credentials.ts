import { isLoopback, type Login, type Send } from '../../../kube/registry-http.ts';
import type { KubeObject } from '../../../model/object.ts';
import { ociReference } from '../../../source/remote/oci-client.ts';
import { ChartUnavailable, type Origin, urlOf } from '../chart/origin.ts';
import type { Access } from '../chart/pull.ts';
import type { Release } from '../release.ts';
import { isRegistryOf } from './cloud-registries.ts';

export interface Credentials {
  /** More CAs to trust, as PEM. */
  ca?: string;
  login?: Login;
  /** The machine's own login for a registry. It is looked for only if the registry asks, and there is no other. */
  ambient?(send: Send): Promise<Login | undefined>;
}

/** What may be used to get the chart at `origin`, which is the release's own or one of its dependencies. */
export async function credentialsFor(origin: Origin, spec: Release['spec'], access: Access): Promise<Credentials> {
  const url = urlOf(origin);
  const given = await readSecret(url, spec.secretRef, access);
  if (!url.startsWith('oci://')) return given;

  const { registry, repository } = ociReference(url);
  const precedents = access.trusted?.filter(
    (other) => urlOf(other).startsWith('oci://') && ociReference(urlOf(other)).registry === registry,
  );
  const isInTheClear = !!spec.plainHttp && !isLoopback(new URL(`http://${registry}`));
  if (given.login && isInTheClear && precedents?.every(({ plainHttp }) => !plainHttp)) {
    throw new ChartUnavailable(`A pull request cannot have the password of ${registry} sent without TLS.`);
  }
  const provider = spec.provider && isRegistryOf(spec.provider, registry) ? spec.provider : undefined;
  if (isInTheClear || precedents?.every((other) => provider !== undefined && other.provider !== provider)) return given;
  return {
    ...given,
    ambient: async (send) =>
      provider
        ? (await import('./cloud-identity.ts')).cloudLogin(provider, registry, send)
        : (await import('../../../source/remote/docker-config.ts')).configuredLogin(
            registry,
            repository,
            access.signal,
          ),
  };
}

/** The Secret says where its password may go, so that no commit or pull request can send it elsewhere. */
async function readSecret(url: string, ref: { name: string } | undefined, { secrets }: Access): Promise<Credentials> {
  if (!ref || !secrets) return {};
  const { live, namespace } = secrets;
  type Secret = KubeObject<{ data?: Record<string, string> }>;
  const secret = await live.get<Secret>({ apiVersion: 'v1', kind: 'Secret', namespace, name: ref.name });
  const field = (key: string): string =>
    Buffer.from(secret?.data?.[key] ?? '', 'base64')
      .toString()
      .trim();
  const allowed = `${field('url').replace(/\/+$/, '')}/`;
  if (!URL.canParse(allowed) || !`${new URL(url).href}/`.startsWith(new URL(allowed).href)) {
    const message = `There is no Secret ${namespace}/${ref.name} whose url covers ${url}.`;
    throw new ChartUnavailable(message, 'Create it, with the key url, and with username and password or ca.crt.');
  }
  const [username, password, ca] = [field('username'), field('password'), field('ca.crt')];
  if (ca && !ca.includes('-----BEGIN CERTIFICATE-----')) {
    throw new ChartUnavailable(
      `ca.crt of the Secret ${namespace}/${ref.name} holds no certificate.`,
      'Write it as PEM.',
    );
  }
  return { ca: ca || undefined, login: username || password ? { username, password } : undefined };
}
