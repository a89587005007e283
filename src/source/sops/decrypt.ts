import { homedir } from 'node:os';
import { resolve } from 'node:path';
import pLimit from 'p-limit';
import { type Json, valueAt } from '../../model/json.ts';
import { type ContentCache, contentKey } from '../content-cache.ts';
import { RenderFailed, runIsolated } from '../renderer.ts';
import { SourceError } from '../source-error.ts';
import { allValues } from '../yaml/parse.ts';
import { ciphertexts, meaningsOf, type Plaintexts, withoutSopsData } from './ciphertext.ts';
import { throughLockedCache } from './locked-cache.ts';
import type { Sealed } from './sealed.ts';

const atOnce = pLimit(4);

/** Runs the real sops, which checks the file's MAC. What it prints goes through a pipe, and never to the disk in the clear. */
export async function decrypt(sealed: Sealed, ageKeys: string[], cache: ContentCache): Promise<Plaintexts> {
  const key = contentKey(`sops ${sealed.format} ${sealed.whole}`, JSON.stringify([sealed.text, ageKeys]));
  const output = (): Promise<Buffer> =>
    throughLockedCache(sealed, ageKeys, cache, () => atOnce(runSops, sealed, ageKeys));
  const plaintexts = cache.get<Plaintexts>(key) ?? { values: pairUp(sealed, await output()) };
  cache.set(key, plaintexts, true);
  return plaintexts;
}

async function runSops({ file, text, format }: Sealed, ageKeys: string[]): Promise<Buffer> {
  const { SOPS_AGE_KEY, SOPS_AGE_KEY_FILE, VAULT_ADDR } = process.env;
  const env = {
    HOME: homedir(),
    // The file names its Vault server, and a pull request must not choose who gets our token.
    SOPS_HC_VAULT_ALLOWLIST: VAULT_ADDR ? VAULT_ADDR.replace(/\/?$/, '/') : 'none',
    ...process.env,
    SOPS_AGE_KEY: [...ageKeys, SOPS_AGE_KEY].filter(Boolean).join('\n') || undefined,
    SOPS_AGE_KEY_FILE: SOPS_AGE_KEY_FILE && resolve(SOPS_AGE_KEY_FILE),
  };
  const flags = ['--config', 'settings', '--decrypt', '--input-type', format, '--output-type', format];
  const files = new Map(Object.entries({ settings: '{}', encrypted: text }));
  try {
    return await runIsolated('sops', [...flags, 'encrypted'], { env, files });
  } catch (error) {
    throw error instanceof RenderFailed ? refusal(error, file) : error;
  }
}

/** The exit code of sops when no key decrypts the file. */
const couldNotRetrieveKey = 128;

/** Only the part about keys is passed on: the rest of what sops says may hold a value, or a digest of all of them. */
function refusal({ stderr, exitCode }: RenderFailed, file: string): SourceError {
  if (exitCode !== couldNotRetrieveKey) {
    const message = 'sops cannot decrypt the file: it was changed after it was encrypted.';
    return new SourceError(message, { file }, 'Restore it from git, and make the change with "sops edit".');
  }
  const attempts = stderr.slice(stderr.indexOf('Group '), stderr.indexOf('Recovery failed'));
  const said = attempts
    .replace(/\s+(- )?\|\s+|\s+/g, ' ')
    .replace(/AGE-[\w-]+/gi, '(key)')
    .trim()
    .slice(0, 600);
  const remedy = 'Set SOPS_AGE_KEY or SOPS_AGE_KEY_FILE, or name a Secret in spec.decryption of the Installation.';
  return new SourceError(`No key can decrypt the file (sops: ${said}).`, { file }, remedy);
}

function pairUp({ file, text, format, whole }: Sealed, output: Buffer): Plaintexts['values'] {
  if (whole) return new Map([[whole, output]]);
  const [before, after] =
    format === 'dotenv'
      ? [variablesOf(text), variablesOf(String(output))]
      : [allValues(text, file).map(withoutSopsData), allValues(String(output), file)];
  const pairs: [string, Json][] = [];
  const visit = (encrypted: Json | undefined, plain: Json | undefined): void => {
    // sops prints null, and succeeds, for a value that it cannot write as YAML.
    if (plain === null && encrypted !== null) {
      const message = 'sops has lost a value: it cannot decrypt several lines that start with a tab.';
      throw new SourceError(message, { file }, 'Write that value as base64, under data.');
    }
    for (const [found] of typeof encrypted === 'string' ? encrypted.matchAll(ciphertexts) : []) {
      pairs.push([found, found === encrypted && plain !== undefined ? plain : found]);
    }
    if (typeof encrypted !== 'object' || encrypted === null) return;
    for (const [key, item] of Object.entries(encrypted)) visit(item, valueAt(plain, [key]));
  };
  visit(before, after);
  return meaningsOf(pairs, file);
}

function variablesOf(text: string): Json {
  return Object.fromEntries([...text.matchAll(/^([^#=\n][^=\n]*)=([^\n]*)/gm)].map(([, name, value]) => [name, value]));
}
