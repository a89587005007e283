import 'reflect-metadata';
import { KeyObject, randomBytes, webcrypto } from 'node:crypto';
import { isIP } from 'node:net';
import * as x509 from '@peculiar/x509';

/** Each is PEM text. */
export interface KeyMaterial {
  ca: string;
  certificate: string;
  key: string;
}

const algorithm = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
/** The API server's clock may be behind that of whoever applies. */
const backdating = 60 * 60 * 1000;

/** Makes a CA and one serving certificate. The CA's key is then dropped, so it can never sign another. */
export async function issueCertificate(hosts: string[], notAfter: Date, name = 'webhook'): Promise<KeyMaterial> {
  const generate = (): Promise<webcrypto.CryptoKeyPair> =>
    webcrypto.subtle.generateKey(algorithm, true, ['sign', 'verify']);
  const [authority, server] = await Promise.all([generate(), generate()]);
  // Two CAs share a bundle during a renewal, and some clients try only the first of a name.
  const issuer = `CN=trimtab ${name} CA ${randomBytes(6).toString('hex')}`;
  const common = {
    issuer,
    notBefore: new Date(Date.now() - backdating),
    notAfter,
    signingAlgorithm: algorithm,
    signingKey: authority.privateKey,
  };
  const ca = await x509.X509CertificateGenerator.create({
    ...common,
    subject: issuer,
    publicKey: authority.publicKey,
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign, true),
      await x509.SubjectKeyIdentifierExtension.create(authority.publicKey),
    ],
  });
  const certificate = await x509.X509CertificateGenerator.create({
    ...common,
    subject: `CN=trimtab ${name}`,
    publicKey: server.publicKey,
    extensions: [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
      new x509.SubjectAlternativeNameExtension(hosts.map((value) => ({ type: isIP(value) ? 'ip' : 'dns', value }))),
      await x509.AuthorityKeyIdentifierExtension.create(authority.publicKey),
    ],
  });
  return {
    ca: `${ca.toString('pem')}\n`,
    certificate: `${certificate.toString('pem')}\n`,
    key: KeyObject.from(server.privateKey).export({ type: 'pkcs8', format: 'pem' }) as string,
  };
}
