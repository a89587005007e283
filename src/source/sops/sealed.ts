import { hash } from 'node:crypto';
import type { JsonObject } from '../../model/json.ts';
import type { Position } from '../../model/problem.ts';
import { ciphertextMark, ciphertexts, type Plaintexts } from './ciphertext.ts';

/** A file that SOPS encrypted. */
export interface Sealed {
  file: string;
  text: string;
  format: 'yaml' | 'json' | 'dotenv' | 'ini' | 'binary';
  /** Set when the file is wanted as a whole, not value by value: a ciphertext that stands for it. */
  whole?: string;
}

export type Decrypt = (sealed: Sealed, moreAgeKeys?: string[]) => Promise<Plaintexts>;

/** Is asked before a file is decrypted, and before its values go into an object. It refuses by throwing a SourceError. */
export interface DecryptionGuard {
  beforeDecrypt(sealed: Sealed): void;
  /** `built` is what Kustomize made, with the ciphertexts still in it. */
  beforeReveal(built: JsonObject, position: Position): void;
  /** Whether the cluster may be read, or a secret value substituted, in the way that this text identifies. */
  permits(use: string): boolean;
}

export function sealedDocuments(file: string, text: string): Sealed {
  return { file, text, format: /^\s*\{/.test(text) ? 'json' : 'yaml' };
}

/** A file of any format, if it is encrypted. */
export function sealedFile(file: string, text: string): Sealed | undefined {
  const format = formatOf(file, text);
  const whole = `${ciphertextMark}data:${hash('sha256', text, 'base64')},iv:,tag:,type:file]`;
  return format && { file, text, format, whole };
}

function formatOf(file: string, text: string): Sealed['format'] | undefined {
  if (/^sops_mac=ENC\[/m.test(text)) return 'dotenv';
  if (/^\[sops\]/m.test(text) && /^mac *= ENC\[/m.test(text)) return 'ini';
  if (/^sops:/m.test(text) && /^ +mac: ENC\[/m.test(text)) return 'yaml';
  if (!/^\s*\{/.test(text) || !/"mac":\s*"ENC\[/.test(text)) return undefined;
  // sops keeps a file of no known format as JSON with one value.
  return !/\.json$/i.test(file) && /^\s*\{\s*"data":\s*"[^"]*",\s*"sops":/.test(text) ? 'binary' : 'json';
}

// The string is valid base64, as the data of a Secret must be.
const standInByType: Record<string, string | number | boolean> = { str: 'c2VhbGVk', int: 1, float: 1, bool: true };

/** Lets everything around the encrypted values be checked without a key. */
export const withStandIns: Decrypt = async ({ text, whole }) => {
  const found = [...(whole ?? text).matchAll(ciphertexts)];
  const values = new Map(found.map(([ciphertext, type = '']) => [ciphertext, standInByType[type] ?? 'sealed']));
  return { values, areStandIns: true };
};
