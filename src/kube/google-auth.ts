import type { GoogleAuth, gaxios } from 'google-auth-library';
import { proxyFor } from '../model/proxy.ts';

type Library = typeof import('./google-libraries.ts');

let library: Promise<Library> | undefined;

/** Google's libraries, with trimtab's choice of proxy for each request. */
export function googleLibrary(): Promise<Library> {
  library ??= import('./google-libraries.ts').then((loaded) => {
    chooseProxies(loaded.gaxios.Gaxios.prototype);
    return loaded;
  });
  return library;
}

/** gaxios would send even the metadata request to HTTPS_PROXY. Its users make instances that no option reaches. */
function chooseProxies(prototype: gaxios.Gaxios): void {
  const { request } = prototype;
  prototype.request = function (this: gaxios.Gaxios, options = {}) {
    const url = URL.parse(String(options.url));
    const choice = url && proxyFor(url, 'http_proxy');
    // The Compute SDK brings an agent of its own, with which gaxios would use no proxy.
    const route = choice ? { proxy: choice, agent: undefined } : { noProxy: [/^/] };
    return request.call(this, { ...options, ...(url && route) });
  } as typeof request;
}

/** Application Default Credentials. */
export async function googleAuth(scopes?: string[]): Promise<GoogleAuth> {
  const { GoogleAuth, gcpMetadata } = await googleLibrary();
  // The library itself ignores this setting on a machine that looks like Google's.
  if (process.env.METADATA_SERVER_DETECTION?.trim().toLowerCase() === 'none') gcpMetadata.setGCPResidency(false);
  // Every call names its project; without one here, the library would run gcloud to find it.
  return new GoogleAuth({ projectId: 'unused', scopes });
}
