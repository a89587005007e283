import { createHmac, hash } from 'node:crypto';
import { canonicalJson } from './json.ts';

/** 128 bits of SHA-256. Text that may hold a secret value must come with a key. */
export function digestText(text: string, key?: Uint8Array): string {
  const digest = key ? createHmac('sha256', key).update(text).digest('hex') : hash('sha256', text);
  return digest.slice(0, 32);
}

export function digestOf(value: unknown, key?: Uint8Array): string {
  return digestText(canonicalJson(value), key);
}
