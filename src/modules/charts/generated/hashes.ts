import { isJsonObject, type Json } from '../../../model/json.ts';

/**
 * `htpasswd` salts its hash, so the hash of a password looks generated. It must still follow that password, which is
 * among the values or in `generated`.
 */
export async function isHashOutdated(
  values: Json,
  freshHash: string,
  keptHash: string,
  generated: string[],
): Promise<boolean> {
  const { compare } = await import('bcryptjs');
  for (const password of new Set([...generated, ...passwordsIn(values, '')])) {
    if (await compare(password, freshHash)) return !(await compare(password, keptHash));
  }
  return false;
}

/** Each comparison is slow by design, so only likely values are tried. */
function passwordsIn(value: Json | undefined, path: string): string[] {
  if (Array.isArray(value) || isJsonObject(value)) {
    return Object.entries(value).flatMap(([key, item]) => passwordsIn(item, `${path}/${key}`));
  }
  return value && value !== true && /pass|pw|secret|token|auth|user|cred|key/i.test(path) ? [String(value)] : [];
}
