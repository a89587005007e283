import { statePrefix } from '../../model/names.ts';
import { describe, type KubeObject, keyOf, type ObjectRef } from '../../model/object.ts';
import { messageOf } from '../../model/problem.ts';
import { checkRemoteUrl } from '../git-credentials.ts';
import { NotDownloaded, SourceError, Unavailable } from '../source-error.ts';
import type { Access, SecretData } from './origin.ts';
import { covers, parseAddress, type Reference, type SecretRef, serverOf, urlOf } from './references.ts';

/** What one load may do to reach its sources. */
export interface Reach {
  /** The installation's own. */
  namespace(): string | undefined;
  readLive?(ref: ObjectRef): Promise<KubeObject | undefined>;
  /** For a pull request: whether the base branch does what this text identifies. */
  permits?(use: string): boolean;
  /** Uses only what earlier loads have downloaded. */
  offline?: boolean;
  signal?: AbortSignal;
}

const afterMerge = 'After the merge, "trimtab status" shows its plan.';

/** Throws unless the reference may be followed. Credentials go only where their Secret, or a merged commit, sends them. */
export async function accessTo(reference: Reference, reach: Reach): Promise<Access> {
  const { permits = () => true, signal, offline } = reach;
  const address = urlOf(reference);
  checkRemoteUrl(address);
  const url = parseAddress(address);
  if (!url) throw new SourceError('This is not a valid URL.', undefined, 'Write a URL, or user@host:path for SSH.');
  const server = `${serverOf(url)}${'plainHttp' in reference && reference.plainHttp ? ' without TLS' : ''}`;
  // Each is asked in any case, since that is how the base branch sets its precedents.
  const [isKnownServer, isKnownAddress] = [permits(`contact ${server}`), permits(`fetch ${server} ${address}`)];
  const refuse = (what: string): never => {
    throw new Unavailable(`The base branch does not ${what}, so a pull request may not.`, undefined, afterMerge);
  };

  const ref = reference.secretRef && secretAt(reference.secretRef, reach);
  if (!ref) {
    if (!isKnownServer) refuse(`fetch from the remote address ${server}`);
    // These two have no anonymous way in.
    if (!isKnownAddress && /^(ssh|file):/.test(url.protocol)) refuse(`fetch ${address}`);
    return { secret: {}, isAmbientAllowed: isKnownAddress, identity: isKnownAddress ? 'ambient' : 'anonymous', signal };
  }

  const hasPrecedent = permits(`log in ${keyOf(ref)} ${server} ${address}`);
  const secret = offline ? {} : await readSecret(ref, reach);
  const isCovered = secret.url !== undefined && covers(secret.url, url);
  // A Secret beside trimtab's own could be the one that opens this repository, or a forge.
  if (!offline && !isCovered && (secret.url !== undefined || ref.namespace === reach.namespace())) {
    throw new Unavailable(
      `${describe(ref)} has no url that covers ${address}.`,
      undefined,
      'Set its key "url" to that address, or to the start of it.',
    );
  }
  if (!hasPrecedent && !(isCovered && (isKnownServer || server === serverOf(url)))) {
    refuse(`use ${describe(ref)} for ${address}`);
  }
  return { secret, isAmbientAllowed: hasPrecedent, identity: `${keyOf(ref)} ${hasPrecedent}`, signal };
}

export function secretAt({ name, namespace }: SecretRef, reach: Reach): ObjectRef {
  if (name.startsWith(statePrefix)) throw new SourceError(`The Secret ${name} is trimtab's own state.`);
  return { apiVersion: 'v1', kind: 'Secret', namespace: namespace ?? reach.namespace(), name };
}

export async function readSecret(ref: ObjectRef, { readLive }: Reach): Promise<SecretData> {
  if (!readLive) throw new NotDownloaded(`Only the cluster has ${describe(ref)}.`);
  const read = async (): Promise<KubeObject | undefined> => readLive(ref);
  const secret = await read().catch((error) => {
    throw new Unavailable(`${describe(ref)} could not be read: ${messageOf(error)}`);
  });
  if (!secret) throw new Unavailable(`${describe(ref)} is not in the cluster.`, undefined, 'Create it.');
  const data = Object.entries((secret.data ?? {}) as Record<string, string>);
  return Object.fromEntries(data.map(([key, value]) => [key, Buffer.from(value, 'base64').toString()]));
}
