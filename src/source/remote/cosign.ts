import { createPublicKey, type KeyObject, verify } from 'node:crypto';
import { type JsonObject, objectsAt, parseJsonObject, valueAt } from '../../model/json.ts';
import { SourceError } from '../source-error.ts';
import { isOciDigest, type OciClient } from './oci-client.ts';

/** Signed bytes, and the digests of the manifests that they vouch for. */
interface Claim {
  signed: Buffer;
  signature: Buffer;
  subjects: unknown[];
}

const signatureAnnotation = 'dev.cosignproject.cosign/signature';
const bundleType = /^application\/vnd\.dev\.sigstore\.bundle/;
const signingPredicate = 'https://sigstore.dev/cosign/sign/v1';
/** Anybody who may push can attach signatures, so only so many are read. */
const maximumSignatures = 100;

/** Throws unless one of the keys has signed this manifest. No transparency log is asked. */
export async function verifySignature(client: OciClient, digest: string, pems: string[]): Promise<void> {
  const keys = pems.map(publicKey);
  let count = 0;
  for (const claimsOf of [taggedClaims, bundledClaims]) {
    for await (const { signed, signature, subjects } of claimsOf(client, digest)) {
      if (subjects.includes(digest) && keys.some((key) => isSignedBy(key, signed, signature))) return;
      count++;
    }
  }
  const fault = count > 0 ? 'is not signed by the key' : 'has no cosign signature';
  throw new SourceError(
    `The artifact ${digest} ${fault}.`,
    undefined,
    'Sign it with "cosign sign --key", or check the key.',
  );
}

function publicKey(pem: string): KeyObject {
  try {
    if (pem.includes('-----BEGIN PUBLIC KEY-----')) return createPublicKey(pem);
  } catch {}
  throw new SourceError('The key to verify with is no public key.', undefined, 'Give the text of cosign.pub.');
}

function isSignedBy(key: KeyObject, signed: Buffer, signature: Buffer): boolean {
  return verify(key.asymmetricKeyType === 'ed25519' ? null : 'sha256', signed, key, signature);
}

/** As cosign 2 signs: https://github.com/sigstore/cosign/blob/main/specs/SIGNATURE_SPEC.md */
async function* taggedClaims(client: OciClient, digest: string): AsyncIterable<Claim> {
  const manifest = await client.find(`manifests/${digest.replace(':', '-')}.sig`);
  for (const layer of descriptorsIn(manifest, 'layers')) {
    const signed = await client.read(`blobs/${layer.digest}`, layer.digest);
    yield {
      signed,
      signature: fromBase64(valueAt(layer, ['annotations', signatureAnnotation])),
      subjects: [valueAt(parseJsonObject(String(signed)), ['critical', 'image', 'docker-manifest-digest'])],
    };
  }
}

/** As cosign 3 signs: https://github.com/sigstore/cosign/blob/main/specs/BUNDLE_SPEC.md */
async function* bundledClaims(client: OciClient, digest: string): AsyncIterable<Claim> {
  const index =
    (await client.find(`referrers/${digest}`)) ?? (await client.find(`manifests/${digest.replace(':', '-')}`));
  for (const referrer of descriptorsIn(index, 'manifests')) {
    const [layer] = descriptorsIn(await client.read(`manifests/${referrer.digest}`, referrer.digest), 'layers');
    if (!layer || !bundleType.test(String(layer.mediaType))) continue;
    const bundle = parseJsonObject(String(await client.read(`blobs/${layer.digest}`, layer.digest)));
    const type = String(valueAt(bundle, ['dsseEnvelope', 'payloadType']));
    const payload = fromBase64(valueAt(bundle, ['dsseEnvelope', 'payload']));
    const statement = parseJsonObject(String(payload));
    // An attestation, such as a failed scan, is signed with the same key and approves nothing.
    if (statement?.predicateType !== signingPredicate) continue;
    yield {
      signed: Buffer.concat([Buffer.from(`DSSEv1 ${Buffer.byteLength(type)} ${type} ${payload.length} `), payload]),
      signature: fromBase64(valueAt(bundle, ['dsseEnvelope', 'signatures', 0, 'sig'])),
      subjects: objectsAt(statement, 'subject').map((subject) => `sha256:${valueAt(subject, ['digest', 'sha256'])}`),
    };
  }
}

function descriptorsIn(manifest: Buffer | undefined, field: string): (JsonObject & { digest: string })[] {
  return objectsAt(parseJsonObject(String(manifest ?? '{}')), field)
    .filter((one): one is JsonObject & { digest: string } => isOciDigest(one.digest))
    .slice(-maximumSignatures);
}

function fromBase64(text: unknown): Buffer {
  return Buffer.from(typeof text === 'string' ? text : '', 'base64');
}
