import type { InstancesClient } from '@google-cloud/compute';
import { googleAuth, googleLibrary } from '../../../kube/google-auth.ts';
import { ComputeError } from './compute-error.ts';

export type ClientOptions = ConstructorParameters<typeof InstancesClient>[0];

/** Google Cloud with Application Default Credentials, or the stand-in at this URL with none. */
export async function clientOptions(standIn: string | undefined): Promise<ClientOptions> {
  // The SDK types its options with its own copy of this library, hence the casts.
  if (!standIn) return { auth: (await googleAuth()) as never };
  const { PassThroughClient } = await googleLibrary();
  return { ...addressOf(standIn), authClient: new PassThroughClient() as never };
}

function addressOf(endpoint: string): { apiEndpoint: string; protocol: string; port: number } {
  const url = URL.parse(endpoint);
  if (!url || !/^https?:$/.test(url.protocol)) {
    const remedy = 'Write it like http://127.0.0.1:8080, or unset it to use Google Cloud.';
    throw new ComputeError('refused', 'TRIMTAB_COMPUTE_ENDPOINT is not a URL.', remedy);
  }
  const protocol = url.protocol.slice(0, -1);
  return { apiEndpoint: url.hostname, protocol, port: Number(url.port) || (protocol === 'http' ? 80 : 443) };
}
