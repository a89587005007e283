import type { FieldPath } from '../../../model/json.ts';
import type { Notice } from '../../../model/problem.ts';
import type { Source } from '../context.ts';
import type { ValueOf } from '../fields.ts';
import type { Foreign } from '../foreign.ts';
import type { Estate } from './estate.ts';
import type { verification } from './fields.ts';

type Verification = ValueOf<typeof verification>;

export const waiver = "or list the URL in the Installation's unverifiedSources";

/** The key that an artifact must be signed with. A check that cannot be made is refused, unless it proves nothing. */
export function verifiedBy(
  object: Foreign,
  url: string,
  given: Verification | undefined,
  path: FieldPath,
  estate: Estate,
): { verify?: Source['verify']; notices: Notice[] } {
  if (!given || estate.isUnverified(url)) return { notices: [] };
  const { provider, secretRef, matchOIDCIdentity = [] } = given;
  if (provider !== 'notation' && !secretRef && matchOIDCIdentity.length === 0) {
    const message = "verify names no key and no identity, so anybody's signature would pass. It is not checked.";
    return { notices: [object.notice(path, message)] };
  }
  if (provider === 'notation' || !secretRef) {
    const message = `${provider === 'notation' ? 'Notation' : 'Keyless'} signatures cannot be checked here.`;
    return object.refuse(path, message, `Name a cosign key in secretRef, ${waiver}.`);
  }
  return { verify: { secretRef: { name: secretRef.name, namespace: object.namespace } }, notices: [] };
}
