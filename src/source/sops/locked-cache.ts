// Starting sops takes longer than all else that a file needs. So what it printed is cached, encrypted for an age key that
// opens the file itself: the cache shows nobody anything that the repository does not.
import { createCipheriv, createDecipheriv, createPrivateKey, hkdfSync, randomBytes } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { bech32 } from '@scure/base';
import { LRUCache } from 'lru-cache';
import { type ContentCache, contentKey } from '../content-cache.ts';
import type { Sealed } from './sealed.ts';

interface Identity {
  secret: Uint8Array;
  recipient: string;
}

type Locked = Record<'iv' | 'tag' | 'data', string>;

/** What `runSops` gives for this file. Without a fitting age key, as with a key service, it is called each time. */
export async function throughLockedCache(
  { text, format }: Sealed,
  ageKeys: string[],
  cache: ContentCache,
  runSops: () => Promise<Buffer>,
): Promise<Buffer> {
  const recipients = new Set(text.match(/(?<=recipient"? ?[:=] ?"?)age1\w+/g));
  // With key groups, no one key opens the file.
  const known = text.includes('key_groups') ? [] : await identitiesIn(ageKeys);
  const identity = known.find(({ recipient }) => recipients.has(recipient));
  if (!identity) return runSops();

  const entry = contentKey(`sops ${format} ${identity.recipient}`, text);
  const key = Buffer.from(hkdfSync('sha256', identity.secret, entry, 'trimtab sops cache', 32));
  const cached = cache.get<Locked>(entry);
  if (cached) return unlock(cached, key);
  const output = await runSops();
  cache.set(entry, lock(output, key), false);
  return output;
}

/** These, and those that sops finds by itself. */
async function identitiesIn(ageKeys: string[]): Promise<Identity[]> {
  const { SOPS_AGE_KEY, SOPS_AGE_KEY_FILE, XDG_CONFIG_HOME } = process.env;
  const settings = process.platform === 'darwin' ? 'Library/Application Support' : '.config';
  const ownFile = join(XDG_CONFIG_HOME || join(homedir(), settings), 'sops/age/keys.txt');
  const files = [SOPS_AGE_KEY_FILE ?? [], ownFile].flat().map((file) => readFile(file, 'utf8').catch(() => ''));
  const texts = [...ageKeys, SOPS_AGE_KEY, ...(await Promise.all(files))];
  return (texts.join('\n').match(/^AGE-SECRET-KEY-1\w{58}$/gm) ?? []).flatMap((line) => identities.memo(line));
}

/** RFC 8410: what comes before the 32 bytes of an X25519 key. */
const pkcs8Header = Buffer.from('302e020100300506032b656e04220420', 'hex');

const identities = new LRUCache<string, Identity[]>({ max: 100, memoMethod: identityOf });

function identityOf(line: string): Identity[] {
  const decoded = bech32.decodeUnsafe(line);
  const secret = decoded && bech32.fromWordsUnsafe(decoded.words);
  if (!secret) return [];
  const pair = createPrivateKey({ key: Buffer.concat([pkcs8Header, secret]), format: 'der', type: 'pkcs8' });
  const publicKey = Buffer.from(pair.export({ format: 'jwk' }).x as string, 'base64url');
  return [{ secret, recipient: bech32.encodeFromBytes('age', publicKey) }];
}

function lock(plain: Buffer, key: Buffer): Locked {
  const iv = randomBytes(12);
  const cipher = createCipheriv('aes-256-gcm', key, iv);
  const data = Buffer.concat([cipher.update(plain), cipher.final()]).toString('base64');
  return { iv: iv.toString('base64'), tag: cipher.getAuthTag().toString('base64'), data };
}

function unlock({ iv, tag, data }: Locked, key: Buffer): Buffer {
  const decipher = createDecipheriv('aes-256-gcm', key, Buffer.from(iv, 'base64'), { authTagLength: 16 });
  decipher.setAuthTag(Buffer.from(tag, 'base64'));
  return Buffer.concat([decipher.update(data, 'base64'), decipher.final()]);
}
