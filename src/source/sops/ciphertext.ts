import { isJsonObject, type Json, type JsonObject, sameJson, valueAt } from '../../model/json.ts';
import type { Notice, Position } from '../../model/problem.ts';
import { SourceError } from '../source-error.ts';

/** What each ciphertext stands for. Each has its own random IV, so its text identifies it wherever it is copied. */
export interface Plaintexts {
  values: ReadonlyMap<string, Json | Buffer>;
  /** No key was used: the values only have the right types. */
  areStandIns?: boolean;
}

export const ciphertextMark = 'ENC[AES256_GCM,';
export const ciphertexts = /ENC\[AES256_GCM,data:[\w+/=]*,iv:[\w+/=]*,tag:[\w+/=]*,type:(\w+)\]/g;
export const identityFields = [['apiVersion'], ['kind'], ['metadata', 'name'], ['metadata', 'namespace']];

export function isEncrypted(value: Json): value is JsonObject {
  return isJsonObject(value) && isJsonObject(value.sops) && ('mac' in value.sops || 'lastmodified' in value.sops);
}

function isCiphertext(value: unknown): value is string {
  return typeof value === 'string' && value.startsWith(ciphertextMark);
}

/** `sops encrypt` does this unless it is told which fields to encrypt. */
export function hidesIdentity(document: Json): boolean {
  return identityFields.some((path) => String(valueAt(document, path)).includes('ENC['));
}

/** Whether JSON text has a ciphertext for a value. One inside a longer string may be an example, or an embedded file. */
export function holdsCiphertext(json: string): boolean {
  return json.includes(ciphertextMark) && /[:,[]"ENC\[AES256_GCM,/.test(json);
}

export function strayCiphertext(position: Position): SourceError {
  const message = 'A value is SOPS ciphertext that cannot be decrypted here.';
  return new SourceError(message, position, 'Restore the "sops" section of its file, and change it with "sops edit".');
}

export function uncheckedNotice(position: Position): Notice {
  return { message: 'Not checked: it is encrypted.', position };
}

/** The shape that the document has once decrypted: without the `sops` key, and the comments that sops keeps in lists. */
export function withoutSopsData(document: Json): Json {
  const clean = (value: Json): Json => {
    if (!Array.isArray(value)) return isJsonObject(value) ? mapValues(value, clean) : value;
    return value.filter((item) => !(isCiphertext(item) && item.endsWith('type:comment]'))).map(clean);
  };
  if (!isJsonObject(document)) return document;
  const { sops: _, ...rest } = document;
  return clean(rest);
}

/**
 * Joins what several places say of ciphertexts. One that sops left alone stands for itself, so a ciphertext with two
 * meanings was pasted from where it was encrypted. Replacing it there could put its value where a plan shows it.
 */
export function meaningsOf(pairs: Iterable<[string, Json | Buffer]>, file: string): Plaintexts['values'] {
  const values = new Map<string, Json | Buffer>();
  for (const [ciphertext, value] of pairs) {
    if (values.has(ciphertext) && !sameJson(values.get(ciphertext), value)) {
      const message = 'An encrypted value is pasted where sops did not encrypt it.';
      throw new SourceError(message, { file }, 'Remove the copy, and write the value with "sops edit".');
    }
    values.set(ciphertext, value);
  }
  return values;
}

/** A copy with the known ciphertexts replaced, also where they are part of a longer string. */
export function reveal(value: Json, plaintexts: Plaintexts): Json {
  if (Array.isArray(value)) return value.map((item) => reveal(item, plaintexts));
  if (isJsonObject(value)) return mapValues(value, (item) => reveal(item, plaintexts));
  if (typeof value !== 'string' || !value.includes(ciphertextMark)) return value;
  const whole = plaintexts.values.get(value);
  if (whole !== undefined && !Buffer.isBuffer(whole)) return whole;
  return value.replace(ciphertexts, (ciphertext) => String(plaintexts.values.get(ciphertext) ?? ciphertext));
}

/** The same for a map of base64 values, into which Kustomize's generators put what they read. */
export function revealEncoded(data: JsonObject, plaintexts: Plaintexts): JsonObject {
  return mapValues(data, (value) => {
    const text = typeof value === 'string' ? Buffer.from(value, 'base64').toString() : '';
    const whole = plaintexts.values.get(text);
    const revealed = Buffer.isBuffer(whole) ? whole : String(reveal(text, plaintexts));
    return revealed === text ? value : Buffer.from(revealed).toString('base64');
  });
}

function mapValues(map: JsonObject, change: (value: Json) => Json): JsonObject {
  return Object.fromEntries(Object.entries(map).map(([key, value]) => [key, change(value as Json)]));
}
