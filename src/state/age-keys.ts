import type { Installation } from '../generated/installation.ts';
import type { LiveReader } from '../kube/client.ts';
import { TrimtabError } from '../model/problem.ts';
import { settingsOf } from '../model/settings.ts';
import { type StateObject, secretKind } from './stored.ts';

/** The keys for SOPS in the Secret that an Installation names. */
export async function readAgeKeys(live: LiveReader, installation: Installation): Promise<string[]> {
  const { namespace, decryption } = settingsOf(installation);
  if (!decryption) return [];
  const { name } = decryption.secretRef;
  const secret = await live.get<StateObject>({ ...secretKind, namespace, name });
  if (!secret)
    throw new TrimtabError(
      `The Secret ${namespace}/${name}, which should hold age keys, does not exist.`,
      'Create it.',
    );
  return Object.values(secret.data ?? {}).map((value) => Buffer.from(value, 'base64').toString());
}
